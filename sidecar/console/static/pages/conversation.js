// The text of one exchange, for the pages that show an answer with its verdicts or without them.
import { h } from "../dom.js";
import * as format from "../format.js";
import { markdown } from "../markdown.js";
import { text } from "../parts.js";

export function conversation({ history, question, answer }, marks = []) {
  const turns = history.map((turn) => [h("h3", turn.role), h("div.prose", markdown(turn.text))]);
  return [
    turns.length > 0 && h("details.history", h("summary", format.counted(turns.length, "earlier turn")), turns),
    question && [h("h3", "Question"), text("p.text", question)],
    h("h3", "Answer"),
    h("div.prose.reply", markdown(answer, marks)),
  ];
}

export const sourceName = (sources, place) => sources[place].name || `text ${place + 1}`;

/** `cited` is a place to highlight: a `source`, and the `start` and `end` that the API gave. */
export function evidenceTexts(sources, cited) {
  return sources.map((source, place) => {
    // The API counts characters, and JavaScript counts some of them twice.
    const offset = (count) => [...source.text].slice(0, count).join("").length;
    const wrap = (content) => h("mark.cited", content);
    const marks = cited?.source === place ? [{ start: offset(cited.start), end: offset(cited.end), wrap }] : [];
    return [h("h3.source-name", sourceName(sources, place)), h("div.prose.whole", markdown(source.text, marks))];
  });
}
