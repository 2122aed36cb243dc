// What became of the traffic, why, and at what cost.
import { get } from "../api.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { markdown } from "../markdown.js";
import { card, cutNotice, empty, figure, meter, ranges, seriesHead, seriesName, table, time } from "../parts.js";
import { link } from "../route.js";

export const load = ({ tenant, domain, range }) => get("coverage", { tenant, domain, range });

export function render(data) {
  const aside = [h("span.muted", "since ", time(data.since)), ranges(["1h", "6h", "24h", "7d"], data.range)];
  const head = data.domain
    ? seriesHead("coverage", data, aside)
    : h("div.title", h("h1", "Coverage", data.tenant && [" of ", h("bdi", data.tenant)]), aside);
  return [
    head,
    h("div.stack", h("div.columns", funnel(data), cost(data)), reasons(data), unscored(data), bySeries(data)),
  ];
}

function funnel({ totals, intake, gaps }) {
  const { judged, skipped, failed } = totals;
  // Late pieces are parts of traces that are already counted.
  const leftOut = (intake?.left_out ?? [])
    .filter(({ fate }) => fate !== "late_piece")
    .reduce((sum, each) => sum + each.count, 0);
  const waiting = gaps.find(({ gap }) => gap === "waiting")?.count ?? 0;
  const stages = [
    ...(intake
      ? [
          ["Received", intake.queued + leftOut, "neutral"],
          ["Sampled", intake.queued, "neutral"],
        ]
      : [["Sampled", judged + skipped + failed + waiting, "neutral"]]),
    ["Judged", judged, "accent"],
    ["Skipped", skipped, "warn"],
    ["Failed", failed, "bad"],
    ["Waiting", waiting, "warn"],
  ];
  const most = Math.max(...stages.map(([, count]) => count));
  const row = ([label, count, kind]) =>
    h("div.stage", h("span", label), meter(count / most, kind), h("b", format.count(count)));
  return card("Exchanges", null, stages.map(row));
}

function cost({ totals, intake }) {
  const { usd, calls, tokens, cached, judged } = totals;
  const price =
    calls && !usd
      ? "the price is unknown"
      : calls
        ? `${format.money((usd / Math.max(judged, 1)) * 1000)} per 1,000 judged`
        : "no paid call";
  const figures = [
    figure("Cost", format.money(usd), price),
    figure("Paid calls", format.count(calls), format.counted(tokens, "token")),
    figure(
      "From the cache",
      format.percent(cached / (judged + totals.skipped)),
      `${format.count(cached)} of ${format.count(judged + totals.skipped)}`,
    ),
    totals.overruled > 0 && figure("Overruled", format.count(totals.overruled), "by labels of equal answers"),
    intake && figure("Today's budget", format.percent(intake.budget_used), "used"),
  ];
  return card("The judge", null, h("dl.figures", figures));
}

const explained = (what, { reason, count, explanation }) => [
  h("span.name", format.words(what), reason && [": ", h("code", reason)]),
  count == null ? "not counted" : format.count(count),
  h("div.explanation", markdown(explanation ?? "")),
];

function reasons({ reasons, intake, gaps, totals }) {
  const rows = [
    ...gaps.map((each) => explained(each.gap, each)),
    ...reasons.map((each) => explained(each.outcome, each)),
    ...(intake?.left_out ?? []).map((each) => explained(each.fate, each)),
  ];
  const which = intake ? "that arrived in this range" : "known to belong here";
  const none = totals.judged ? `Every exchange ${which} was judged.` : `There is no exchange ${which}.`;
  const unattributed = h(
    "p.cut",
    "Input that was rejected or too old, traces with no model call and traces that still wait have no tenant or domain. ",
    "Only ",
    h("a", { href: link("coverage") }, "the whole sidecar's coverage"),
    " counts them, and a tenant's token cannot see those counts.",
  );
  return card(
    "Not judged, and why",
    null,
    rows.length ? h("div.reasons", table(["Reason", "#Count", "Meaning"], rows)) : empty(none),
    !intake && unattributed,
  );
}

function unscored({ unscored }) {
  const rows = unscored.map((each) => explained(each.criterion, each));
  return (
    rows.length > 0 &&
    card("Criteria without a score", null, h("div.reasons", table(["Reason", "#Count", "Meaning"], rows)))
  );
}

function bySeries({ series, all_series, range, tenant, domain }) {
  const row = (each) => [
    h("a.name", { href: link("coverage", { tenant: each.tenant, domain: each.domain, range }) }, seriesName(each)),
    ...[each.judged, each.skipped, each.failed, each.calls].map(format.count),
    format.money(each.usd),
  ];
  const columns = ["Series", "#Judged", "#Skipped", "#Failed", "#Paid calls", "#Cost"];
  return (
    series.length > 0 &&
    !(tenant && domain) &&
    card(
      "By series",
      "most unjudged first",
      table(columns, series.map(row)),
      cutNotice(series.length, all_series, "series"),
    )
  );
}
