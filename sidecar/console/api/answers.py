"""The endpoints for stored answers: a list, one answer with its claims, and the labels that people gave."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote

import msgspec

from sidecar.alerts import repository
from sidecar.config.outputs import PLACEHOLDER
from sidecar.console.api.overview import alert_json
from sidecar.console.api.series import focus_of
from sidecar.console.request import ApiRequest
from sidecar.console.rollup.worst import series_behind
from sidecar.core.records import Sample
from sidecar.core.results import labels_json
from sidecar.core.series import digest
from sidecar.core.time import iso_time
from sidecar.examples.picker import LABELLED, Grade
from sidecar.examples.repository import Example, Examples
from sidecar.http.access import Refused
from tcva.criteria import FAITHFULNESS
from tcva.exchange import Exchange
from tcva.judgement import Assessment, Claim, Span
from tcva.tool_calls import parse_tool_call
from tcva.verdicts import RANK

_HUMAN = {"right": 1.0, "wrong": 0.0}
_LISTED, _SOURCES_LISTED = 200, 8
_EXCERPT, _AROUND = 300, 120
_IN_EVERY_ANSWER = "system prompt"


async def answers(request: ApiRequest) -> dict[str, Any]:
    query, domain = request.query, request.required("domain")
    focus = (
        focus_of(request, await repository.read_alerts(request.store, query.tenant, domain)) if query.alert else None
    )
    series = await series_behind(request.store, query.tenant, domain, focus, request.now)
    kept = await _examples(request).worst_first(series)

    def work() -> dict[str, Any]:
        found = [each for each in kept if focus is None or each.shows(focus)]
        bad = [each for each in found if each.grade in (Grade.HALLUCINATED, Grade.FLAWED)]
        chosen = [each for each in found if query.grade in (None, each.grade)]
        if query.source:
            chosen = [each for each in chosen if query.source in _sources(each.result.sample)]
        return {
            "tenant": query.tenant,
            "domain": domain,
            "keeps_text": any(request.policies.of(*each).text_retention for each in series),
            "alert": focus and alert_json(focus),
            "grades": Counter(each.grade for each in found),
            "sources": _recurring(bad),
            "answers": _listed(chosen)[:_LISTED],
        }

    return await asyncio.to_thread(work)


async def answer(request: ApiRequest) -> dict[str, Any]:
    example = await _find(request)
    result, sample, exchange = example.result, example.result.sample, _exchange(example)
    texts = exchange.evidence or ()
    return labels_json(sample) | {
        **_headline(example),
        "exchange_id": sample.id,
        "temperature": result.temperature,
        "judge": result.judge,
        "trace_url": trace_url(request.policies.config.console.trace_url, sample),
        "question": exchange.question,
        "answer": exchange.answer,
        "history": [{"role": turn.role, "text": turn.text} for turn in exchange.history],
        "evidence": [{"name": _name(sample, place), "text": text} for place, text in enumerate(texts)],
        "criteria": {
            name: {"score": result.score(name), "reason": each.unscored} | _claims_json(each, exchange)
            for name, each in result.assessments.items()
        },
    }


async def label(request: ApiRequest) -> dict[str, Any]:
    """Labels an answer as right or wrong. With no `label`, removes the label."""
    await _examples(request).label(await _find(request), _HUMAN.get(request.query.label or ""))
    return {"label": request.query.label}


async def labels(request: ApiRequest) -> bytes:
    """Plain exchanges with a `human` column, which `tcva calibrate` reads."""
    labelled = await _examples(request).worst_first(await request.all_series(), [LABELLED])
    return msgspec.json.Encoder().encode_lines(map(_labelled_row, labelled))


def trace_url(template: str | None, sample: Sample) -> str | None:
    """None if the answer lacks something that the template needs."""
    values = labels_json(sample) | {"time_ms": round(sample.time * 1000)}
    if not template or any(values.get(name) is None for name in PLACEHOLDER.findall(template)):
        return None
    return PLACEHOLDER.sub(lambda found: quote(str(values[found[1]]), safe=""), template)


def _examples(request: ApiRequest) -> Examples:
    return Examples(request.store, request.policies, request.now)


async def _find(request: ApiRequest) -> Example:
    example = await _examples(request).find(request.series(), request.required("id"))
    if example is None:
        raise Refused(404, "that answer is no longer kept: it has expired, or newer ones took its place")
    return example


def _exchange(example: Example) -> Exchange:
    assert example.result.sample.exchange
    return example.result.sample.exchange


def _headline(example: Example) -> dict[str, Any]:
    human = example.result.sample.human
    given = next((name for name, value in _HUMAN.items() if value == human), None)
    return {"id": example.id, **example.series._asdict(), "grade": example.grade, "label": given}


def _listed(examples: Sequence[Example]) -> list[dict[str, Any]]:
    """One row stands for all copies of an exchange: the labelled copy, or else the first."""
    copies: dict[tuple[str, Exchange], list[Example]] = {}
    for example in examples:
        copies.setdefault((example.series.tenant, _exchange(example)), []).append(example)
    rows = []
    for same in copies.values():
        example = next((each for each in same if each.collection == LABELLED), same[0])
        result, sample, exchange = example.result, example.result.sample, _exchange(example)
        rows.append(
            _headline(example)
            | {
                "time": iso_time(same[0].result.sample.time),
                "copies": len(same),
                "model": sample.model,
                "prompt_version": sample.prompt_version,
                "question": _cut(exchange.question),
                "scores": {name: result.score(name) for name in result.assessments},
                "worst": _worst_claim(result.assessments, exchange, result.hallucinated),
            }
        )
    return rows


def _worst_claim(assessments: dict[str, Assessment], exchange: Exchange, hallucinated: bool) -> dict[str, Any]:
    names = [FAITHFULNESS.name] if hallucinated else list(assessments)
    claims = [(name, claim) for name in names for claim in assessments[name].claims]
    if not claims:
        return {"criterion": None, "verdict": None, "text": _cut(exchange.answer)}
    name, claim = max(claims, key=lambda pair: RANK[pair[1].verdict])
    return {"criterion": name, "verdict": claim.verdict, "text": _cut(claim.span.text(exchange))}


def _claims_json(assessment: Assessment, exchange: Exchange) -> dict[str, Any]:
    return {
        "claims": [_claim_json(claim, exchange) for claim in assessment.claims],
        "parts": [{"text": text, "claim": place} for text, place in _parts(assessment.claims, exchange.answer) if text],
    }


def _claim_json(claim: Claim, exchange: Exchange) -> dict[str, Any]:
    cited = [_evidence_json(span, exchange) for span in claim.cited if span.source is not None and exchange.evidence]
    shown = {"text": claim.span.text(exchange), "verdict": claim.verdict, "reason": claim.reason}
    return shown | {"evidence": cited[0] if cited else None, "more_evidence": cited[1:]}


def _evidence_json(span: Span, exchange: Exchange) -> dict[str, Any]:
    whole = (exchange.evidence or ())[span.source or 0]
    before, after = _cut(whole[: span.start][::-1], _AROUND)[::-1], _cut(whole[span.end :], _AROUND)
    return {"source": span.source, "before": before, "text": span.text(exchange), "after": after}


def _parts(claims: Sequence[Claim], answer: str) -> Iterator[tuple[str, int | None]]:
    """The answer cut at its claims. Offsets would not do, as JavaScript counts some characters twice."""
    done = 0
    for place, claim in sorted(enumerate(claims), key=lambda pair: pair[1].span.start):
        if claim.span.source is None and claim.span.start >= done:
            yield answer[done : claim.span.start], None
            yield answer[claim.span.start : claim.span.end], place
            done = claim.span.end
    yield answer[done:], None


def _name(sample: Sample, place: int) -> str:
    return sample.evidence_names[place] if place < len(sample.evidence_names) else ""


def _sources(sample: Sample) -> dict[str, tuple[str, str]]:
    """The kind and name of each document and tool, by an id that keeps text out of addresses."""
    found = {}
    for place, text in enumerate(sample.exchange.evidence or () if sample.exchange else ()):
        if (name := _name(sample, place)) != _IN_EVERY_ANSWER:
            kind = "tool" if parse_tool_call(text) else "document"
            found[digest(name or text[:1000])] = kind, name or _cut(text, 80)
    return found


def _recurring(bad: Sequence[Example]) -> list[dict[str, Any]]:
    counts = Counter(source for each in bad for source in _sources(each.result.sample).items())
    return [
        {"id": id, "kind": kind, "name": name, "answers": count, "share": round(count / len(bad), 4)}
        for (id, (kind, name)), count in counts.most_common(_SOURCES_LISTED)
        if count > 1
    ]


def _labelled_row(example: Example) -> dict[str, Any]:
    sample, exchange = example.result.sample, _exchange(example)
    row = labels_json(sample) | {"id": example.id, "question": exchange.question, "answer": exchange.answer}
    optional = {
        "history": [{"role": turn.role, "content": turn.text} for turn in exchange.history],
        "instructions": exchange.instructions,
        "tools_offered": exchange.tools_offered,
        "evidence_lost": exchange.evidence_lost,
    }
    return row | {"context": exchange.evidence, "human": sample.human} | {k: v for k, v in optional.items() if v}


def _cut(text: str, length: int = _EXCERPT) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"
