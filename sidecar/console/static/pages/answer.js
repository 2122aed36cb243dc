// One answer: each claim beside its evidence and the judge's reason.
import { action } from "../actions.js";
import { post } from "../api.js";
import { h, replace } from "../dom.js";
import * as format from "../format.js";
import { choices, empty, text, time, variantName, verdict } from "../parts.js";
import { current, link, remember } from "../route.js";
import { conversation, evidenceTexts, sourceName } from "./conversation.js";

export function answerCard(answer, { criterion: wanted, steps, reload }) {
  const names = Object.keys(answer.criteria);
  const name = names.includes(wanted)
    ? wanted
    : (names.find((each) => answer.criteria[each].claims.length) ?? names[0]);
  const { claims = [], parts = [], reason = answer.reason } = answer.criteria[name] ?? {};
  const [given, cite] = evidence(answer.evidence);
  const scores = names.map((each) => [
    each,
    [format.words(each), h("small", format.score(answer.criteria[each].score))],
  ]);
  return h(
    "article.card.answer",
    h(
      "header",
      h("div.muted", time(answer.time), variantName(answer) && ` · ${variantName(answer)}`),
      traceLink(answer),
    ),
    conversation(answer, claimMarks(parts, claims)),
    name &&
      h(
        "div.toolbar",
        choices("criterion", scores, name),
        h("small", `at temperature ${answer.temperature}, judged by ${answer.judge}`),
      ),
    claims.length
      ? h(
          "ol.claims",
          worstFirst(claims).map((claim) => claimRow(claim, name, answer.evidence, cite)),
        )
      : empty(`Not scored: ${reason?.replaceAll("_", " ")}.`),
    given,
    h("small.ids", ids(answer)),
    h("footer.controls", labelling(answer, reload), h("div.line", steps)),
  );
}

function claimMarks(parts, claims) {
  let end = 0;
  return parts.flatMap(({ text: content, claim }) => {
    const [start, name] = [end, claims[claim]?.verdict];
    end += content.length;
    return name ? [{ start, end, wrap: (piece) => h(`mark.${name}`, { title: name }, piece) }] : [];
  });
}

function worstFirst(claims) {
  const rank = (claim) => ["none", "minor", "partial", "mostly", "fully"].indexOf(claim.verdict);
  return claims.toSorted((one, other) => rank(one) - rank(other));
}

function claimRow(claim, criterion, sources, cite) {
  const isBacked = claim.verdict === "fully" || claim.verdict === "mostly";
  const beside = claim.evidence
    ? [claim.evidence, ...claim.more_evidence].flatMap((found) => [
        h(
          "small",
          isBacked ? "Evidence in " : "Closest evidence in ",
          h(
            "button.link",
            { onclick: () => cite(found), title: "Show this place" },
            h("bdi", sourceName(sources, found.source)),
          ),
        ),
        text("blockquote.text", found.before, h("b", found.text), found.after),
      ])
    : criterion === "faithfulness" && !isBacked && h("p.muted", "Nothing in the evidence backs this.");
  return h(
    `li.claim.${claim.verdict}`,
    h(
      "div",
      verdict(claim.verdict, criterion),
      text("p.text", claim.text),
      claim.reason && text("p.text.reason", claim.reason),
    ),
    beside && h("div", beside),
  );
}

/** The whole evidence, and a function that shows a place in it. The address holds that place. */
function evidence(sources) {
  const texts = h("div");
  const summary = h("summary", `All that the model was given: ${format.counted(sources.length, "text")}`);
  const details = h("details.evidence", summary, texts);
  const draw = () => {
    const [source, start, end] = current().params.cited?.split("-").map(Number) ?? [];
    replace(texts, evidenceTexts(sources, { source, start, end }));
  };
  const cite = ({ source, start, end }) => {
    remember({ cited: [source, start, end].join("-") });
    draw();
    details.open = true;
    texts.querySelector("mark")?.scrollIntoView({ block: "center" });
  };
  draw();
  return [sources.length > 0 && details, cite];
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
  return known.map(([name, value]) =>
    h("span", `${name} `, h("a", { href: link("find", { id: value }) }, h("code", value))),
  );
}

/** A key sets its label and never takes it back, so pressing it twice loses nothing. */
function labelling({ tenant, domain, id, label: given }, reload) {
  const give = (label) => async () => {
    await post("label", { tenant, domain, id, label });
    await reload();
  };
  const button = (label) =>
    Object.assign(action(format.capital(label), give(label), `.${label}`, label[0]), {
      ariaPressed: String(label === given),
    });
  return h(
    "div.line",
    { role: "group", "aria-label": "Your label" },
    h("span.wide", "This answer is"),
    button("right"),
    button("wrong"),
    given && action("Undo", give(null), "", "u"),
  );
}
