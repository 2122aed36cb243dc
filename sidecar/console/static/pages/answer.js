// One answer: each claim beside its evidence and the judge's reason.
import { action } from "../actions.js";
import { call } from "../api.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { choices, empty, time, variantName, verdict } from "../parts.js";

const text = (selector, ...content) => h(`${selector}.text`, { dir: "auto" }, content);

export function answerCard(answer, wanted, steps, reload) {
  const names = Object.keys(answer.criteria);
  const name = names.includes(wanted)
    ? wanted
    : (names.find((each) => answer.criteria[each].claims.length) ?? names[0]);
  const { claims, parts, reason } = answer.criteria[name];
  const marked = parts.map(({ text, claim }) =>
    claim == null ? text : h(`mark.${claims[claim].verdict}`, { title: claims[claim].verdict }, text),
  );
  const scores = names.map((each) => [
    each,
    [format.words(each), h("small", format.score(answer.criteria[each].score))],
  ]);
  return h(
    "article.card.answer",
    h(
      "header",
      h("div.muted", time(answer.time), variantName(answer) && ` · ${variantName(answer)}`),
      h("div.line", traceLink(answer), steps),
    ),
    answer.history.length > 0 &&
      h(
        "details",
        h("summary", format.counted(answer.history.length, "earlier turn")),
        answer.history.map((turn) => [h("h3", turn.role), text("p", turn.text)]),
      ),
    answer.question && [h("h3", "Question"), text("p", answer.question)],
    h("h3", "Answer"),
    text("p.reply", marked),
    h(
      "div.toolbar",
      choices("criterion", scores, name),
      h("small", `at temperature ${answer.temperature}, judged by ${answer.judge}`),
    ),
    claims.length
      ? h(
          "ol.claims",
          worstFirst(claims).map((claim) => claimRow(claim, name, answer.evidence)),
        )
      : empty(`Not scored: ${reason?.replaceAll("_", " ")}.`),
    evidence(answer.evidence),
    h("footer", labelling(answer, reload), h("small.ids", ids(answer))),
  );
}

function worstFirst(claims) {
  const rank = (claim) => ["none", "minor", "partial", "mostly", "fully"].indexOf(claim.verdict);
  return claims.toSorted((one, other) => rank(one) - rank(other));
}

function claimRow(claim, criterion, sources) {
  const isBacked = claim.verdict === "fully" || claim.verdict === "mostly";
  const beside = claim.evidence
    ? [claim.evidence, ...claim.more_evidence].flatMap((found) => [
        h("small", isBacked ? "Evidence" : "Closest evidence", " in ", h("bdi", sourceName(sources, found.source))),
        text("blockquote", found.before, h("b", found.text), found.after),
      ])
    : criterion === "faithfulness" && !isBacked && h("p.muted", "Nothing in the evidence backs this.");
  return h(
    `li.claim.${claim.verdict}`,
    h("div", verdict(claim.verdict, criterion), text("p", claim.text), claim.reason && text("p.reason", claim.reason)),
    beside && h("div", beside),
  );
}

const sourceName = (sources, place) => sources[place].name || `text ${place + 1}`;

function evidence(sources) {
  const each = (source, place) => [h("h3.source-name", sourceName(sources, place)), text("p.whole", source.text)];
  return (
    sources.length > 0 &&
    h(
      "details",
      h("summary", `All that the model was given: ${format.counted(sources.length, "text")}`),
      sources.map(each),
    )
  );
}

function traceLink({ trace_url }) {
  return (
    /^https?:\/\//.test(trace_url) &&
    h("a.button", { href: trace_url, target: "_blank", rel: "noopener noreferrer" }, "Open trace ↗")
  );
}

function ids({ trace_id, exchange_id, conversation }) {
  const known = Object.entries({ trace: trace_id, id: !trace_id && exchange_id, conversation }).filter(
    ([, value]) => value,
  );
  return known.map(([name, value]) => h("span", `${name} `, h("code", value)));
}

function labelling({ tenant, domain, id, label: given }, reload) {
  const button = (label) => {
    const give = async () => {
      await call("POST", "label", { tenant, domain, id, label: label === given ? null : label });
      await reload();
    };
    const element = action(format.capital(label), give, `.${label}`);
    return Object.assign(element, {
      ariaPressed: String(label === given),
      ariaKeyShortcuts: label[0],
      title: `Key: ${label[0]}`,
    });
  };
  return h(
    "div.line",
    { role: "group", "aria-label": "Your label" },
    "In your view, this answer is",
    button("right"),
    button("wrong"),
  );
}
