// A list of answers beside the one that is open. The list holds still while it is read, and offers what is new.
import { action } from "../actions.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { answerLink, empty, opening } from "../parts.js";
import { linkWith, remember } from "../route.js";
import { answerCard } from "./answer.js";

const LOOK_FOR_NEW_EVERY = 5000;

/** The answer that was last scrolled to. A refresh must not scroll again. */
let revealed;

/**
 * `list(query, isNew)` fetches an object with `answers`, which becomes `kept`. `isNew` says that its rows will be shown.
 * `id` and `of` are the parameters that open an answer.
 */
export async function loadReader(list, query, { id, of }, previous) {
  const { tenant, domain } = query;
  const held = await heldList(list, query, id, previous);
  const open = id ? { id, tenant: tenant ?? of } : held.kept.answers[0];
  const gone = (error) => (error.status === 404 ? { id: open.id, gone: error.message } : Promise.reject(error));
  const answer = open && (await get("answer", { tenant: open.tenant, domain, id: open.id }).catch(gone));
  return { ...held, kept: { ...held.kept, answers: relabelled(held.kept.answers, [answer]) }, answer, id };
}

async function heldList(list, query, id, previous) {
  const filter = JSON.stringify(query);
  const shown = previous?.filter === filter ? previous.kept.answers : [];
  const stays = shown.length > 0 && !previous.wantsNew;
  // Moving to the next answer should not wait for a new list.
  if (stays && previous.id !== id && Date.now() < previous.looked + LOOK_FOR_NEW_EVERY) return previous;
  const latest = await list(query, !stays);
  const known = new Set((shown.length ? shown : latest.answers).map((row) => row.content));
  const unseen = latest.answers.map((row) => row.content).filter((content) => !known.has(content));
  const looked = Date.now();
  if (!stays) return { filter, looked, kept: latest, added: unseen, waiting: 0 };
  const kept = { ...latest, answers: relabelled(shown, latest.answers) };
  return { ...previous, looked, kept, waiting: unseen.length };
}

function relabelled(rows, newer) {
  const labels = new Map(newer.map((each) => [each?.content, each?.label]));
  return rows.map((row) => (labels.has(row.content) ? { ...row, label: labels.get(row.content) } : row));
}

/** The button that adds the new answers to the list, if there are any. */
export function offerOfNew(data, reload) {
  const showNew = async () => {
    if (!data.answer.gone) remember(opening(data.answer, data.kept.tenant));
    data.wantsNew = true;
    await reload();
  };
  return data.waiting > 0 && action(`Show ${format.counted(data.waiting, "new answer")}`, showNew, ".primary", "n");
}

/** `notes` stand below the list. */
export function reader({ kept: { tenant, answers }, answer, added }, { criterion, reload, notes }) {
  const byId = answers.findIndex((row) => row.id === answer.id);
  const place = byId >= 0 ? byId : answers.findIndex((row) => row.content === answer.content);
  const href = (row) => linkWith({ ...opening(row, tenant), cited: null });
  const rows = answers.map((row, at) =>
    answerLink(row, href(row), { open: at === place, withTenant: tenant == null, isNew: added.includes(row.content) }),
  );
  const step = (row, label, key) =>
    row ? h("a.button", { href: href(row), "aria-keyshortcuts": key }, label) : h("button", { disabled: true }, label);
  const steps = [step(answers[place - 1], "Previous", "k"), step(answers[place + 1], "Next", "j")];
  const detail = answer.gone
    ? h("section.card.answer", empty(`${format.capital(answer.gone)}.`), h("footer.controls", h("div.line", steps)))
    : answerCard(answer, { criterion: criterion ?? answers[place]?.worst.criterion, steps, reload });
  if (answer.id !== revealed) requestAnimationFrame(() => reveal(rows[place]));
  revealed = answer.id;
  const list = h("nav.card.flush.answer-list.scrolls", { "aria-label": "Answers" }, rows);
  return h("div.reader", h("div", list, notes), detail);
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
