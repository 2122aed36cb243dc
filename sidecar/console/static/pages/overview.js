// Every series, worst first.
import { get } from "../api.js";
import { sparkline } from "../chart.js";
import { h, replace } from "../dom.js";
import * as format from "../format.js";
import { HEALTH, card, choices, code, empty, health, seriesName, table } from "../parts.js";
import { current, link, remember } from "../route.js";

const ROWS_AT_ONCE = 100;
const COLUMNS = ["Series", "Health", "Trend", "#Score", "#Hallucinated", "#Answers", "#Temperature"];

export const live = true;
export const load = () => get("overview");

export function render({ series }, params) {
  if (!series.length) return firstSteps();
  const [filters, list] = [h("div"), h("section.card.flush.overview")];
  const draw = (changes = {}) => {
    remember(changes);
    const { q = "", health: wanted, rows = ROWS_AT_ONCE } = current().params;
    const terms = q.toLowerCase().split(/[\s/]+/);
    const found = series.filter((row) => terms.every((term) => searchText(row).includes(term)));
    const shown = found.filter((row) => !wanted || row.health === wanted);
    const more = h(
      "button.more",
      { onclick: () => draw({ rows: Number(rows) + ROWS_AT_ONCE }) },
      `Show more of the ${format.count(shown.length)}`,
    );
    replace(filters, healthFilter(series, found, wanted));
    replace(
      list,
      shown.length ? table(COLUMNS, shown.slice(0, rows).map(cells)) : empty("No series fits."),
      shown.length > rows && more,
    );
  };
  const search = h("input", {
    type: "search",
    value: params.q,
    placeholder: "Search tenants and domains",
    "aria-label": "Search tenants and domains",
    "aria-keyshortcuts": "/",
    oninput: () => draw({ q: search.value, rows: null }),
    onkeydown: (event) => event.key === "Enter" && list.querySelector("a")?.click(),
  });
  draw();
  return [
    h("div.title", h("h1", "Overview"), h("span.muted", headline(series))),
    h("div.toolbar", search, filters),
    list,
  ];
}

const searchText = (row) => `${format.tenant(row.tenant)} ${row.domain}`.toLowerCase();

function headline(series) {
  const own = series.filter((row) => row.tenant != null);
  const answers = own.reduce((sum, row) => sum + row.answers, 0);
  return `${format.counted(answers, "answer")} scored in ${format.count(own.length)} series over the last 24 hours`;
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
    [row.criterion && row.criterion !== "faithfulness" && h("small", `${row.criterion} `), format.score(row.score)],
    format.percent(row.hallucinated),
    format.count(row.answers),
    format.temperature(row.temperature),
  ];
}

function alertChip(alert) {
  const { tenant, domain } = alert;
  const show = format.valueOf(alert);
  const href = link("series", { tenant, domain, alert: alert.id });
  const change = h("small", `${show(alert.usual)} → ${show(alert.present)}`);
  return h(
    `a.health.firing.${alert.severity}`,
    { href, title: `${format.signalName(alert)}, ${alert.severity}` },
    alert.alert,
    change,
  );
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
