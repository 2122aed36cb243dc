// A tenant across its domains: its report, its settings with their sources, and the record of changes.
import { action } from "../actions.js";
import { download } from "../api.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { card, choices, cutNotice, empty, seriesHead, table, time } from "../parts.js";
import { changeSettings, readSettings, sourceOf } from "../settings.js";

const NAMES = {
  temperature: "Temperature",
  hallucination: "Hallucination line",
  sample_rate: "Sample rate",
  budget: "Daily budget",
};
const HINTS = {
  temperature: "0.1 to 1",
  hallucination: "partial, minor, none",
  sample_rate: "0 to 1",
  budget: "US$",
};
const CHANGES_SHOWN = 30;

export const load = ({ tenant }) => readSettings(tenant ?? "");

export function render(data, params, reload) {
  const domain = params.level === "domain" && Object.hasOwn(data.domains, params.domain) ? params.domain : null;
  const levels = [
    [undefined, "All domains"],
    ["domain", h("bdi", params.domain)],
  ];
  const rows = Object.keys(NAMES).map((key) => setting(data, domain, key, reload));
  const settings = card(
    "Settings",
    params.domain && choices("level", levels, params.level),
    table(["Setting", "In force", "From", "Change"], rows),
    h("p.cut", "Saved values lie over the config file's, and reach every replica within seconds."),
  );
  const head = params.domain ? seriesHead("tenant", params) : h("div.title", h("h1", h("bdi", data.tenant)));
  return [head, h("div.columns", h("div.stack", settings, changes(data)), h("div.stack", report(data.tenant)))];
}

function shown(key, value) {
  if (value == null) return key === "budget" ? "no limit of its own" : "–";
  if (key !== "budget") return String(value);
  const limits = Object.entries(value).map(([unit, amount]) =>
    unit === "usd" ? format.money(amount) : `${format.count(amount)} ${unit}`,
  );
  return limits.join(", ") || "no limit";
}

function setting({ tenant, settings, domains, stored, may_set }, domain, key, reload) {
  const inForce = (domain == null ? settings : domains[domain])[key];
  const isSaved = (domain == null ? stored : stored.domains?.[domain])?.[key] != null;
  const field = h("input.setting", { type: "text", placeholder: HINTS[key], "aria-label": NAMES[key] });
  const change = async (value) => {
    await changeSettings(tenant, domain, { [key]: value });
    field.value = "";
    await reload();
    return "Saved.";
  };
  const save = async () => {
    const typed = field.value.trim();
    if (!typed) throw new Error("type a value first");
    const value = Number.isFinite(Number(typed)) ? Number(typed) : typed;
    return change(key === "budget" ? { usd: value } : value);
  };
  const controls = h("span.line", field, action("Save", save), isSaved && action("Reset", () => change(null)));
  const from = h("small.explanation", sourceOf(inForce));
  return [NAMES[key], h("b", shown(key, inForce.value)), from, may_set.includes(key) ? controls : null];
}

function changes({ changes: all }) {
  const value = (key, each) => (each == null ? "not saved" : shown(key, each));
  const row = ({ time: at, by, domain, key, before, after }) => [
    time(at),
    [NAMES[key], domain && [" in ", h("bdi", domain)]],
    `${value(key, before)} → ${value(key, after)}`,
    by,
  ];
  const rows = all.slice(0, CHANGES_SHOWN).map(row);
  const content = rows.length ? table(["When", "Setting", "Change", "By"], rows) : empty("Nothing has been saved.");
  return card("Changes", null, content, cutNotice(rows.length, all.length, "changes"));
}

function report(tenant) {
  const month = h("input.setting", {
    type: "month",
    value: new Date().toISOString().slice(0, 7),
    placeholder: "YYYY-MM",
  });
  const quoting = h("input", { type: "checkbox" });
  const save = (kind) => () =>
    download(
      "report",
      { tenant, month: month.value, format: kind, text: quoting.checked },
      `${tenant}-${month.value}.${kind}`,
    );
  return card(
    "Report",
    "all domains, by UTC day",
    h(
      "div.stack",
      h("label.field", "Month", month),
      h("label.line", quoting, "Quote flagged answers"),
      h(
        "div.line",
        action("Download page", save("html"), ".primary"),
        action("CSV", save("csv")),
        action("JSON", save("json")),
      ),
    ),
  );
}
