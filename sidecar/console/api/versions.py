"""The versions that run side by side, and whether one is worse than another."""

import asyncio
from collections import defaultdict
from typing import Any

from sidecar.alerts import repository
from sidecar.comparison import pairs
from sidecar.comparison.pairs import Pair, SeriesPairs
from sidecar.comparison.stored import Question, compare_stored, parse_since
from sidecar.comparison.verdict import MARGIN, compare
from sidecar.console.api.overview import alert_json
from sidecar.console.request import ApiRequest
from sidecar.core.errors import UserError
from sidecar.core.series import Series
from sidecar.core.time import iso_time
from sidecar.http.access import Refused

_MOST_SHOWN = 30


async def compare_versions(request: ApiRequest) -> dict[str, Any]:
    query = request.query
    try:
        since = parse_since(query.since, request.now)
    except UserError as error:
        raise Refused(400, str(error)) from None
    question = Question(request.required("baseline"), request.required("candidate"), _margin(query.margin), since)
    if question.baseline == question.candidate:
        raise Refused(400, "`baseline` and `candidate` are the same")
    found = await compare_stored(request.store, request.policies, await request.all_series(), question, request.now)
    return {"baseline": question.baseline, "candidate": question.candidate} | found.to_json()


async def versions(request: ApiRequest) -> dict[str, Any]:
    """Each domain's pairs, the latest first, and the alerts that fire for any of them."""
    domains: defaultdict[str, list[tuple[Series, SeriesPairs]]] = defaultdict(list)
    for series, stored in (await pairs.read_pairs(request.store)).items():
        if request.covers(*series):
            domains[series.domain].append((series, stored))
    firing = await repository.read_firing(request.store)

    def work() -> dict[str, Any]:
        found = [
            (domain, len(members), Pair.joined(list(members.values())))
            for domain, stored in domains.items()
            for members in pairs.by_versions(stored).values()
        ]
        found.sort(key=lambda each: -min(each[2].baseline.last, each[2].candidate.last))
        return {
            "pairs": [_pair_json(*each) for each in found[:_MOST_SHOWN]],
            "total": len(found),
            "alerts": [alert_json(each) for each in firing if each.versions and request.covers(*each.watch.scope)],
        }

    return await asyncio.to_thread(work)


def _pair_json(domain: str, tenants: int, pair: Pair) -> dict[str, Any]:
    """The newer version is the candidate. Of two that began together, it is the one that is worse, if either is."""
    if pair.candidate_is_older or (not pair.swapped().candidate_is_older and _is_worse(pair.swapped())):
        pair = pair.swapped()
    return {
        "domain": domain,
        "tenants": tenants,
        "baseline": pair.baseline.version.name,
        "candidate": pair.candidate.version.name,
        "since": iso_time(max(pair.baseline.first, pair.candidate.first)),
        "until": iso_time(min(pair.baseline.last, pair.candidate.last)),
    } | compare(pair.sides).to_json()


def _is_worse(pair: Pair) -> bool:
    return compare(pair.sides).verdict == "worse"


def _margin(text: str | None) -> float:
    try:
        margin = MARGIN if text is None else float(text)
    except ValueError:
        margin = -1
    if not 0 <= margin <= 1:
        raise Refused(400, "`margin` must be a number from 0 to 1, like 0.03")
    return margin
