// A slider over the series' real history. The server has scored it at every temperature, so this only looks up.
import { action } from "../actions.js";
import { get } from "../api.js";
import { chart } from "../chart.js";
import { h, replace } from "../dom.js";
import * as format from "../format.js";
import { card, choices, code, cutNotice, empty, figure, ranges, seriesHead, table, verdict } from "../parts.js";
import { remember } from "../route.js";
import { changeSettings } from "../settings.js";

export const load = ({ tenant, domain, range, criterion }) => get("strictness", { tenant, domain, range, criterion });

export function render(data, params, reload) {
  const criteria =
    data.criteria.length > 1 &&
    choices(
      "criterion",
      data.criteria.map((name) => [name, format.words(name)]),
      data.criterion,
    );
  const head = seriesHead("strictness", data, ranges(["6h", "24h", "7d", "30d", "1y"], data.range));
  if (!data.answers) return [head, h("section.card", empty("No answer was scored in this range."))];

  const { temperatures, timelines } = data;
  const nearest = (value) =>
    temperatures.reduce(
      (best, each, place) => (Math.abs(each - value) < Math.abs(temperatures[best] - value) ? place : best),
      0,
    );
  const now = nearest(data.temperature);
  let chosen = nearest(Number(params.t) || data.temperature);

  const lines = () => [
    { values: timelines[now], colour: "muted", dashed: true },
    { values: timelines[chosen], colour: "accent" },
  ];
  const plot = chart({
    ...data,
    label: "The mean score over time, at the chosen temperature and at the present one",
    lines: lines(),
    limits: [Math.max(0, Math.min(0.85, ...timelines.flat().filter((value) => value != null)) - 0.05), 1],
    show: format.score,
    describe: (place) => `${format.score(timelines[chosen][place])}, currently ${format.score(timelines[now][place])}`,
    height: 220,
  });
  const [figures, histogram, tallies, config] = [h("dl.figures"), h("div.histogram"), h("div"), h("div")];
  const draw = () => {
    slider.value = temperatures[chosen];
    plot.update(lines());
    replace(figures, headline(data, chosen, now));
    replace(histogram, bars(data.histograms[chosen], data.answers));
    replace(tallies, tallyTable(data, chosen, now));
    replace(config, code(data.config + temperatures[chosen]));
  };
  const choose = (value) => {
    chosen = nearest(value);
    draw();
  };
  // Browsers limit how often the address may change, so it follows only when the slider is let go.
  const note = () => remember({ t: temperatures[chosen] });
  const slider = h("input", {
    type: "range",
    min: temperatures[0],
    max: temperatures.at(-1),
    step: 0.01,
    "aria-label": "Temperature",
    oninput: () => choose(slider.valueAsNumber),
    onchange: note,
  });
  const preset = ([name, value]) =>
    h("button", { onclick: () => (choose(value), note()) }, format.capital(name), h("small", value));
  const save = async () => {
    await changeSettings(data.tenant, data.domain, { temperature: temperatures[chosen] });
    await reload();
    return "Saved. It applies to past and new answers alike.";
  };
  // Links are made before the slider moves, so they take its value along when they are followed.
  const keepChoice = ({ target }) =>
    target
      .closest(".choices a")
      ?.setAttribute("href", target.closest("a").hash.replace(/&t=[\d.]+|$/, `&t=${temperatures[chosen]}`));
  draw();

  const key = h("span.key", h("span.solid", "chosen"), h("span.dashes", "current"));
  return h(
    "div",
    { onclick: keepChoice },
    head,
    h(
      "section.card.slider",
      figures,
      slider,
      h(
        "div.toolbar",
        h(
          "div.line",
          Object.entries({ ...data.named, current: data.temperature }).map(preset),
          action("Save", save, ".primary"),
        ),
        criteria,
      ),
    ),
    h(
      "div.columns",
      h(
        "div.stack",
        card(`${format.words(data.criterion)} over time`, key, plot),
        card("Common answers", "by their claims' verdicts", tallies),
      ),
      h(
        "div.stack",
        card("Answers by score", null, histogram),
        card(
          "Config for this temperature",
          null,
          config,
          h(
            "p.muted",
            "To keep it in the config file instead, merge this in. A saved value wins until it is reset on the Tenant tab. Which answers count as hallucinated stays the same.",
          ),
        ),
      ),
    ),
  );
}

function headline({ temperatures, estimates, answers }, chosen, now) {
  const estimate = (label, each, show) =>
    figure(
      label,
      show(each[chosen].value),
      `${format.interval(each[chosen], show)}; currently ${show(each[now].value)}`,
    );
  return [
    figure("Temperature", temperatures[chosen].toFixed(2), `currently ${temperatures[now]}`),
    estimate("Mean score", estimates.mean, (value) => value.toFixed(3)),
    estimate("Below 0.5", estimates.below_half, format.percent),
    figure("Answers", format.count(answers), "no judge call"),
  ];
}

function bars(counts, answers) {
  // The square root keeps a few bad answers visible beside thousands of good ones.
  const bar = (count, place) => {
    const range = `${(place / counts.length).toFixed(1)} to ${((place + 1) / counts.length).toFixed(1)}`;
    const column = h("span.bar", { style: { height: `${Math.sqrt(count / answers) * 120}px` } });
    return h(
      "div",
      { title: `${range}: ${format.percent(count / answers)} of ${format.counted(answers, "answer")}` },
      h("small", count > 0 && format.percent(count / answers)),
      column,
      h("small.tick", (place / counts.length).toFixed(1)),
    );
  };
  return counts.map(bar);
}

function tallyTable({ tallies, answers: all }, chosen, now) {
  const row = ({ tally, answers, scores }) => [
    h(
      "span.line",
      Object.entries(tally).map(([name, count]) => h("span", `${count} `, verdict(name))),
    ),
    format.count(answers),
    h("span.muted", format.score(scores[now])),
    h("b", format.score(scores[chosen])),
  ];
  const shown = tallies.reduce((sum, each) => sum + each.answers, 0);
  return [
    table(["Claims", "#Answers", "#Current score", "#Chosen score"], tallies.map(row)),
    cutNotice(shown, all, "answers: the commonest with a flag and without"),
  ];
}
