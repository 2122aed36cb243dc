// Small pieces that several pages show.
import { h } from "./dom.js";
import * as format from "./format.js";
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

/** `columns` are titles, and one that starts with # holds numbers. On a phone each row becomes a block. */
export function table(columns, rows) {
  const kind = (place) => (columns[place].startsWith("#") ? ".number" : "");
  const titles = columns.map((column) => column.replace(/^#/, ""));
  const cell = (content, place) => h(`td${kind(place)}`, { "data-title": titles[place] }, content);
  const head = h(
    "tr",
    titles.map((title, place) => h(`th${kind(place)}`, { scope: "col" }, title)),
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

/** A button that says how its action went. The action may return the new label. */
export function action(label, run, kind = "") {
  const onclick = async () => {
    button.textContent = await run().then(
      (outcome) => outcome ?? label,
      (error) => format.capital(error.message),
    );
  };
  const button = h(`button${kind}`, { type: "button", "aria-live": "polite", onclick }, label);
  return button;
}

export function code(text) {
  const block = h("pre", { tabindex: 0 }, text);
  const copy = async () => {
    getSelection().selectAllChildren(block);
    // Browsers offer the clipboard only over HTTPS and on loopback.
    if (!navigator.clipboard) return "Selected";
    await navigator.clipboard.writeText(block.textContent);
    return "Copied";
  };
  return h("div.code", block, action("Copy", copy));
}

/** The title and tabs of the pages about one series, or about a domain as a whole. */
export function seriesHead(page, { tenant, domain }, ...aside) {
  const tabs = {
    series: "Health",
    answers: "Answers",
    ...(tenant && { strictness: "Strictness" }),
    coverage: "Coverage",
  };
  const tab = ([name, label]) =>
    h("a", { href: link(name, { tenant, domain }), "aria-current": name === page && "page" }, label);
  return [
    h("div.title", h("h1", seriesName({ tenant, domain }, tenant && link("series", { domain }))), aside),
    h("nav.tabs", { "aria-label": "Pages of this series" }, Object.entries(tabs).map(tab)),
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
export function answerLink(row, href, { open = false, withTenant = false } = {}) {
  const facts = [
    withTenant && row.tenant,
    format.ago(row.time),
    row.copies > 1 && `${row.copies} times`,
    variantName(row),
    row.label && `labelled ${row.label}`,
  ];
  const { verdict: name, criterion, text } = row.worst;
  const grade = name ? verdict(name, criterion) : h("span.verdict", h("b", row.grade));
  return h(
    "a.answer-link",
    { href, "aria-current": open && "true" },
    h("span.line", grade, criterion && criterion !== "faithfulness" && h("small", criterion)),
    h("q", { dir: "auto" }, text),
    row.question && h("small.asked", { dir: "auto" }, row.question),
    h("small", facts.filter(Boolean).join(" · ")),
  );
}
