// The kept answers of a series, worst first, beside the one that is open. The list holds still while it is read.
import { action } from "../actions.js";
import { download, get, post } from "../api.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { answerLink, choices, cutNotice, empty, opening, seriesHead } from "../parts.js";
import { linkWith, remember } from "../route.js";
import { answerCard } from "./answer.js";

const GRADES = ["hallucinated", "refused", "flawed", "sound"];
const LOOK_FOR_NEW_EVERY = 5000;

/** The answer that was last scrolled to. A refresh must not scroll again. */
let revealed;

export async function load({ tenant, domain, alert, grade, source, id, of }, previous) {
  const list = await heldList({ tenant, domain, alert, grade, source }, previous, id);
  const open = id ? { id, tenant: tenant ?? of } : list.kept.answers[0];
  const gone = (error) => (error.status === 404 ? { id: open.id, gone: error.message } : Promise.reject(error));
  const answer = open && (await get("answer", { tenant: open.tenant, domain, id: open.id }).catch(gone));
  const rows = list.kept.answers.map((row) => (row.content === answer.content ? { ...row, label: answer.label } : row));
  return { ...list, kept: { ...list.kept, answers: rows }, answer, id };
}

/** The rows stay as they were first shown. What has come since is only counted, until the reader asks for it. */
async function heldList(query, previous, id) {
  const filter = JSON.stringify(query);
  const isHeld = previous?.filter === filter && previous.kept.answers.length > 0;
  // Moving to the next answer should not wait for a new list.
  if (isHeld && !previous.wantsNew && previous.id !== id && Date.now() < previous.looked + LOOK_FOR_NEW_EVERY) {
    return previous;
  }
  const stays = isHeld && !previous.wantsNew;
  const latest = await (stays ? get : post)("answers", query);
  const known = new Set((isHeld ? previous.kept : latest).answers.map((row) => row.content));
  const unseen = latest.answers.map((row) => row.content).filter((content) => !known.has(content));
  const looked = Date.now();
  if (!stays) return { filter, looked, kept: latest, added: unseen, waiting: 0 };
  const labels = new Map(latest.answers.map((row) => [row.content, row.label]));
  const rows = previous.kept.answers.map((row) =>
    labels.has(row.content) ? { ...row, label: labels.get(row.content) } : row,
  );
  return { ...previous, looked, kept: { ...previous.kept, answers: rows }, waiting: unseen.length };
}

export function render(data, params, reload) {
  const { kept, answer, added, waiting } = data;
  const { tenant, answers } = kept;
  const showNew = async () => {
    if (!answer.gone) remember(opening(answer, tenant));
    data.wantsNew = true;
    await reload();
  };
  const offer = waiting > 0 && action(`Show ${format.counted(waiting, "new answer")}`, showNew, ".primary", "n");
  const head = [seriesHead("answers", kept), filters(kept, params, offer)];
  if (!answer) {
    const why = kept.keeps_text ? "No kept answer fits." : "No text is kept for this series: its retention.text is 0.";
    return [head, h("section.card", empty(why))];
  }
  const place = answers.findIndex((row) => row.id === answer.id || row.content === answer.content);
  const href = (row) => linkWith({ ...opening(row, tenant), cited: null });
  const rows = answers.map((row, at) =>
    answerLink(row, href(row), { open: at === place, withTenant: tenant == null, isNew: added.includes(row.content) }),
  );
  const step = (row, label, key) =>
    row ? h("a.button", { href: href(row), "aria-keyshortcuts": key }, label) : h("button", { disabled: true }, label);
  const steps = [step(answers[place - 1], "Previous", "k"), step(answers[place + 1], "Next", "j")];
  const criterion = params.criterion ?? kept.alert?.criterion ?? answers[place]?.worst.criterion;
  const detail = answer.gone
    ? h("section.card.answer", empty(`${format.capital(answer.gone)}.`), h("footer.controls", h("div.line", steps)))
    : answerCard(answer, { criterion, steps, reload });
  if (answer.id !== revealed) requestAnimationFrame(() => reveal(rows[place]));
  revealed = answer.id;
  const list = h("nav.card.flush.answer-list.scrolls", { "aria-label": "Answers" }, rows);
  return [head, h("div.reader", h("div", list, limits(kept)), detail)];
}

function reveal(row) {
  const list = row?.parentElement;
  if (!list) return;
  if (row.offsetTop < list.scrollTop || row.offsetTop + row.offsetHeight > list.scrollTop + list.clientHeight) {
    list.scrollTop = row.offsetTop - list.clientHeight / 3;
  }
  // The last answer may have been read far down, and on a phone the list lies below it.
  const card = list.closest(".reader")?.lastElementChild;
  if (card?.getBoundingClientRect().top < 0) card.scrollIntoView();
}

function limits(kept) {
  return [
    cutNotice(kept.answers.length, kept.all_rows, "different answers: filter to see the others"),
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
