// Small pieces that several pages show.
import { action } from "./actions.js";
import { h } from "./dom.js";
import * as format from "./format.js";
import { TABS } from "./navigation.js";
import { link, linkWith } from "./route.js";

export const HEALTH = {
  firing: "Firing",
  poor: "Steadily poor",
  unjudged: "Nothing scored",
  warming_up: "Warming up",
  healthy: "Healthy",
  unwatched: "Alerts off",
  quiet: "Quiet",
};

const VERDICTS = {
  faithfulness: {
    fully: "supported",
    mostly: "reworded",
    partial: "partly supported",
    minor: "unsupported",
    none: "invented or contradicted",
  },
  other: { fully: "met", mostly: "mostly met", partial: "partly met", minor: "barely met", none: "not met" },
};

export const health = (name) => h(`span.health.${name}`, HEALTH[name]);

/** Colour never stands alone: the verdict is always written out. */
export function verdict(name, criterion) {
  const meaning = VERDICTS[criterion === "faithfulness" ? criterion : "other"][name];
  return h(`span.verdict.${name}`, h("b", name), criterion && ` · ${meaning}`);
}

export function time(value) {
  return h("time", { datetime: value, title: new Date(value).toString() }, format.when(value));
}

export function card(title, aside, ...content) {
  return h("section.card", h("header", h("h2", title), aside && h("div.aside", aside)), content);
}

export const empty = (...content) => h("p.empty", content);

/** A link for each value of a parameter. `options` are pairs of a value and its label. */
export function choices(parameter, options, chosen, also = {}) {
  const each = ([value, label]) =>
    h("a", { href: linkWith({ ...also, [parameter]: value }), "aria-current": value === chosen && "true" }, label);
  return h("nav.choices", { "aria-label": format.capital(parameter) }, options.map(each));
}

export const ranges = (names, chosen) =>
  choices(
    "range",
    names.map((name) => [name, name]),
    chosen,
  );

/**
 * `columns` are titles, and one that starts with # holds numbers. On a phone each row becomes a block.
 * `heading(title)` may give a heading's attributes and content.
 */
export function table(columns, rows, heading = (title) => [{}, title]) {
  const kind = (place) => (columns[place].startsWith("#") ? ".number" : "");
  const titles = columns.map((column) => column.replace(/^#/, ""));
  const cell = (content, place) => h(`td${kind(place)}`, { "data-title": titles[place] }, content);
  const head = h(
    "tr",
    titles.map(heading).map(([more, content], place) => h(`th${kind(place)}`, { scope: "col", ...more }, content)),
  );
  return h(
    "div.table",
    h(
      "table",
      h("thead", head),
      h(
        "tbody",
        rows.map((row) => h("tr", row.map(cell))),
      ),
    ),
  );
}

export function meter(share, kind = "accent") {
  return h("span.meter", h(`span.${kind}`, { style: { width: `${Math.min(share || 0, 1) * 100}%` } }));
}

export function figure(label, value, note) {
  return h("div.figure", h("dt", label), h("dd", h("strong", value), note && h("small", note)));
}

/** An estimate from the API: its value, with its 95% interval and the number of answers that it rests on. */
export function estimated(estimate, show, noun = "answer") {
  if (!estimate?.answers) return show(null);
  const title = `From ${format.counted(estimate.answers, noun)}, with a 95% interval`;
  const note = `${format.interval(estimate, show)}, of ${format.count(estimate.answers)}`;
  return h("span.estimate", { title }, h("strong", show(estimate.value)), " ", h("small", note));
}

/** An alert's present level, as an estimate. */
export const levelOf = ({ present, present_low, present_high, answers }) => ({
  value: present,
  low: present_low,
  high: present_high,
  answers,
});

export const share = (estimate, noun) => estimated(estimate, format.percent, noun);
export const meanScore = (estimate) => estimated(estimate, format.score);

/** Says so if a list holds only some of what there is. */
export function cutNotice(shown, total, noun) {
  return shown < total && h("p.cut", `Showing ${format.count(shown)} of ${format.count(total)} ${noun}.`);
}

const LETTERS = /\p{L}/gu;
const RIGHT_TO_LEFT = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\p{sc=Adlam}]/gu;

/** Browsers go by the first letter, which scrambles Arabic or Hebrew that starts with a product's name. */
export function direction(content) {
  const start = content.slice(0, 1000);
  return (start.match(RIGHT_TO_LEFT)?.length ?? 0) > 0.3 * (start.match(LETTERS)?.length ?? 0) ? "rtl" : "ltr";
}

/** An element that holds text from a conversation. */
export function text(selector, ...content) {
  const element = h(selector, content);
  return Object.assign(element, { dir: direction(element.textContent) });
}

export function code(content) {
  const block = h("pre", { tabindex: 0 }, content);
  const copy = async () => {
    // Browsers offer the clipboard only over HTTPS and on loopback, and may refuse it there too.
    if (
      await navigator.clipboard?.writeText(content).then(
        () => true,
        () => false,
      )
    )
      return "Copied.";
    getSelection().selectAllChildren(block);
    return "Selected: copy it with the keyboard.";
  };
  return h("div.code", block, action("Copy", copy));
}

/** The title and tabs of the pages about one series, or about a domain as a whole. */
export function seriesHead(page, { tenant, domain }, ...aside) {
  const tabs = TABS.filter((each) => tenant || each.ofDomain);
  const tab = (each) =>
    h("a", { href: link(each.page, { tenant, domain }), "aria-current": each.page === page && "page" }, each.label);
  return [
    h("div.title", h("h1", seriesName({ tenant, domain }, tenant && link("series", { domain }))), aside),
    h("nav.tabs", { "aria-label": "Pages of this series" }, tabs.map(tab)),
  ];
}

export function seriesName({ tenant, domain }, domainLink) {
  const name = h("bdi", domain);
  const linked = domainLink && h("a.name", { href: domainLink, title: "The domain as a whole" }, name);
  return [h("bdi", format.tenant(tenant)), h("span.slash", " / "), linked || name];
}

export function variantName({ model, prompt_version }) {
  return [model, prompt_version && `prompt ${prompt_version}`].filter(Boolean).join(", ");
}

/** The parameters that open an answer. Among a whole domain's, its tenant must be named. */
export const opening = (row, tenant) => ({ id: row.id, of: tenant == null ? row.tenant : null });

/** One kept answer, by its worst claim. */
export function answerLink(row, href, { open = false, withTenant = false, isNew = false } = {}) {
  const facts = [
    withTenant && row.tenant,
    format.ago(row.time),
    row.copies > 1 && `${row.copies} times`,
    variantName(row),
  ];
  const { verdict: name, criterion } = row.worst;
  const grade = name ? verdict(name, criterion) : h("span.verdict", h("b", row.grade ?? "not judged"));
  return h(
    "a.answer-link",
    { href, "aria-current": open && "true" },
    h(
      "span.line",
      grade,
      criterion && criterion !== "faithfulness" && h("small", criterion),
      isNew && h("small.new", "new"),
      row.label && h(`span.label.${row.label}`, `labelled ${row.label}`),
    ),
    text("q", row.worst.text),
    row.question && h("small.asked", text("bdi", row.question)),
    h("small", facts.filter(Boolean).join(" · ")),
  );
}
