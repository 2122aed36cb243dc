"""The endpoints for stored answers: the list, and the export of those that people labelled."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec

from sidecar.alerts import repository
from sidecar.console.api.answer import examples_of, headline, with_labels
from sidecar.console.api.overview import alert_json
from sidecar.console.api.series import focus_of
from sidecar.console.causes.sources import sources_in_excess
from sidecar.console.request import ApiRequest
from sidecar.console.rollup.worst import series_behind
from sidecar.core.results import labels_json
from sidecar.core.time import iso_time
from sidecar.examples.excerpts import excerpt
from sidecar.examples.failures import Failures, sources_of
from sidecar.examples.picker import HELD, LABELLED, Grade
from sidecar.examples.repository import Example, newest_read
from sidecar.http.access import Refused
from tcva.criteria import FAITHFULNESS
from tcva.exchange import Exchange
from tcva.judgement import Assessment
from tcva.verdicts import RANK

_LISTED = 200


async def answers(request: ApiRequest) -> dict[str, Any]:
    return (await _answers(request))[0]


async def hold(request: ApiRequest) -> dict[str, Any]:
    """The same list. Its answers stay for some hours, so that new traffic cannot push them out while they are read."""
    page, listed = await _answers(request)
    await examples_of(request).copy_to(listed, HELD)
    return page


async def _answers(request: ApiRequest) -> tuple[dict[str, Any], list[Example]]:
    query, domain = request.query, request.required("domain")
    focus = (
        focus_of(request, await repository.read_alerts(request.store, query.tenant, domain)) if query.alert else None
    )
    series = await series_behind(request.store, query.tenant, domain, focus, request.now)
    kept = await examples_of(request).worst_first(series)
    everyone = await request.all_series()
    if not (kept or everyone):
        raise Refused(404, f"nothing is recorded for that {'tenant and ' if query.tenant else ''}domain")
    newest = newest_read(len(series))
    uses = await Failures(request.store, request.policies, request.now).uses(series)

    def work() -> tuple[dict[str, Any], list[Example]]:
        found = [each for each in kept if focus is None or each.shows(focus)]
        bad = [each for each in found if each.grade in (Grade.HALLUCINATED, Grade.FLAWED)]
        chosen = [each for each in found if query.grade in (None, each.grade)]
        if query.source:
            chosen = [each for each in chosen if query.source in sources_of(each.result.sample)]
        groups = _grouped(chosen)
        page = {
            "tenant": query.tenant,
            "domain": domain,
            "keeps_text": any(request.policies.of(*each).text_retention for each in series),
            "alert": focus and alert_json(focus),
            "grades": Counter(each.grade for each in found),
            "sources": sources_in_excess(bad, uses),
            "answers": list(map(answer_row, groups[:_LISTED])),
            "all_rows": len(groups),
            "tenants": len(series),
            "all_tenants": max(len(everyone), len(series)),
            "only_newest": newest if newest < request.policies.config.limits.answers_per_series else None,
        }
        return page, [same[0] for same in groups[:_LISTED]]

    page, listed = await asyncio.to_thread(work)
    return page | {"answers": await with_labels(request, page["answers"])}, listed


async def labels(request: ApiRequest) -> bytes:
    """Plain exchanges with a `human` column, which `tcva calibrate` reads."""
    labelled = await examples_of(request).worst_first(await request.all_series(), [LABELLED])
    return msgspec.json.Encoder().encode_lines(map(_labelled_row, labelled))


def _grouped(examples: Sequence[Example]) -> list[list[Example]]:
    """The copies of each exchange. The first stands for them all: the labelled copy, if there is one."""
    copies: dict[tuple[str, Exchange], list[Example]] = {}
    for example in examples:
        copies.setdefault((example.series.tenant, example.exchange), []).append(example)
    return [sorted(same, key=lambda each: each.collection != LABELLED) for same in copies.values()]


def answer_row(same: Sequence[Example]) -> dict[str, Any]:
    result, exchange = same[0].result, same[0].exchange
    return headline(same[0]) | {
        "time": iso_time(max(each.result.sample.time for each in same)),
        "copies": len(same),
        "model": result.sample.model,
        "prompt_version": result.sample.prompt_version,
        "question": excerpt(exchange.question),
        "scores": {name: result.score(name) for name in result.assessments},
        "worst": _worst_claim(result.assessments, exchange, result.hallucinated),
    }


def _worst_claim(assessments: dict[str, Assessment], exchange: Exchange, hallucinated: bool) -> dict[str, Any]:
    names = [FAITHFULNESS.name] if hallucinated else list(assessments)
    claims = [(name, claim) for name in names for claim in assessments[name].claims]
    if not claims:
        return {"criterion": None, "verdict": None, "text": excerpt(exchange.answer)}
    name, claim = max(claims, key=lambda pair: RANK[pair[1].verdict])
    return {"criterion": name, "verdict": claim.verdict, "text": excerpt(claim.span.text(exchange))}


def _labelled_row(example: Example) -> dict[str, Any]:
    sample, exchange = example.result.sample, example.exchange
    row = labels_json(sample) | {"id": example.id, "question": exchange.question, "answer": exchange.answer}
    optional = {
        "history": [{"role": turn.role, "content": turn.text} for turn in exchange.history],
        "instructions": exchange.instructions,
        "tools_offered": exchange.tools_offered,
        "evidence_lost": exchange.evidence_lost,
    }
    return row | {"context": exchange.evidence, "human": sample.human} | {k: v for k, v in optional.items() if v}
