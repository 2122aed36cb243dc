"""The endpoints for stored answers: the list, and the export of those that people labelled."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec

from sidecar.alerts import repository
from sidecar.console.api.answer import evidence_name, examples_of, excerpt, headline
from sidecar.console.api.overview import alert_json
from sidecar.console.api.series import focus_of
from sidecar.console.request import ApiRequest
from sidecar.console.rollup.worst import series_behind
from sidecar.core.records import Sample
from sidecar.core.results import labels_json
from sidecar.core.series import digest
from sidecar.core.time import iso_time
from sidecar.examples.picker import HELD, LABELLED, Grade
from sidecar.examples.repository import Example, newest_read
from sidecar.http.access import Refused
from tcva.criteria import FAITHFULNESS
from tcva.exchange import Exchange
from tcva.judgement import Assessment
from tcva.tool_calls import parse_tool_call
from tcva.verdicts import RANK

_LISTED, _SOURCES_LISTED = 200, 8
_IN_EVERY_ANSWER = "system prompt"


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

    def work() -> tuple[dict[str, Any], list[Example]]:
        found = [each for each in kept if focus is None or each.shows(focus)]
        bad = [each for each in found if each.grade in (Grade.HALLUCINATED, Grade.FLAWED)]
        chosen = [each for each in found if query.grade in (None, each.grade)]
        if query.source:
            chosen = [each for each in chosen if query.source in _sources(each.result.sample)]
        groups = _grouped(chosen)
        page = {
            "tenant": query.tenant,
            "domain": domain,
            "keeps_text": any(request.policies.of(*each).text_retention for each in series),
            "alert": focus and alert_json(focus),
            "grades": Counter(each.grade for each in found),
            "sources": _recurring(bad),
            "answers": list(map(_row, groups[:_LISTED])),
            "all_rows": len(groups),
            "tenants": len(series),
            "all_tenants": max(len(everyone), len(series)),
            "only_newest": newest if newest < request.policies.config.limits.answers_per_series else None,
        }
        return page, [same[0] for same in groups[:_LISTED]]

    return await asyncio.to_thread(work)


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


def _row(same: Sequence[Example]) -> dict[str, Any]:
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


def _sources(sample: Sample) -> dict[str, tuple[str, str]]:
    """The kind and name of each document and tool, by an id that keeps text out of addresses."""
    found = {}
    for place, text in enumerate(sample.exchange.evidence or () if sample.exchange else ()):
        if (name := evidence_name(sample, place)) != _IN_EVERY_ANSWER:
            kind = "tool" if parse_tool_call(text) else "document"
            found[digest(name or text[:1000])] = kind, name or excerpt(text, 80)
    return found


def _recurring(bad: Sequence[Example]) -> list[dict[str, Any]]:
    counts = Counter(source for each in bad for source in _sources(each.result.sample).items())
    return [
        {"id": id, "kind": kind, "name": name, "answers": count, "share": round(count / len(bad), 4)}
        for (id, (kind, name)), count in counts.most_common(_SOURCES_LISTED)
        if count > 1
    ]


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
