// The share of end users' thumbs that are down, and the answers that got one.
import { get } from "../api.js";
import { chart } from "../chart.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { card, code, empty, ranges, seriesHead, share } from "../parts.js";
import { loadReader, offerOfNew, reader } from "./reader.js";

export function load({ tenant, domain, range, id }, previous) {
  return loadReader((query) => get("feedback", query), { tenant, domain, range }, { id }, previous);
}

export function render(reading, params, reload) {
  const data = reading.kept;
  const { answers, points } = data;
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
    describe: (at) =>
      `${format.percent(points[at].value)} (${format.interval(points[at], format.percent)}) of ${format.count(points[at].answers)}`,
  });
  const why = data.keeps_text ? "No thumbed-down answer is kept." : "No text is kept: its retention.text is 0.";
  const offer = offerOfNew(reading, reload);
  const below = answers.length
    ? h("div", offer && h("div.toolbar", offer), reader(reading, { criterion: params.criterion, reload }))
    : h("section.card", empty(why));
  return [head, h("div.stack", card("Thumbed down", share(data.thumbed_down, "thumb"), plot), below)];
}
