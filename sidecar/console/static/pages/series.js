// One series: what fires, the answers behind it, the history, and what changed.
import { action, confirmed } from "../actions.js";
import { get, post } from "../api.js";
import { chart } from "../chart.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import {
  answerLink,
  card,
  cutNotice,
  empty,
  estimated,
  health,
  levelOf,
  opening,
  ranges,
  seriesHead,
  table,
  time,
  variantName,
} from "../parts.js";
import { link, linkWith } from "../route.js";
import { sourcesCard } from "./fixes.js";
import { period, rates } from "./review.js";

const ANSWERS_SHOWN = 4;
const ENDINGS = {
  recovered: "Recovered",
  accepted: "Accepted as the new level",
  withdrawn: "The version was withdrawn",
  no_answers: "Ended with the traffic",
  judge_changed: "Ended by a change of judge",
  config_changed: "Ended by a change of config",
};

export async function load({ tenant, domain, range, alert }) {
  const series = await get("series", { tenant, domain, range, alert });
  const focus = series.alerts.find((each) => each.focus);
  return { series, focus, kept: await get("answers", { tenant, domain, alert: focus?.id }) };
}

export function render({ series, focus, kept }, params, reload) {
  const isDomain = series.tenant == null;
  const temperature = !isDomain && h("span.muted", `temperature ${series.temperature}`);
  const offered = isDomain ? ["6h", "24h"] : ["1h", "6h", "24h", "7d", "30d", "1y"];
  return [
    seriesHead(
      "series",
      series,
      (!isDomain || ["firing", "poor"].includes(series.health)) && health(series.health),
      temperature,
      ranges(offered, series.range),
    ),
    focus && banner(focus, series, reload),
    h(
      "div.columns",
      h("div.stack", charts(series), variants(series, focus), alerts(series)),
      h(
        `div.stack${focus ? ".urgent" : ""}`,
        worstAnswers(series, kept),
        !isDomain && trueRate(series),
        sourcesCard(series, kept.sources, kept.alert?.id),
        isDomain && tenants(series),
      ),
    ),
  ];
}

function banner(alert, series, reload) {
  const show = format.valueOf(alert);
  const subject = `${{ hallucinated: "Answers flagged as hallucinated", refused: "Refused answers" }[alert.signal] ?? format.signalName(alert)} `;
  const range = format.interval(levelOf(alert), show);
  const learned = series.alerts.filter((each) => each.learned && !each.ended_at);
  const change = alert.version
    ? `reached ${show(alert.present)} in ${alert.version}, against ${show(alert.usual)} in ${alert.baseline}`
    : alert.learned
      ? `went from ${show(alert.usual)} to ${show(alert.present)}`
      : `reached ${show(alert.present)}, past the line at ${show(alert.usual)}`;
  const suspects = series.variants.filter((variant) => variant.moved && variantName(variant));
  const state = alert.ended_at
    ? [ENDINGS[alert.ending], " at ", time(alert.ended_at), "."]
    : [`Severity: ${alert.severity}.`];
  const suspect = !alert.version &&
    suspects.length > 0 &&
    series.variants.length > 1 && [" It shows in ", h("b", suspects.map(variantName).join(" and ")), "."];
  return h(
    `section.banner${alert.ended_at ? ".ended" : ""}`,
    h(
      "div",
      h("small", alert.alert),
      h("h2", subject, change),
      h(
        "p",
        "Since about ",
        time(alert.started_at),
        ` (${format.ago(alert.started_at)}), over ${format.counted(alert.answers, "answer")}; likely ${range}.`,
        suspect,
        " ",
        state,
      ),
    ),
    learned.length > 0 && acceptance(series, learned, reload),
  );
}

function acceptance({ tenant, domain }, learned, reload) {
  if (learned.every((alert) => alert.accepted)) return h("button", { disabled: true }, "Accepted: it ends shortly");
  const whose = tenant == null ? "this domain and all its tenants" : "this series";
  const effect = `The learned alerts that now fire for ${whose} end, and the present level becomes the usual one. Floors and ceilings go on firing.`;
  return action("Accept new level", async () => {
    if (!(await confirmed("Accept this as the new level?", effect, "Accept"))) return;
    await post("accept", { tenant, domain });
    await reload();
  });
}

function charts(series) {
  if (!series.signals.length) {
    const why = h(
      "a",
      { href: link("coverage", { tenant: series.tenant, domain: series.domain }) },
      "See the coverage",
    );
    return card("History", null, empty("No answer was scored in this range. ", why, "."));
  }
  const key = h(
    "p.key",
    h("span.dashes", "usual level"),
    h("span.band", "95% interval"),
    h("span.wash", "alert"),
    h("span", "since ", time(series.since)),
    h("span", `one point: ${format.duration(series.step)}`),
  );
  return h(
    "div",
    h(
      "div.charts",
      series.signals.map((signal) => signalCard(signal, series)),
    ),
    key,
  );
}

