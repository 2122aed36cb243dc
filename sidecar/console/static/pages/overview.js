// Every series, worst first.
import { get } from "../api.js";
import { sparkline } from "../chart.js";
import { h, replace } from "../dom.js";
import * as format from "../format.js";
import {
  HEALTH,
  card,
  choices,
  code,
  empty,
  health,
  levelOf,
  meanScore,
  seriesName,
  share,
  table,
  time,
} from "../parts.js";
import { redraw } from "../redraw.js";
import { current, link, remember } from "../route.js";

const ROWS_AT_ONCE = 100;
const COLUMNS = ["Series", "Health", "Trend", "#Flagged", "#Score", "#Exchanges", "#Temperature"];
/** What each column sorts by. The first click puts the worst or the largest first. */
const ORDERS = {
  health: (row, place) => place,
  series: (row) => `${format.tenant(row.tenant)} ${row.domain}`,
  flagged: (row) => (row.hallucinated == null ? null : -row.hallucinated),
  score: (row) => row.score,
  exchanges: (row) => -row.exchanges,
  temperature: (row) => row.temperature,
};
const LARGEST_FIRST = ["flagged", "exchanges"];
const names = new Intl.Collator(undefined, { numeric: true });

export const load = () => get("overview");

export function render({ series, since }, params) {
  if (!series.length) return firstSteps();
  const [totals, filters, list] = [h("span.muted"), h("div"), h("section.card.flush.overview")];
  const draw = (changes = {}) => {
    remember(changes);
    const { health: wanted, rows = ROWS_AT_ONCE, sort } = current().params;
    const found = matching(series, current().params);
    const shown = sorted(
      found.filter((row) => !wanted || row.health === wanted),
      sort,
    );
    const more = h(
      "button.more",
      { onclick: () => draw({ rows: Number(rows) + ROWS_AT_ONCE }) },
      `Show more of the ${format.count(shown.length)}`,
    );
    const heading = (title) => sortable(title, sort, (order) => draw({ sort: order }));
    replace(totals, headline(shown), time(since));
    replace(filters, healthFilter(series, found, wanted));
    redraw(list, [
      shown.length ? table(COLUMNS, shown.slice(0, rows).map(cells), heading) : nothingFits(current().params.q),
      shown.length > rows && more,
    ]);
  };
  const search = h("input", {
    type: "search",
    value: params.q,
    placeholder: "Search tenants, domains or an id  /",
    "aria-label": "Search tenants and domains",
    "aria-keyshortcuts": "/",
    oninput: () => draw({ q: search.value, rows: null }),
    onkeydown: (event) => event.key === "Enter" && list.querySelector("tbody a, .empty a")?.click(),
  });
  const picker = (name, any, options) => select(name, [["", any], ...options], params[name], draw);
  const exact = (name) => {
    const present = new Set([params[name], ...series.map((row) => row[name])].filter(Boolean));
    const options = [...present].sort(names.compare).map((each) => [each, each]);
    return (present.size > 1 || params[name]) && picker(name, `All ${name}s`, options);
  };
  const orders = Object.keys(ORDERS).map((name) => [name, `By ${name}`]);
  draw();
  return [
    h("div.title", h("h1", "Overview"), totals),
    h("div.toolbar", search, exact("tenant"), exact("domain"), picker("sort", "Worst first", orders.slice(1)), filters),
    list,
    h(
      "p.cut",
      "Flagged is the share that the judge calls hallucinated, with its 95% interval and count. A review corrects it.",
    ),
  ];
}

function select(name, options, chosen, draw) {
  const onchange = ({ target }) => draw({ [name]: target.value, rows: null });
  return h(
    `select.${name}`,
    { "aria-label": format.capital(name), onchange },
    options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );
}

/** Rows whose name is a search term come before those that only contain it. */
function matching(series, { q = "", tenant, domain }) {
  const terms = q.toLowerCase().split(/[\s/]+/);
  const own = (row) => [format.tenant(row.tenant).toLowerCase(), row.domain.toLowerCase()];
  const exactness = (row) => own(row).filter((name) => terms.includes(name) || name === q.toLowerCase()).length;
  return series
    .filter((row) => (!tenant || row.tenant === tenant) && (!domain || row.domain === domain))
    .filter((row) => terms.every((term) => own(row).join(" ").includes(term)))
    .sort((one, other) => exactness(other) - exactness(one));
}

