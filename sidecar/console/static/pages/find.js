// Finds exchanges by a trace id, their own id or their conversation, and shows a conversation's turns in order.
import { get } from "../api.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { empty, table, text, time, variantName, verdict } from "../parts.js";
import { link, linkWith } from "../route.js";
import { answerCard } from "./answer.js";

const missing = (error) => (error.status === 404 ? { missing: error.message } : Promise.reject(error));
const keyOf = (row) => `${row.time} ${row.tenant} ${row.span_id ?? row.id ?? ""}`;

export async function load({ id, open }, previous) {
  if (!id?.trim()) return { exchanges: [] };
  const found = { exchanges: [], ...(await get("lookup", { id }).catch(missing)) };
  // A conversation may go on while one of its turns is being read.
  const wanted = open ?? (previous?.id === id && previous.chosen && keyOf(previous.chosen));
  const chosen = found.exchanges.find((row) => keyOf(row) === wanted) ?? found.exchanges.at(-1);
  return { ...found, id, chosen, answer: chosen?.kept && (await get("answer", chosen.kept).catch(missing)) };
}

export function render({ exchanges, more, missing: why, chosen, answer }, params, reload) {
  const field = h("input", {
    type: "search",
    value: params.id,
    placeholder: "Trace id, exchange id or conversation",
    "aria-label": "Id",
    autofocus: !params.id,
  });
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = link("find", { id: field.value.trim() });
  };
  const head = [
    h("div.title", h("h1", "Find an answer")),
    h("form.toolbar", { role: "search", onsubmit }, field, h("button.primary", "Find")),
  ];
  if (!chosen) return [head, why && h("section.card", empty(`${format.capital(why)}.`))];
  const list = h(
    "nav.card.flush.answer-list.scrolls",
    { "aria-label": "Exchanges, oldest first" },
    exchanges.map((row) => turn(row, row === chosen)),
  );
  const whole =
    chosen.conversation &&
    chosen.conversation !== params.id &&
    h("a.button", { href: link("find", { id: chosen.conversation, open: keyOf(chosen) }) }, "Whole conversation");
  const series = h("a.button", { href: link("series", { tenant: chosen.tenant, domain: chosen.domain }) }, "Series");
  const steps = [whole, series];
  const detail = answer?.criteria
    ? answerCard(answer, { criterion: params.criterion, steps, reload })
    : tallies(chosen, steps);
  const cut = more && h("p.cut", `Showing the latest ${format.count(exchanges.length)}.`);
  return [head, h("div.reader", h("div", list, cut), detail)];
}

function turn(row, isOpen) {
  const [state, tone] = row.hallucinated
    ? ["flagged", ".bad"]
    : row.reason
      ? [format.words(row.reason).toLowerCase(), ""]
      : ["not flagged", ".fully"];
  return h(
    "a.answer-link",
    { href: linkWith({ open: keyOf(row), cited: null }), "aria-current": isOpen && "true" },
    h("span.line", h(`span.verdict${tone}`, h("b", state)), row.feedback && h("small", `thumbs ${row.feedback}`)),
    row.answer && text("q", row.answer),
    row.question && h("small.asked", text("bdi", row.question)),
    h("small", time(row.time), " · ", h("bdi", row.tenant), " / ", h("bdi", row.domain)),
  );
}

/** What is known of an exchange whose text is not kept. */
function tallies(row, steps) {
  const criterion = ([name, { score, tally, reason }]) => [
    format.words(name),
    h(
      "span.line",
      tally
        ? Object.entries(tally).map(([each, count]) => h("span", `${count} `, verdict(each)))
        : format.words(reason),
    ),
    format.score(score),
  ];
  const criteria = Object.entries(row.criteria).map(criterion);
  return h(
    "article.card.answer",
    h("header", h("div.muted", time(row.time), variantName(row) && ` · ${variantName(row)}`)),
    criteria.length > 0 && table(["Criterion", "Claims", "#Score"], criteria),
    row.explanation && h("p", row.explanation),
    h("p.cut", "The text of this exchange is not kept."),
    h("footer.controls", h("div.line", steps)),
  );
}
