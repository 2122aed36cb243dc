"""The endpoints for one stored answer: its claims, and the label that a person gives it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from sidecar.config.outputs import PLACEHOLDER
from sidecar.console.request import ApiRequest
from sidecar.core.errors import StoreUnavailable
from sidecar.core.records import Sample
from sidecar.core.results import labels_json
from sidecar.examples.excerpts import evidence_name, excerpt
from sidecar.examples.overrides import content_key, read_labels
from sidecar.examples.picker import HELD
from sidecar.examples.recent import Recent, RecentExchange, last_answer
from sidecar.examples.repository import Example, Examples
from sidecar.http.access import Refused
from sidecar.traces.labels import label as as_label
from tcva.exchange import Exchange
from tcva.judgement import Assessment, Claim, Span

_AROUND = 120


async def answer(request: ApiRequest) -> dict[str, Any]:
    example = await _find(request)
    if example.collection != HELD:
        # It must stay long enough to be read and labelled, whatever comes after it.
        with suppress(StoreUnavailable):
            await examples_of(request).copy_to([example], HELD)
    result, sample, exchange = example.result, example.result.sample, example.exchange
    (head,) = await with_labels(request, [headline(example)])
    return labels_json(sample) | {
        **head,
        **exchange_json(sample),
        "exchange_id": sample.id,
        "reason": result.reason,
        "temperature": result.temperature,
        "judge": result.judge,
        "trace_url": trace_url(request.policies.config.console.trace_url, sample),
        "criteria": {
            name: {"score": result.score(name), "reason": each.unscored} | _claims_json(each, exchange)
            for name, each in result.assessments.items()
        },
    }


async def label(request: ApiRequest) -> dict[str, Any]:
    """Labels an answer as right or wrong. With no `label`, removes the label."""
    if (given := request.query.label) == "unsure":
        raise Refused(400, "`label` must be right or wrong, or left out to remove the label")
    await examples_of(request).label(await _find(request), given)
    return {"label": given}


def examples_of(request: ApiRequest) -> Examples:
    return Examples(request.store, request.policies, request.now)


def headline(example: Example) -> dict[str, Any]:
    names = {"id": example.id, **example.series._asdict(), "content": content_key(example.result.sample)}
    return names | {"grade": example.grade if example.result.assessments else None, "label": example.label}


async def with_labels(request: ApiRequest, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A label of any equal exchange counts as each headline's own."""
    labels = await read_labels(request.store, [row["content"] for row in rows], request.now)
    return [row | {"label": label or row["label"]} for row, label in zip(rows, labels, strict=True)]


def exchange_json(sample: Sample) -> dict[str, Any]:
    """The conversation's text, with nothing from the judge."""
    exchange = sample.exchange
    assert exchange
    texts = enumerate(exchange.evidence or ())
    return {
        "question": exchange.question,
        "answer": exchange.answer,
        "history": [{"role": turn.role, "text": turn.text} for turn in exchange.history],
        "evidence": [{"name": evidence_name(sample, place), "text": text} for place, text in texts],
    }


def trace_url(template: str | None, sample: Sample) -> str | None:
    """None if the answer lacks something that the template needs."""
    values = labels_json(sample) | {"time_ms": round(sample.time * 1000)}
    if not template or any(values.get(name) is None for name in PLACEHOLDER.findall(template)):
        return None
    return PLACEHOLDER.sub(lambda found: quote(str(values[found[1]]), safe=""), template)


async def find_recent(request: ApiRequest) -> list[RecentExchange]:
    """The exchanges that have the request's id as their trace id, own id or conversation, oldest first."""
    wanted = request.query.tenant, as_label(request.required("id")) or ""
    (found,) = await Recent(request.store, request.policies, request.now).find([wanted])
    if not (found := [each for each in found if request.query.domain in (None, each.domain, each.entry.domain)]):
        causes = "it may never have arrived, be waiting for the judge, have been left out by sample_rate"
        raise Refused(404, f"nothing has that id: {causes}, or be no longer kept")
    return found


async def _find(request: ApiRequest) -> Example:
    """By the id that the console gives it, or else the last answer with one of the application's ids."""
    examples, query = examples_of(request), request.query
    if query.tenant and query.domain and (example := await examples.find(request.series(), request.required("id"))):
        return example
    found = await find_recent(request)
    if len({each.tenant for each in found}) > 1:
        raise Refused(400, "several tenants have that id; add `tenant`")
    last = last_answer(found)
    if (example := await examples.find(last.entry.series, last.answer_id)) is None:
        raise Refused(404, "the text of that exchange is not kept; /api/lookup has its outcome and tallies")
    return example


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
    before, after = excerpt(whole[: span.start][::-1], _AROUND)[::-1], excerpt(whole[span.end :], _AROUND)
    place = {"source": span.source, "start": span.start, "end": span.end}
    return place | {"before": before, "text": span.text(exchange), "after": after}


def _parts(claims: Sequence[Claim], answer: str) -> Iterator[tuple[str, int | None]]:
    """The answer cut at its claims. Offsets would not do, as JavaScript counts some characters twice."""
    done = 0
    for place, claim in sorted(enumerate(claims), key=lambda pair: pair[1].span.start):
        if claim.span.source is None and claim.span.start >= done:
            yield answer[done : claim.span.start], None
            yield answer[claim.span.start : claim.span.end], place
            done = claim.span.end
    yield answer[done:], None