/** `order` is a column's name, with a minus to reverse it. Rows without a value stay last. */
function sorted(rows, order = "") {
  const [name, sign] = order.startsWith("-") ? [order.slice(1), -1] : [order, 1];
  if (!Object.hasOwn(ORDERS, name)) return rows;
  const compare = (one, other) => (typeof one === "string" ? names.compare(one, other) : one - other);
  return rows
    .map((row, place) => [ORDERS[name](row, place), row])
    .sort(([one], [other]) => (one == null) - (other == null) || sign * compare(one, other))
    .map(([, row]) => row);
}

function sortable(title, order = "health", choose) {
  const name = title.toLowerCase();
  if (!Object.hasOwn(ORDERS, name)) return [{}, title];
  const rises = (order === name) !== LARGEST_FIRST.includes(name);
  const state = [name, `-${name}`].includes(order) && (rises ? "ascending" : "descending");
  return [{ "aria-sort": state }, h("button", { onclick: () => choose(order === name ? `-${name}` : name) }, title)];
}

function headline(rows) {
  const own = rows.filter((row) => row.tenant != null);
  const answers = own.reduce((sum, row) => sum + row.answers, 0);
  return `${format.counted(answers, "answer")} scored in ${format.count(own.length)} series since `;
}

function healthFilter(all, found, wanted) {
  const option = (name, label, rows) => [name, [label, h("small", format.count(rows.length))]];
  const present = Object.keys(HEALTH).filter((name) => name === wanted || all.some((row) => row.health === name));
  const options = present.map((name) =>
    option(
      name,
      HEALTH[name],
      found.filter((row) => row.health === name),
    ),
  );
  return choices("health", [option(undefined, "All", found), ...options], wanted);
}

function cells(row) {
  const { tenant, domain } = row;
  const page = row.health === "unjudged" ? "coverage" : "series";
  return [
    h("a.name", { href: link(page, { tenant, domain }) }, seriesName(row)),
    row.alerts.length ? h("div.alerts", row.alerts.map(alertChip)) : health(row.health),
    row.trend.length > 0 && sparkline(row.trend, row.health),
    [share(row.estimates.hallucinated), row.review && reviewed(row)],
    [
      row.criterion && row.criterion !== "faithfulness" && h("small", `${row.criterion} `),
      meanScore(row.estimates.score),
    ],
    format.count(row.exchanges),
    format.temperature(row.temperature),
  ];
}

function reviewed({ tenant, domain, review }) {
  const { true_rate: rate, since, until } = review;
  const title = `From ${format.counted(rate.answers, "labelled answer")}, for ${format.period(since, until)}`;
  const label = `true rate ${format.percent(rate.value)} (${format.interval(rate, format.percent)})`;
  return h("a.reviewed", { href: link("review", { tenant, domain }), title }, label);
}

function alertChip(alert) {
  const { tenant, domain } = alert;
  const show = format.valueOf(alert);
  const href = link("series", { tenant, domain, alert: alert.id });
  const level = `${format.interval(levelOf(alert), show)}, of ${format.counted(alert.answers, "answer")}`;
  const title = `${format.signalName(alert)}: ${level}. Severity: ${alert.severity}`;
  const change = h("small", `${show(alert.usual)} → ${show(alert.present)}`);
  return h(`a.health.firing.${alert.severity}`, { href, title }, alert.alert, change);
}

function nothingFits(id) {
  return empty("No series fits. ", id && h("a", { href: link("find", { id }) }, "Find an answer with this id"));
}

function firstSteps() {
  const address = new URL(".", location.href).href.replace(/\/$/, "");
  const exchange = {
    question: "When do you open?",
    context: ["We open at 8 am."],
    answer: "We open at 8 am. Parking is free.",
  };
  const ifToken = h("p.muted", "If this sidecar has a token, send it as the header Authorization: Bearer TOKEN.");
  return h(
    "div.first-steps",
    h("h1", "No answers yet"),
    h(
      "p.muted",
      "Send some, and they appear here in a few seconds. If you have, ",
      h("a", { href: link("coverage") }, "see what became of them"),
      ".",
    ),
    card(
      "Send one exchange",
      null,
      code(
        `curl ${address}/v1/exchanges \\\n  -d '${JSON.stringify(exchange, null, 2).replace(/\[\s+(".*")\s+\]/, "[$1]")}'`,
      ),
      ifToken,
    ),
    card(
      "Or send your application's traces",
      null,
      code(
        `export OTEL_EXPORTER_OTLP_ENDPOINT=${address}\nexport OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf\nexport OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only`,
      ),
    ),
    card("Or look round with made-up traffic", "on a store of its own", code("tcva demo --listen 127.0.0.1:8643")),
  );
}
