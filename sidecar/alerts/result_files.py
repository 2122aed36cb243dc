"""Reads results, as `tcva eval --json` and the results topic give them, for a backtest or a comparison."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from sidecar.core.errors import UserError
from sidecar.core.records import DEFAULT_LABEL
from sidecar.core.results import Outcome
from sidecar.ledger.entries import Entry, conversation_number
from sidecar.traces.times import epoch_seconds
from tcva.verdicts import Tally

_Count = Annotated[int, Meta(ge=0, le=1_000_000)]


class _Tally(Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    fully: _Count = 0
    mostly: _Count = 0
    partial: _Count = 0
    minor: _Count = 0
    none: _Count = 0


class _Criterion(Struct, frozen=True, gc=False):
    tally: _Tally | None = None
    reason: str | None = None


class _Result(Struct, gc=False):
    time: str | float
    id: str | int | None = None
    outcome: Outcome = Outcome.JUDGED
    reason: str | None = None
    tenant: str | int | None = None
    domain: str | int | None = None
    conversation: str | int | None = None
    judge: str | None = None
    judge_version: str | None = None
    retrieval_empty: bool | None = None
    criteria: dict[str, _Criterion] | None = None
    weight: Annotated[float, Meta(ge=0, le=1e12)] = 1.0
    oversampling: Annotated[float, Meta(ge=1, le=1e12)] = 1.0


def read_results(lines: Iterable[bytes], name: str) -> Iterator[Entry]:
    """Those that have verdicts."""
    return (entry for _, entry in read_named_results(lines, name) if entry.tallies or entry.unscored)


def read_named_results(lines: Iterable[bytes], name: str) -> Iterator[tuple[str, Entry]]:
    """Each result with its id. Raises UserError, with the line, at the first that is not a result."""
    decode, seconds = msgspec.json.Decoder(_Result, strict=False).decode, lru_cache(maxsize=1024)(epoch_seconds)
    for number, line in enumerate(lines, 1):
        try:
            result = decode(line.removeprefix(b"\xef\xbb\xbf"))
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            if line.isspace():
                continue
            raise UserError(
                f"{name}, line {number}: {error}. Each line must be a result of `tcva eval --json`"
            ) from None
        if (time := seconds(result.time)) is None:
            raise UserError(f"{name}, line {number}: cannot read `time`; write it like 2027-01-02T09:00:00Z")
        entry = Entry(
            time,
            _label(result.tenant) or DEFAULT_LABEL,
            _label(result.domain) or DEFAULT_LABEL,
            *_findings(*(result.criteria or {}).items()),
            outcome=result.outcome,
            reason=result.reason or "",
            judge=result.judge_version or result.judge or "",
            conversation=conversation_number(_label(result.conversation)),
            retrieval_empty=bool(result.retrieval_empty),
            weight=result.weight,
            oversampling=result.oversampling,
        )
        yield _label(result.id), entry


def _label(value: str | int | None) -> str:
    return "" if value is None else str(value)


@lru_cache(maxsize=65536)
def _findings(*criteria: tuple[str, _Criterion]) -> tuple[dict[str, Tally], dict[str, str]]:
    tallies = {name: Tally(*msgspec.structs.astuple(each.tally)) for name, each in criteria if each.tally}
    tallies = {name: tally for name, tally in tallies.items() if any(tally)}
    return tallies, {name: each.reason for name, each in criteria if each.reason and name not in tallies}
