// The review queue: random answers that a person labels without the judge's verdict, and the true rate that follows.
import { action } from "../actions.js";
import { get, post } from "../api.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { card, empty, figure, seriesHead, share } from "../parts.js";
import { linkWith, remember } from "../route.js";
import { conversation, evidenceTexts } from "./conversation.js";

export async function load({ tenant, domain, id }, previous) {
  // The answer on the screen stays, even if someone else labels it meanwhile.
  const state = await get("review", { tenant, domain, id: id ?? previous?.open });
  // A draw that nobody has begun may as well run up to now. Once it is on the screen, it holds still.
  const isUnused = !state.draw || (!previous?.draw && !state.draw.labelled && !state.draw.unsure);
  const shown = isUnused && state.keeps_text ? await post("review", { tenant, domain }) : state;
  return { ...shown, open: shown.answer?.id };
}

export function render(state, params, reload) {
  const { tenant, domain, draw, answer } = state;
  const drawAgain = action("Draw again, up to now", async () => {
    await post("review", { tenant, domain });
    await goOn(state, reload);
  });
  return [
    seriesHead("review", state),
    h(
      "div.columns",
      answer ? blindCard(state, reload) : h("section.card", empty(whyNone(state)), back(state)),
      h("div.stack", findings(state), draw && progress(draw, drawAgain)),
    ),
  ];
}

/** Shows the first answer that has no label. */
async function goOn(state, reload) {
  state.open = null;
  remember({ id: null });
  await reload();
  scrollTo(0, 0);
}

function whyNone({ keeps_text, draw }) {
  if (!keeps_text) return "No answers are kept for review here: retention.text or console.review_answers is 0.";
  if (!draw) return "No recent answer has a faithfulness score yet. Answers appear here once they are judged.";
  return draw.left ? "The next answer of this draw has expired. Draw again." : "You have labelled this whole draw.";
}

function back({ previous }) {
  return previous && h("a.button", { href: linkWith({ id: previous }), "aria-keyshortcuts": "k" }, "Back");
}

function blindCard(state, reload) {
  const { tenant, domain, answer } = state;
  const button = (label, caption, key) => {
    const give = async () => {
      await post("review/label", { tenant, domain, id: answer.id, label });
      await goOn(state, reload);
    };
    return Object.assign(action(caption, give, `.${label}`, key), { ariaPressed: String(label === answer.label) });
  };
  const buttons = [button("right", "Right", "r"), button("wrong", "Wrong", "w"), button("unsure", "Can't tell", "s")];
  return h(
    "article.card.answer.blind",
    h("header", h("h2", "Does the evidence back every fact in this answer?"), h("small", "The verdict is hidden")),
    conversation(answer),
    h("h2.given", "What the model was given"),
    answer.evidence.length ? evidenceTexts(answer.evidence) : h("p.muted", "Nothing: no document and no tool result."),
    h("footer.controls", h("div.line", { role: "group", "aria-label": "Your label" }, buttons), back(state)),
  );
}

/** The corrected rate beside the judge's, both for the same period. */
export function rates(found) {
  const rate = (label, estimate, noun) =>
    figure(
      label,
      format.percent(estimate.value),
      `${format.interval(estimate, format.percent)}, from ${format.counted(estimate.answers, noun)}`,
    );
  return h(
    "dl.figures",
    rate("Hallucinated", found.true_rate, "labelled answer"),
    rate("The judge flagged", found.flagged, "answer"),
  );
}

export const period = ({ since, until }) => format.period(since, until);

function findings({ findings: found, draw }) {
  if (!found) {
    const flagged = draw && h("p", "The judge flagged ", share(draw.flagged));
    return card("True rate", null, flagged, h("p.cut", `The true rate shows after ${draw?.fewest ?? "some"} labels.`));
  }
  const row = (label, estimate) => h("div", h("dt", label), h("dd", share(estimate, "labelled answer")));
  const halving =
    found.to_halve == null
      ? "More labels alone cannot halve the interval: the judge has seen too few answers."
      : `About ${format.count(found.to_halve)} more labels would halve the interval.`;
  const isShort = draw && found.to_halve > draw.answers - draw.labelled - draw.unsure;
  return card(
    "True rate",
    period(found),
    rates(found),
    h(
      "dl.facts",
      row("The judge is right", found.judge_accuracy),
      row("Wrong, of those it flags", found.wrong_if_flagged),
      row("Wrong, of those it passes", found.wrong_if_passed),
    ),
    h("p.cut", halving, isShort && " This draw has fewer left."),
  );
}

function progress(draw, drawAgain) {
  const unsure = draw.unsure > 0 && ` ${format.count(draw.unsure)} that you could not tell are left out.`;
  return card(
    "This draw",
    period(draw),
    h("p", `${format.count(draw.labelled)} of ${format.counted(draw.answers, "answer")} labelled.`, unsure),
    h("p.cut", "They are drawn at random, so you can stop at any time. One label counts for all equal answers."),
    h("p.cut", drawAgain),
  );
}
