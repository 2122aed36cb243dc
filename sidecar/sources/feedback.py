"""`POST /v1/feedback`: end users' thumbs, as one JSON object, a list, or JSON Lines."""

import time
from collections import Counter
from typing import Any

import msgspec
from aiohttp import web

from sidecar.core.thumbs import parse_thumb
from sidecar.http.access import Caller, Refused
from sidecar.http.app import CALLER
from sidecar.http.bodies import read_body
from sidecar.pipeline.feedback import Fate, Feedback, Vote, vote_of
from sidecar.traces.labels import label
from sidecar.traces.plain.columns import find_columns

_MOST_VOTES, _ERRORS_SHOWN = 1000, 20


def feedback_routes(feedback: Feedback) -> list[web.RouteDef]:
    async def receive(request: web.Request) -> web.Response:
        votes, errors, now = {}, {}, time.time()
        for place, row in enumerate(_rows(await read_body(request))):
            try:
                votes[place] = _vote(row, request[CALLER], now)
            except ValueError as error:
                errors[place] = str(error)
        fates = dict(zip(votes, await feedback.receive(list(votes.values())), strict=True))
        ambiguous = [place for place, fate in fates.items() if fate == Fate.AMBIGUOUS]
        errors |= dict.fromkeys(ambiguous, "several tenants have that id; add `tenant`")
        details = [f"item {place + 1}: {errors[place]}" for place in sorted(errors)[:_ERRORS_SHOWN]]
        if len(ambiguous) == len(votes) and errors:
            raise Refused(400, details[0])
        counts = Counter(fates.values())
        reply = {"matched": counts[Fate.MATCHED], "waiting": counts[Fate.WAITING], "rejected": len(errors)}
        return web.json_response(reply | {"errors": details})

    return [web.post("/v1/feedback", receive)]


def _rows(body: bytes) -> list[Any]:
    try:
        values = msgspec.json.Decoder().decode_lines(body)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        values = []
    if not values:
        raise Refused(400, 'the body must be JSON, such as {"trace_id": "4bf92f35...", "feedback": "down"}')
    rows = values[0] if len(values) == 1 and isinstance(values[0], list) else values
    if len(rows) > _MOST_VOTES:
        raise Refused(413, f"send at most {_MOST_VOTES} items at a time")
    return rows


def _vote(row: Any, caller: Caller, now: float) -> Vote:
    if not isinstance(row, dict):
        raise ValueError("it is not a JSON object")
    given = {field: value for field, key in find_columns(tuple(row)) if (value := row[key]) is not None}
    if (thumb := parse_thumb(given.get("feedback"))) is None:
        raise ValueError('`feedback` must be "up" or "down"')
    ids = {field: label(value) for field, value in given.items()}
    if (vote := vote_of(ids, thumb, caller.tenant or ids.get("tenant"), now)) is None:
        raise ValueError("it needs `trace_id`, `id` or `conversation`")
    return vote
