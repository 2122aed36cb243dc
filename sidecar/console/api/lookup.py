"""Finds exchanges by a trace id, their own id or their conversation."""

from collections import defaultdict
from typing import Any

from sidecar.console.api.answer import examples_of, find_recent
from sidecar.console.reasons import EXPLANATIONS
from sidecar.console.request import ApiRequest
from sidecar.core.series import Series
from sidecar.core.time import iso_time
from sidecar.examples.excerpts import excerpt
from sidecar.examples.recent import ID_KINDS, MOST_FOUND, RecentExchange
from sidecar.examples.repository import Example
from tcva.criteria import FAITHFULNESS
from tcva.scoring import score_tally


async def lookup(request: ApiRequest) -> dict[str, Any]:
    """Oldest first, so a conversation's turns are in order."""
    found = await find_recent(request)
    shown, ids = found[-MOST_FOUND:], defaultdict[Series, list[str]](list)
    for each in shown:
        ids[each.entry.series].append(each.answer_id)
    kept: dict[str, Example] = {}
    for series, own in ids.items():
        kept |= await examples_of(request).find_all(series, own)
    return {
        "exchanges": [_row(request, each, kept.get(each.answer_id)) for each in shown],
        "more": len(found) > len(shown),
    }


def _row(request: ApiRequest, exchange: RecentExchange, kept: Example | None) -> dict[str, Any]:
    entry, policy = exchange.entry, request.policies.of(exchange.tenant, exchange.domain)
    faithfulness = entry.tallies.get(FAITHFULNESS.name)
    criteria: dict[str, Any] = {
        name: {"score": score_tally(tally, policy.temperature), "tally": tally.nonzero()}
        for name, tally in entry.tallies.items()
    }
    return {
        "time": iso_time(entry.time),
        "tenant": exchange.tenant,
        "domain": exchange.domain,
        **{name: getattr(exchange, name) for name in (*ID_KINDS, "span_id")},
        "model": entry.model or None,
        "prompt_version": entry.prompt_version or None,
        "outcome": entry.outcome,
        "reason": entry.reason or None,
        "explanation": EXPLANATIONS.get(entry.reason),
        "temperature": policy.temperature,
        "hallucinated": faithfulness and faithfulness.hallucinated(policy.hallucination),
        "criteria": criteria | {name: {"score": None, "reason": why} for name, why in entry.unscored.items()},
        "feedback": exchange.thumb,
        "question": kept and excerpt(kept.exchange.question),
        "answer": kept and excerpt(kept.exchange.answer),
        "kept": kept and {"id": kept.id, **kept.series._asdict()},
    }
