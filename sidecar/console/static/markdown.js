// Lays out the tables, code and bold words of Markdown, around marks that may begin and end anywhere.
// The text only ever becomes text nodes. Links and images stay as they were written.
import { h } from "./dom.js";
import { direction, text } from "./parts.js";

const BLOCKS =
  /^ {0,3}```.*\n(?<code>[^]*?)(?:^ {0,3}```.*\n?|(?![^]))|^(?<table>[^|\n]*\|.*\n(?=.*\|)[ |:]*-[-| :\r]*$(?:\n.*\|.*)*)\n?/dgm;
const INLINE = /\*\*([^*\n]+)\*\*|`([^`\n]+)`/g;
const CELL = /(?<=^|\|)(?:\\.|[^|\\])+|(?<=\|)(?=\|)/g;
const LONGEST = 100_000;

/** `marks` have `start`, `end` and `wrap(text)`. They are in order and do not overlap. */
export function markdown(source, marks = []) {
  const marked = (from, to) => {
    const nodes = [];
    for (const { start, end, wrap } of marks) {
      if (end <= from || start >= to) continue;
      nodes.push(
        source.slice(from, Math.max(from, start)),
        wrap(source.slice(Math.max(from, start), Math.min(end, to))),
      );
      from = Math.min(end, to);
    }
    return [nodes, source.slice(from, to)];
  };
  /** What `pattern` finds between `from` and `to` goes to `found`, and the rest to `other`. */
  const split = (from, to, pattern, found, other) => {
    const [nodes, offset] = [[], from];
    for (const match of source.slice(from, to).matchAll(pattern)) {
      nodes.push(other(from, offset + match.index), found(match, offset + match.index));
      from = offset + match.index + match[0].length;
    }
    return [nodes, other(from, to)];
  };
  const styled = ([whole, bold], at) =>
    bold ? h("b", marked(at + 2, at + whole.length - 2)) : h("code", marked(at + 1, at + whole.length - 1));
  const inline = (from, to) => split(from, to, INLINE, styled, marked);
  const nothing = () => null;
  const paragraph = ([whole], at) => text("p.text", inline(at, at + whole.length));
  const prose = (from, to) => split(from, to, /^[ \t]*\S.*(?:\r?\n[ \t]*\S.*)*/gm, paragraph, nothing);
  const row =
    (first) =>
    ([line], at) => {
      const cell = ([whole], start) => h(at === first ? "th" : "td", inline(start, start + whole.length));
      const from = at + line.length - line.trimStart().length;
      return !/^[-| :]+$/.test(line) && h("tr", split(from, at + line.trimEnd().length, CELL, cell, nothing));
    };
  const block = ({ groups, indices }) => {
    if (groups.table == null) return h("pre", { dir: "ltr" }, marked(...indices.groups.code));
    const [from, to] = indices.groups.table;
    return h("div.grid", h("table", { dir: direction(groups.table) }, split(from, to, /.+/g, row(from), nothing)));
  };
  if (source.length > LONGEST) return text("p.text", marked(0, source.length));
  return split(0, source.length, BLOCKS, block, prose);
}
