"""What to fix: the topics of the questions that got bad answers, and the sources that those answers share."""

import asyncio
from collections import Counter
from typing import Any, NamedTuple

from sidecar.console.causes.sources import sources_in_excess
from sidecar.console.causes.topics import topics_of
from sidecar.console.request import ApiRequest
from sidecar.console.rollup.worst import series_behind
from sidecar.core.series import Series
from sidecar.core.time import iso_time
from sidecar.examples.failures import Failure, Failures
from sidecar.examples.picker import Grade
from sidecar.examples.repository import Examples

_MOST_QUESTIONS, _TOPICS_LISTED, _QUESTIONS_LISTED = 600, 30, 10


class _Asked(NamedTuple):
    series: Series
    id: str
    failure: Failure


async def fixes(request: ApiRequest) -> dict[str, Any]:
    tenant, domain, name = request.query.tenant, request.required("domain"), request.range("7d")
    series = await series_behind(request.store, tenant, domain, None, request.now)
    repository, since = Failures(request.store, request.policies, request.now), request.since(name)
    limit = min(repository.capacity, _MOST_QUESTIONS // max(len(series), 1))
    latest = {each: await repository.latest(each, limit) for each in series}
    # Where a series has more failures than are kept, all are counted from the same moment, so that they compare.
    since = max([since, *(min(each.time for each in own.values()) for own in latest.values() if len(own) == limit)])
    asked = [_Asked(each, *item) for each, own in latest.items() for item in own.items() if item[1].time >= since]
    flagged = await Examples(request.store, request.policies, request.now).worst_first(series, [Grade.HALLUCINATED])
    uses = await repository.uses(series)

    def work() -> dict[str, Any]:
        by_question: dict[str, list[_Asked]] = {}
        for each in asked:
            by_question.setdefault(each.failure.question, []).append(each)
        copies, topics = list(by_question.values()), topics_of(list(by_question), request.query.wait == "true")
        found = [_topic([copies[place] for place in group]) for group in topics.groups]
        recurring = sorted((each for each in found if each["answers"] > 1), key=lambda each: -each["stood_for"])
        return {
            "tenant": tenant,
            "domain": domain,
            "range": name,
            "since": iso_time(int(since)),
            "keeps_text": any(request.policies.of(*each).text_retention for each in series),
            "grouped_by": "meaning" if topics.has_model else "words",
            "pending": topics.pending,
            "failures": len(asked),
            "topics": recurring[:_TOPICS_LISTED],
            "all_topics": len(recurring),
            "alone": len(found) - len(recurring),
            "sources": sources_in_excess([each for each in flagged if each.result.sample.time >= since], uses),
        }

    return await asyncio.to_thread(work)


def _topic(questions: list[list[_Asked]]) -> dict[str, Any]:
    """Each distinct question comes with all the times that it was asked, the most typical question first."""
    asked = [each for copies in questions for each in copies]
    return {
        "example": asked[0].failure.question,
        "answers": len(asked),
        "stood_for": max(round(sum(each.failure.weight for each in asked)), len(asked)),
        "kinds": Counter(each.failure.kind for each in asked),
        "tenants": len({each.series.tenant for each in asked}),
        "last_at": iso_time(int(max(each.failure.time for each in asked))),
        "all_questions": len(questions),
        "questions": [
            {
                "question": failure.question,
                "kind": failure.kind,
                "answers": 1 + len(more),
                "tenant": at.tenant,
                "id": id,
            }
            for (at, id, failure), *more in questions[:_QUESTIONS_LISTED]
        ],
    }
