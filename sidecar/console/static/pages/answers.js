// The kept answers of a series, worst first, beside the one that is open.
import { action } from "../actions.js";
import { download, get, post } from "../api.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { choices, cutNotice, empty, seriesHead } from "../parts.js";
import { linkWith } from "../route.js";
import { loadReader, offerOfNew, reader } from "./reader.js";

const GRADES = ["hallucinated", "refused", "flawed", "sound"];

export function load({ tenant, domain, alert, grade, source, ...open }, previous) {
  // A POST makes the sidecar keep the listed answers, whatever comes after them.
  const list = (query, isNew) => (isNew ? post : get)("answers", query);
  return loadReader(list, { tenant, domain, alert, grade, source }, open, previous);
}

export function render(data, params, reload) {
  const { kept, answer } = data;
  const why = kept.keeps_text ? "No kept answer fits." : "No text is kept for this series: its retention.text is 0.";
  const criterion = params.criterion ?? kept.alert?.criterion;
  return [
    seriesHead("answers", kept),
    filters(kept, params, offerOfNew(data, reload)),
    answer ? reader(data, { criterion, reload, notes: limits(kept) }) : h("section.card", empty(why)),
  ];
}

function limits(kept) {
  return [
    cutNotice(kept.answers.length, kept.all_rows, "different answers"),
    cutNotice(kept.tenants, kept.all_tenants, "tenants: those with the most bad answers"),
    kept.only_newest && h("p.cut", `Only the newest ${format.count(kept.only_newest)} of each kind are read.`),
    h("p.cut", "These are the latest examples of each kind, so their numbers are not a rate."),
  ];
}

function filters(kept, params, offer) {
  const present = GRADES.filter((grade) => kept.grades[grade] || grade === params.grade);
  const name = (grade) => (grade === "hallucinated" ? "Flagged" : format.capital(grade));
  const options = present.map((grade) => [grade, [name(grade), h("small", kept.grades[grade] ?? 0)]]);
  const source = params.source && (kept.sources.find((each) => each.id === params.source)?.name ?? "one source");
  const removable = (label, name) =>
    h("a.button.filter", { href: linkWith({ [name]: null, id: null }), title: "Remove this filter" }, label, " ×");
  const save = async () =>
    (await download("labels", { tenant: kept.tenant, domain: kept.domain }, "labels.jsonl")) || "No labels yet.";
  return h(
    "div.toolbar",
    choices("grade", [[undefined, "All"], ...options], params.grade, { id: null, cited: null }),
    kept.alert && removable(`Behind ${kept.alert.alert}`, "alert"),
    source && removable(`With ${source}`, "source"),
    offer,
    action("Export labels", save, ".end"),
  );
}
