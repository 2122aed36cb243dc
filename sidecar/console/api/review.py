"""The endpoints of the review queue. Nothing that they give reveals the judge's verdict on the answer to label."""

from typing import Any

from sidecar.console.api.answer import exchange_json
from sidecar.console.request import ApiRequest
from sidecar.core.time import iso_time
from sidecar.examples.picker import grade_of
from sidecar.examples.repository import Example, Examples
from sidecar.examples.review.draw import FEWEST_LABELS, ReviewDraw
from sidecar.examples.review.repository import Reviews, read_findings
from sidecar.http.access import Refused
from tcva.estimates import estimate


async def review(request: ApiRequest) -> dict[str, Any]:
    reviews = await _reviews(request)
    return await _state(request, reviews, await reviews.current())


async def draw(request: ApiRequest) -> dict[str, Any]:
    reviews = await _reviews(request)
    return await _state(request, reviews, await reviews.draw() or await reviews.current())


async def label(request: ApiRequest) -> dict[str, Any]:
    reviews, id, given = await _reviews(request), request.required("id"), request.query.label
    if given is None:
        raise Refused(400, "the parameter `label` is needed: right, wrong or unsure")
    current = await reviews.current()
    drawn = next((each for each in (current.answers if current else ()) if each.id == id), None)
    if not (current and drawn and (result := await reviews.result(drawn))):
        raise Refused(404, "that answer is not in the current draw, or has expired")
    examples = Examples(request.store, request.policies, request.now)
    if given != "unsure" or drawn.content in await reviews.reviews(current):
        example = Example(reviews.series, id, result, grade_of(result), "")
        await examples.label(example, None if given == "unsure" else given)
    await reviews.label(current, drawn, given)
    return {"label": given}


async def _reviews(request: ApiRequest) -> Reviews:
    return Reviews(request.store, request.policies, await request.known_series(), request.now)


async def _state(request: ApiRequest, reviews: Reviews, current: ReviewDraw | None) -> dict[str, Any]:
    series = reviews.series
    state = series._asdict() | {
        "keeps_text": bool(reviews.policy.text_retention and request.policies.config.console.review_answers),
        "findings": (await read_findings(request.store, [series], request.now)).get(series),
    }
    if current is None:
        return state | {"draw": None, "answer": None, "previous": None}
    given = await reviews.reviews(current)
    counted = [given[each.content] for kind in (True, False) for each in current.counted(given, kind)]
    # Of equal exchanges, only the first is shown.
    distinct = list({each.content: each for each in reversed(current.answers)}.values())
    distinct.sort(key={each: place for place, each in enumerate(current.answers)}.__getitem__)
    wanted = (place for place, each in enumerate(distinct) if each.id == request.query.id or each.content not in given)
    place = next(wanted, len(distinct))
    drawn = distinct[place] if place < len(distinct) else None
    result = await reviews.result(drawn) if drawn else None
    return state | {
        "findings": current.findings(given) or state["findings"],
        "draw": {
            "since": iso_time(current.since),
            "until": iso_time(current.until),
            "flagged": estimate(current.flagged).to_json(),
            "answers": len(current.answers),
            "labelled": len(counted) - counted.count("unsure"),
            "unsure": counted.count("unsure"),
            "left": sum(each.content not in given for each in distinct),
            "fewest": FEWEST_LABELS,
        },
        "answer": {"id": drawn.id, "label": given.get(drawn.content)} | exchange_json(result.sample)
        if drawn and result
        else None,
        "previous": distinct[place - 1].id if place else None,
    }
