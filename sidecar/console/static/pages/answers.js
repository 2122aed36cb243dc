// The kept answers of a series, worst first, beside the one that is open.
import { action } from "../actions.js";
import { call, get } from "../api.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { answerLink, choices, empty, opening, seriesHead } from "../parts.js";
import { linkWith } from "../route.js";
import { answerCard } from "./answer.js";

const GRADES = ["hallucinated", "refused", "flawed", "sound"];

export async function load({ tenant, domain, alert, grade, source, id, of }) {
  const kept = await get("answers", { tenant, domain, alert, grade, source });
  const open = id ? { id, tenant: tenant ?? of } : kept.answers[0];
  const gone = (error) => (error.status === 404 ? { gone: error.message } : Promise.reject(error));
  return { kept, answer: open && (await get("answer", { tenant: open.tenant, domain, id: open.id }).catch(gone)) };
}

export function render({ kept, answer }, params, reload) {
  const { tenant, answers } = kept;
  const head = seriesHead("answers", kept);
  if (!answer) {
    const why = kept.keeps_text ? "No kept answer fits." : "No text is kept for this series: its retention.text is 0.";
    return [head, filters(kept, params), h("section.card", empty(why))];
  }
  const place = answers.findIndex((row) => row.id === answer.id);
  const rows = answers.map((row, at) =>
    answerLink(row, linkWith(opening(row, tenant)), { open: at === place, withTenant: tenant == null }),
  );
  const step = (row, label, key) =>
    row &&
    h("a.button", { href: linkWith(opening(row, tenant)), "aria-keyshortcuts": key, title: `Key: ${key}` }, label);
  const steps = [step(answers[place - 1], "Previous", "k"), step(answers[place + 1], "Next", "j")];
  const detail = answer.gone
    ? h("section.card", empty(`${format.capital(answer.gone)}.`))
    : answerCard(answer, params.criterion ?? kept.alert?.criterion ?? answers[place]?.worst.criterion, steps, reload);
  requestAnimationFrame(() => reveal(rows[place]));
  return [
    head,
    filters(kept, params),
    h("div.reader", h("nav.card.flush.answer-list.scrolls", { "aria-label": "Answers" }, rows), detail),
  ];
}

function reveal(row) {
  const list = row?.parentElement;
  if (!list) return;
  if (row.offsetTop < list.scrollTop || row.offsetTop + row.offsetHeight > list.scrollTop + list.clientHeight) {
    list.scrollTop = row.offsetTop - list.clientHeight / 3;
  }
  // On a phone the list lies below the answer.
  if (list.nextElementSibling.getBoundingClientRect().top < 0) list.nextElementSibling.scrollIntoView();
}

function filters(kept, params) {
  const present = GRADES.filter((grade) => kept.grades[grade] || grade === params.grade);
  const options = present.map((grade) => [grade, [format.capital(grade), h("small", kept.grades[grade] ?? 0)]]);
  const source = params.source && (kept.sources.find((each) => each.id === params.source)?.name ?? "one source");
  const removable = (label, name) =>
    h("a.button.filter", { href: linkWith({ [name]: null, id: null }), title: "Remove this filter" }, label, " ×");
  return h(
    "div.toolbar",
    choices("grade", [[undefined, "All"], ...options], params.grade, { id: null }),
    kept.alert && removable(`Behind ${kept.alert.alert}`, "alert"),
    source && removable(`With ${source}`, "source"),
    action("Export labels", () => exportLabels({ tenant: kept.tenant, domain: kept.domain }), ".end"),
  );
}

async function exportLabels(scope) {
  const file = await (await call("GET", "labels", scope)).blob();
  if (!file.size) return "No labels yet";
  const href = URL.createObjectURL(file);
  h("a", { href, download: "labels.jsonl" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
