// The share of end users' thumbs that are down, and the answers that got one.
import { get } from "../api.js";
import { chart } from "../chart.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { answerLink, card, code, empty, ranges, seriesHead, share } from "../parts.js";
import { linkWith } from "../route.js";
import { answerCard } from "./answer.js";

export async function load({ tenant, domain, range, id }) {
  const data = await get("feedback", { tenant, domain, range });
  const open = id ?? data.answers[0]?.id;
  const gone = (error) => (error.status === 404 ? null : Promise.reject(error));
  return { ...data, answer: open && (await get("answer", { tenant, domain, id: open }).catch(gone)) };
}

export function render(data, params, reload) {
  const { answers, answer, points } = data;
  const head = seriesHead("feedback", data, ranges(["6h", "24h", "7d", "30d", "1y"], data.range));
  if (!data.thumbed_down.answers && !answers.length) {
    const body = `{"trace_id": "…", "feedback": "down"}`;
    const how = code(`curl ${new URL("v1/feedback", location.href)} -d '${body}'`);
    return [head, h("section.card", empty("No thumbs in this range. Your application can send them like this:"), how)];
  }
  const values = (name) => points.map((point) => point[name]);
  const plot = chart({
    ...data,
    label: "The share of thumbs that are down, over time",
    lines: [
      { values: values("low"), edge: true },
      { values: values("high"), edge: true },
      { values: values("value"), colour: "accent" },
    ],
    limits: [0, Math.min(1, Math.max(0.1, ...values("high")) * 1.05)],
    show: format.percent,
    describe: (at) => `${format.percent(points[at].value)} of ${format.counted(points[at].answers, "thumb")}`,
  });
  const href = (row) => linkWith({ id: row.id, cited: null });
  const rows = answers.map((row) => answerLink(row, href(row), { open: row.id === answer?.id }));
  const place = answers.findIndex((row) => row.id === answer?.id);
  const step = (row, label, key) => row && h("a.button", { href: href(row), "aria-keyshortcuts": key }, label);
  const steps = [step(answers[place - 1], "Previous", "k"), step(answers[place + 1], "Next", "j")];
  const reader = h(
    "div.reader",
    h("nav.card.flush.answer-list.scrolls", { "aria-label": "Thumbed-down answers" }, rows),
    answer
      ? answerCard(answer, { criterion: params.criterion, steps, reload })
      : h("section.card", empty("That answer is no longer kept.")),
  );
  const why = data.keeps_text ? "No thumbed-down answer is kept." : "No text is kept: its retention.text is 0.";
  const below = answers.length ? reader : h("section.card", empty(why));
  return [head, h("div.stack", card("Thumbed down", share(data.thumbed_down, "thumb"), plot), below)];
}
