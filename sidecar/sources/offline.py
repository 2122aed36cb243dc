"""Joins spans into traces and drops duplicate answers in memory, for commands that run without the inbox."""

from collections.abc import Iterable, Iterator

from sidecar.core.records import Reading, Reject, Sample
from sidecar.store.inbox import DUPLICATE_WITHIN
from sidecar.traces import TraceReader


def gather(readings: Iterable[Reading], reader: TraceReader, now: float) -> Iterator[Sample]:
    """In input order. Samples stream through until the first trace, which may go on to the end of the input."""
    seen: dict[tuple[str, str, str], float] = {}
    for sample in _in_order(readings, reader, now):
        if duplicate_key := sample.duplicate_key:
            if duplicate_key in seen and abs(seen[duplicate_key] - sample.time) <= DUPLICATE_WITHIN:
                continue
            seen[duplicate_key] = sample.time
        yield sample


def _in_order(readings: Iterable[Reading], reader: TraceReader, now: float) -> Iterator[Sample]:
    traces: dict[str, dict[str, bytes]] = {}
    held: list[Sample | str] = []
    for reading in readings:
        samples = reading.samples + [_skipped(reject, now) for reject in reading.rejects]
        if held:
            held += samples
        else:
            yield from samples
        for piece in reading.pieces:
            if piece.trace not in traces:
                held.append(piece.trace)
            traces.setdefault(piece.trace, {}).setdefault(piece.id, piece.body)
    for each in held:
        yield from reader.assemble(list(traces.pop(each).values())).samples if isinstance(each, str) else [each]


def _skipped(reject: Reject, now: float) -> Sample:
    return Sample(
        key=f"{reject.origin}{reject.detail}", time=now, skip=reject.reason, detail=reject.detail, origin=reject.origin
    )