function signalCard(signal, series) {
  const { values, lows, highs, answers, usual } = signal;
  const [show, name] = [format.valueOf(signal), format.signalName(signal)];
  const own = series.alerts.filter(
    (alert) => alert.signal === signal.signal && (alert.signal !== "score" || alert.criterion === signal.criterion),
  );
  const newcomers = series.variants.filter(
    (variant) => variant.moved && series.variants.some((other) => other.first_seen < variant.first_seen),
  );
  const marks = [
    ...newcomers.map((variant) => ({
      time: format.seconds(variant.first_seen),
      label: variant.prompt_version ?? variant.model ?? "",
    })),
    ...series.judge_changes.map((change) => ({ time: format.seconds(change.time), label: "new judge" })),
  ];
  const detectable =
    signal.detectable &&
    h("small.detectable", `A change of ${show(signal.detectable).replace("%", " points")} would show within an hour`);
  // VersionWorse has the figures of one version, and this chart has those of all.
  const firing = own.find((alert) => !alert.ended_at && !alert.version);
  const lately = firing ? levelOf(firing) : signal.lately;
  // Scores and refusals move so little that a band would fill their charts.
  const band = signal.signal === "hallucinated" ? [lows, highs].map((each) => ({ values: each, edge: true })) : [];
  const figures = h(
    "dl.levels",
    h("div", h("dt", `In ${series.range}`), h("dd", estimated(signal.estimate, show))),
    lately && h("div", h("dt", firing ? "Since the alert" : "Lately"), h("dd", estimated(lately, show))),
    usual != null && h("div", h("dt", "Usually"), h("dd", h("strong", show(usual)))),
  );
  const plot = chart({
    ...series,
    label: `${name} over time, ${show(signal.mean)} on average`,
    lines: [
      ...band,
      { values: values.map(() => usual), colour: "muted", dashed: true },
      { values, colour: firing ? "bad" : "accent" },
    ],
    spans: own.map((alert) => ({
      from: format.seconds(alert.started_at),
      to: alert.ended_at && format.seconds(alert.ended_at),
    })),
    describe: (place) =>
      answers[place]
        ? `${show(values[place])} (${format.interval({ low: lows[place], high: highs[place] }, show)}) of ${format.count(answers[place])}`
        : "no answers",
    height: 150,
    show,
    limits: limits(signal),
    marks,
  });
  return card(name, null, figures, plot, detectable);
}

/** The scale is several times the usual loss, so that noise looks like noise. */
function limits({ signal, values, usual, mean }) {
  const loss = (value) => (signal === "score" ? 1 - value : value);
  const worst = Math.max(...values.filter((value) => value != null).map(loss));
  const reach = Math.min(1, Math.max(worst * 1.15, loss(usual ?? mean) * 6, 0.05));
  return signal === "score" ? [1 - reach, 1] : [0, reach];
}

function variants(series, focus) {
  if (!series.variants.some(variantName)) return null;
  const isFocus = (each) =>
    each.signal === focus?.signal && (each.signal !== "score" || each.criterion === focus.criterion);
  const wanted = (each, place) => place < 2 || isFocus(each);
  const change = (each) => {
    const show = format.valueOf(each);
    return h(
      "span.change",
      each.before != null && [h("span.muted", estimated(each.estimates.before, show)), "→"],
      h(each.moved ? "span.bad" : "span", estimated(each.estimates.since, show)),
    );
  };
  const row = (variant) => [
    [h("span.name", variantName(variant) || "Not stated"), variant.moved && h("span.verdict.none", h("b", "moved"))],
    format.seconds(variant.first_seen) < series.times[2] ? h("span.muted", "earlier") : time(variant.first_seen),
    ...variant.signals.filter(wanted).map(change),
  ];
  const columns = [
    "Version",
    "First seen",
    ...series.variants[0].signals.filter(wanted).map((each) => `#${format.signalName(each)}`),
  ];
  const among = series.tenant == null && `, in the tenants with the most bad answers`;
  return card(
    "By model and prompt version",
    ["before → since ", time(series.split), among],
    table(columns, series.variants.map(row)),
    cutNotice(series.variants.length, series.all_variants, "versions"),
  );
}

function alerts(series) {
  const row = (alert) => [
    [
      h("a.name", { href: linkWith({ alert: alert.id }) }, alert.alert),
      alert.signal === "score" && h("small", alert.criterion),
    ],
    time(alert.started_at),
    h("span.change", format.valueOf(alert)(alert.usual), " →", estimated(levelOf(alert), format.valueOf(alert))),
    alert.ended_at ? [ENDINGS[alert.ending], " at ", time(alert.ended_at)] : health("firing"),
  ];
  return (
    series.alerts.length > 0 &&
    card("Alerts", null, table(["Alert", "Started", "Change", "State"], series.alerts.map(row)))
  );
}

function worstAnswers({ tenant, domain }, kept) {
  const scope = { tenant, domain, alert: kept.alert?.id };
  const rows = kept.answers.filter((row) => row.grade !== "sound").slice(0, ANSWERS_SHOWN);
  const links = rows.map((row) =>
    answerLink(row, link("answers", { ...scope, ...opening(row, tenant) }), { withTenant: tenant == null }),
  );
  const nothing = kept.keeps_text ? "None is kept that has a flaw." : "No text is kept for this series.";
  const all = h("a", { href: link("answers", scope) }, "See all");
  return card(
    kept.alert ? "Answers behind the alert" : "Worst recent answers",
    all,
    rows.length ? h("div.answer-list", links) : empty(nothing),
  );
}

function trueRate({ tenant, domain, review }) {
  const open = h("a", { href: link("review", { tenant, domain }) }, "Review");
  const why = "These charts show what the judge flagged. Label some random answers to learn the true rate.";
  return card("True rate", open, review && rates(review), h("p.cut", review ? period(review) : why));
}

function tenants({ tenants, all_tenants, domain }) {
  const row = (tenant) => h("a.source", { href: link("series", { tenant, domain }) }, tenant);
  return card(
    "Tenants with the most bad answers",
    h("a", { href: link("overview", { domain }) }, "See all"),
    tenants.map(row),
    cutNotice(tenants.length, all_tenants, "tenants"),
  );
}
