// What to fix: the topics that get bad answers, and the sources that those answers share.
import { get } from "../api.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { card, cutNotice, empty, meter, ranges, seriesHead, text, time } from "../parts.js";
import { link } from "../route.js";

const KINDS = { hallucinated: "flagged", refused: "refused", retrieval_empty: "found nothing" };

/** The first load does not wait for the model. Later ones do, so that the topics stay as they are. */
export const load = ({ tenant, domain, range }, previous) =>
  get("fixes", { tenant, domain, range, wait: previous && "true" });

export function render(data) {
  const { topics, failures, alone } = data;
  const head = seriesHead("fixes", data, ranges(["6h", "24h", "7d"], data.range));
  if (!failures && !data.sources.length) {
    const why = data.keeps_text ? "No answer failed in this range." : "No text is kept: its retention.text is 0.";
    return [head, h("section.card", empty(why))];
  }
  const questions = card(
    "Topics that get bad answers",
    [format.counted(failures, "failure"), " since ", time(data.since)],
    topics.length ? topics.map((each) => topic(each, data)) : empty("No topic has failed twice."),
    cutNotice(topics.length, data.all_topics, "topics"),
    alone > 0 && h("p.cut", `${format.counted(alone, "question")} failed once, and like no other.`),
    data.tenant == null && h("p.cut", "From the tenants with the most flagged answers."),
    data.pending && h("p.cut", "Grouped by shared words for a moment, while their meaning is read."),
    data.grouped_by === "words" &&
      !data.pending &&
      h("p.cut", "Grouped by shared words. Run ", h("code", "tcva download"), " to group them by meaning."),
  );
  const none = card("Recurring in bad answers", null, empty("No document or tool stands out."));
  return [head, h("div.columns", h("div.stack", questions), h("div.stack", sourcesCard(data, data.sources) || none))];
}

function topic({ example, answers, stood_for, kinds, questions, all_questions, last_at }, data) {
  const counts = Object.entries(kinds).map(([kind, count]) => `${format.count(count)} ${KINDS[kind]}`);
  const sampled = stood_for > answers && `about ${format.count(stood_for)} in all traffic`;
  const facts = [...counts, sampled, `latest: ${format.ago(last_at)}`].filter(Boolean).join(" · ");
  const question = ({ question: asked, tenant, id, answers: times }) =>
    h(
      "li",
      h("a", { href: link("answers", { tenant, domain: data.domain, id }) }, text("bdi", asked)),
      times > 1 && h("small", ` ${times} times`),
    );
  return h(
    "details.topic",
    h("summary", text("b", example), h("strong", format.count(answers)), h("small", facts)),
    h("ul", questions.map(question)),
    cutNotice(questions.length, all_questions, "different questions"),
  );
}

/** Documents and tools that are in more bad answers than their use explains. */
export function sourcesCard({ tenant, domain }, sources, alert) {
  const row = ({ id, kind, name, answers, share, use }) =>
    h(
      "a.source",
      { href: link("answers", { tenant, domain, alert, source: id }) },
      h("span", h("bdi", name), " ", h("small", kind)),
      h("span.muted", format.count(answers)),
      meter(share),
      h("small", `in ${format.percent(share)} of bad answers, and ${format.percent(use)} of all`),
    );
  return sources.length > 0 && card("Recurring in bad answers", "beyond their use", sources.map(row));
}
