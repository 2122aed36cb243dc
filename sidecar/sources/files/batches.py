"""OpenAI's and Anthropic's batch files, which keep a request and its response in two files under one `custom_id`."""

from collections import deque
from collections.abc import Iterator
from typing import Any

from sidecar.traces.values import FieldMap, fields, first

Placed = tuple[dict[str, Any], str]
"""A row, and where it stands in its file."""


class Batches:
    """Holds each half until the other comes, in whichever file and order."""

    def __init__(self) -> None:
        self._waiting: dict[tuple[str, str], deque[Placed]] = {}

    def pair(self, row: FieldMap, place: str) -> list[Placed] | None:
        """None for a row that is not from a batch file. Otherwise the whole call, once this row completes it."""
        if "custom_id" not in row or not (half := _half(row)):
            return None
        side, other = ("request", "response") if "request" in half else ("response", "request")
        name = str(row["custom_id"])
        if partners := self._waiting.get((name, other)):
            partner, its_place = partners.popleft()
            return [(partner | half, place if side == "response" else its_place)]
        self._waiting.setdefault((name, side), deque()).append((half, place))
        return []

    def unpaired(self) -> Iterator[Placed]:
        for (_, side), rows in self._waiting.items():
            missing = "output" if side == "request" else "input"
            yield from ((row, f"{place} (give the batch's {missing} file too)") for row, place in rows)


def _half(row: FieldMap) -> dict[str, Any] | None:
    if not row.keys() <= {"id", "custom_id", "method", "url", "body", "params", "response", "result", "error"}:
        return None
    if request := fields(first(row, "body", "params")):
        return {"id": row["custom_id"], "request": request}
    response, result = fields(row.get("response")), fields(row.get("result"))
    if not ("body" in response or "type" in result or (row.get("error") and not row.get("response"))):
        return None
    body = fields(response.get("body") or result.get("message"))
    return {"id": row["custom_id"], "response": body or {"output": []}, "error": not body, "time": body.get("created")}
