// The versions that run side by side, and whether the newer one is worse.
import { action, confirmed } from "../actions.js";
import { get, post } from "../api.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { card, cutNotice, empty, estimated, levelOf, seriesHead, seriesName, table } from "../parts.js";
import { link, linkWith } from "../route.js";

const VERDICTS = {
  worse: ["firing", "Worse"],
  not_worse: ["healthy", "Not worse"],
  undecided: ["warming_up", "Undecided"],
};

export async function load({ tenant, domain, baseline, candidate }) {
  const isAsked = baseline && candidate && baseline !== candidate;
  const [running, asked] = await Promise.all([
    get("versions", { tenant, domain }),
    isAsked && get("compare", { tenant, domain, baseline, candidate }),
  ]);
  return { running, asked };
}

export function render({ running, asked }, params, reload) {
  const isAsked = (pair) => asked && pair.baseline === asked.baseline && pair.candidate === asked.candidate;
  const others = running.pairs.filter((pair) => !isAsked(pair) || pair.domain !== params.domain);
  return [
    params.domain ? seriesHead("versions", params) : h("div.title", h("h1", "Versions")),
    h(
      "div.stack",
      running.alerts.length > 0 && alerts(running.alerts, reload),
      asked && comparison(asked, params),
      others.map((pair) => comparison(pair, params)),
      cutNotice(running.pairs.length, running.total, "pairs"),
      !asked && !others.length && empty("No two models or prompt versions have run side by side in the last 7 days."),
      question(params),
    ),
  ];
}

function verdict(name) {
  const [tone, label] = VERDICTS[name];
  return h(`span.health.${tone}`, label);
}

function comparison(found, { tenant, domain }) {
  const title = [h("bdi", found.candidate), " against ", h("bdi", found.baseline)];
  const place = found.domain &&
    !domain && [
      h("a.name", { href: link("versions", { tenant, domain: found.domain }) }, h("bdi", found.domain)),
      ` · ${format.counted(found.tenants, "tenant")}. `,
    ];
  const when = found.since && `Side by side from ${format.period(found.since, found.until)}. `;
  const needed =
    found.answers_needed > 0 && `About ${format.counted(found.answers_needed, "more answer")} would decide it. `;
  const columns = ["Signal", "#Baseline", "#Candidate", "#Difference", "Verdict"];
  return card(
    title,
    verdict(found.verdict),
    h("p.muted", place, when, needed, found.note),
    found.signals.length > 0 && table(columns, found.signals.map(signalRow)),
  );
}

function signalRow(each) {
  const show = format.valueOf(each);
  const size = (value) => (each.signal === "score" ? value.toFixed(3) : (value * 100).toFixed(1));
  const signed = (value) => `${value < 0 ? "−" : "+"}${size(Math.abs(value))}`;
  const { difference } = each;
  return [
    format.signalName(each),
    estimated(each.baseline, show),
    estimated(each.candidate, show),
    difference.value == null
      ? show(null)
      : h(
          "span.estimate",
          h("strong", signed(difference.value), each.signal !== "score" && " points"),
          " ",
          h("small", format.interval(difference, signed)),
        ),
    verdict(each.verdict),
  ];
}

function alerts(firing, reload) {
  const row = (alert) => {
    const { tenant, domain, baseline, version } = alert;
    const show = format.valueOf(alert);
    const accept = async () => {
      const effect = "VersionWorse ends here, and does not fire again for the same two versions.";
      if (!(await confirmed("Accept the difference?", effect, "Accept"))) return;
      await post("accept", { tenant, domain, alert: alert.alert });
      return reload().then(() => "Accepted. The alert ends shortly.");
    };
    return [
      h("a.name", { href: link("series", { tenant, domain, alert: alert.id }) }, seriesName(alert)),
      h("a.name", { href: linkWith({ tenant, domain, baseline, candidate: version }) }, h("bdi", version)),
      h(
        "span",
        `${format.signalName(alert)}: `,
        estimated(levelOf(alert), show),
        ` against ${show(alert.usual)} for `,
        h("bdi", baseline),
      ),
      action("Accept", accept),
    ];
  };
  return card("VersionWorse is firing", null, table(["Series", "Version", "Finding", "Action"], firing.map(row)));
}

function question(params) {
  const field = (name) =>
    h("label", `${format.capital(name)} `, h("input.setting", { name, required: true, value: params[name] }));
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = linkWith(Object.fromEntries(new FormData(event.target)));
  };
  return card(
    "Compare two versions",
    "Models or prompt versions, even if they ran at different times",
    h("form.line", { onsubmit }, field("baseline"), field("candidate"), h("button", "Compare")),
  );
}
