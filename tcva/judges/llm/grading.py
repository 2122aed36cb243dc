"""Grades one exchange: in one call where it fits, and else in parts that leave nothing out."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import cached_property
from typing import TypeVar

from msgspec.structs import replace

from tcva.criteria import CONTEXT_RELEVANCE, FAITHFULNESS, Criterion
from tcva.exchange import Exchange
from tcva.judgement import Assessment, Claim, Span, Unscored
from tcva.judges.base import JudgeFailed
from tcva.judges.llm import prompt
from tcva.judges.llm.lines import Line, answer_lines, count_tokens, evidence_lines
from tcva.judges.llm.prompt import Request
from tcva.judges.llm.reply import Grades
from tcva.tool_calls import ToolCall, parse_tool_call
from tcva.verdicts import RANK, Verdict

MOST_ROWS = 40
"""Sentences, or passages, in one call. Models lose count in longer lists."""
MOST_CALLS = 100
MOST_BACKGROUND = 48_000
_LABEL_TOKENS, _HEAD_TOKENS = 3, 150
_UNSUPPORTED = (Verdict.MINOR, Verdict.NONE)

T = TypeVar("T")
Ask = Callable[[Request], Awaitable[Grades]]


class Grading:
    def __init__(self, exchange: Exchange, criteria: Sequence[Criterion], window: int) -> None:
        self._exchange, self._criteria = exchange, tuple(criteria)
        self._checks = prompt.of_checks(criteria)
        self._needs_evidence = FAITHFULNESS in criteria or bool(self._checks)
        shown = exchange.evidence if self._needs_evidence or CONTEXT_RELEVANCE in criteria else None
        whole_history = any(check.sees_history for check in self._checks)
        self._whole = Request(
            self._criteria,
            prompt.background(exchange, whole_history, min(window // 4, MOST_BACKGROUND)),
            answer_lines(exchange.answer),
            evidence_lines(shown or ()),
            prompt.note(exchange),
            exchange.guidance,
        )
        # A quarter of the window is kept for the reply.
        self._room = window * 3 // 4 - count_tokens(self._whole.system() + self._whole.background)
        self._most_rows = max(1, min(MOST_ROWS, window // 300))
        self._too_long: tuple[Criterion, ...] = ()
        self._uncited: set[Span] = set()
        """Claims for which a search found support without saying where."""

    @property
    def window_needed(self) -> int:
        """The smallest window in which the exchange would be sent as one request."""
        whole = self._whole
        return (
            (count_tokens(whole.system() + whole.background) + _size(whole.sentences) + _size(whole.evidence)) * 4 // 3
        )

    async def run(self, ask: Ask) -> dict[str, Assessment]:
        whole = self._whole
        if not whole.sentences:
            grades = Grades()
        elif self._fits(whole) and max(len(whole.sentences), len(whole.passages)) <= self._most_rows:
            grades = await ask(whole)
        else:
            grades = await self._in_parts(ask)
        return {criterion.name: self._assessment(criterion, grades) for criterion in self._criteria}

    async def _in_parts(self, ask: Ask) -> Grades:
        whole = self._whole
        batches = _packed(whole.sentences, self._room // 3, self._most_rows)
        windows = _windows(whole.evidence, self._room - max(map(_size, batches)))
        if len(batches) * len(windows or [[]]) > MOST_CALLS:
            raise self._past_limit()
        parts, end, heads = [], 0, _heads(whole.sentences)
        for batch in batches:
            # What came before a batch says what its "it" and "they" stand for, and what its table's columns hold.
            shown = sorted({heads[end], end - 1} - {end, -1})
            said = " … ".join(whole.sentences[place].text[-300:] for place in shown)
            before = f"\nThe answer so far: {said}" if said else ""
            parts.append(replace(whole, sentences=batch, background=whole.background + before, evidence=()))
            end += len(batch)
        if self._needs_evidence:
            parts = await _all(self._with_evidence(part, whole.evidence, ask) for part in parts)
        requests = self._passage_requests()
        if graded := prompt.of_sentences(self._criteria):
            requests += [replace(part, criteria=graded) for part in parts]
        if self._checks:
            used = {line for part in parts for line in part.evidence}
            # A check must see every tool call, or it would take one for missing. The rest is what the answer used.
            needed = [line for line in whole.evidence if line in used or self._names_a_call(line)]
            request = replace(whole, criteria=self._checks, evidence=needed)
            if self._fits(request):
                requests.append(request)
            else:
                self._too_long = self._checks
        grades = Grades()
        for part_grades in await _all(map(ask, requests)):
            grades.add(part_grades)
        if any(map(self._support_was_lost, grades.claims.get(FAITHFULNESS.name, ()))):
            raise JudgeFailed("bad_reply", "the model found support in long evidence, but did not say in which lines")
        return grades

    def _names_a_call(self, line: Line) -> bool:
        call = self._calls[line.span.source or 0]
        return call is not None and line.span.start < call.result_start

    @cached_property
    def _calls(self) -> list[ToolCall | None]:
        return [parse_tool_call(text) for text in self._exchange.evidence or ()]

    def _support_was_lost(self, claim: Claim) -> bool:
        """Whether the claim is faulted for want of lines that the search found and did not cite."""
        if claim.verdict not in _UNSUPPORTED or claim.evidence:
            return False
        return any(span.start < claim.span.end and claim.span.start < span.end for span in self._uncited)

    async def _with_evidence(self, part: Request, evidence: Sequence[Line], ask: Ask) -> Request:
        """Where the evidence does not fit, each window of it is searched, and the lines cited in any are kept.

        Verdicts come only from the call that sees those lines together, so that a claim which rests on two windows
        is not faulted by both.
        """
        room = self._room - _size(part.sentences)
        while _size(evidence) > room:
            search = replace(part, criteria=(FAITHFULNESS,))
            found = await _all(ask(replace(search, evidence=window)) for window in _windows(evidence, room))
            claims = (claim for grades in found for claim in grades.claims[FAITHFULNESS.name])
            self._uncited |= {claim.span for claim in claims if not (claim.evidence or claim.verdict in _UNSUPPORTED)}
            kept = _around(evidence, set().union(*(grades.cited for grades in found)), room)
            if _size(kept) > max(room, _size(evidence) // 2):
                raise self._past_limit()
            evidence = kept
        return replace(part, evidence=evidence)

    def _passage_requests(self) -> list[Request]:
        if CONTEXT_RELEVANCE not in self._criteria:
            return []
        evidence, most = self._whole.evidence, self._most_rows
        groups: dict[int, list[Line]] = {}
        for line in evidence:
            groups.setdefault((line.span.source or 0) // most, []).append(line)
        windows = [window for lines in groups.values() for window in _packed(lines, self._room)]
        if len(windows) > MOST_CALLS:
            raise self._past_limit()
        return [replace(self._whole, criteria=(CONTEXT_RELEVANCE,), sentences=(), evidence=each) for each in windows]

    def _assessment(self, criterion: Criterion, grades: Grades) -> Assessment:
        claims = grades.claims.get(criterion.name, [])
        if criterion == CONTEXT_RELEVANCE:
            claims = _best_of_each(claims)
        if claims:
            return Assessment(tuple(claims))
        if criterion in self._too_long:
            return Assessment(unscored=Unscored.TOO_LONG)
        if criterion.name in grades.refused:
            return Assessment(unscored=Unscored.REFUSAL)
        without_evidence = criterion == FAITHFULNESS and self._exchange.evidence is None
        return Assessment(unscored=Unscored.NO_EVIDENCE if without_evidence else Unscored.NO_CLAIMS)

    def _fits(self, request: Request) -> bool:
        return _size(request.sentences) + _size(request.evidence) <= self._room

    def _past_limit(self) -> JudgeFailed:
        return JudgeFailed(
            "too_long",
            f"the exchange cannot be judged in {MOST_CALLS} parts: use a model with a larger context window",
        )


def _size(lines: Sequence[Line]) -> int:
    return count_tokens("".join([line.text for line in lines])) + _LABEL_TOKENS * len(lines)


def _packed(lines: Sequence[Line], room: int, most: int | None = None) -> list[list[Line]]:
    """Runs of lines, each within `room` tokens and `most` lines."""
    runs: list[list[Line]] = []
    used = 0
    for line in lines:
        size = _size([line])
        if not runs or used + size > room or len(runs[-1]) == most:
            runs.append([])
            used = 0
        runs[-1].append(line)
        used += size
    return runs


def _heads(lines: Sequence[Line]) -> list[int]:
    """For each line, the place of the one that says what it is about: its table's first row, or its text's first."""
    heads: list[int] = []
    first = 0
    for place, line in enumerate(lines):
        if line.span.source != lines[first].span.source:
            first = place
        if "|" not in line.text:
            heads.append(first)
        else:
            heads.append(heads[-1] if place > first and "|" in lines[place - 1].text else place)
    return heads


def _windows(lines: Sequence[Line], room: int) -> list[list[Line]]:
    """Runs of lines within `room` tokens. One that begins amid a table or a text is given its head."""
    heads, spare = _heads(lines), min(room // 4, _HEAD_TOKENS)
    windows, start = [], 0
    for run in _packed(lines, room - spare):
        head = [lines[heads[start]]] if heads[start] < start else []
        windows.append(head + run if _size(head + run) <= room else run)
        start += len(run)
    return windows


def _around(lines: Sequence[Line], cited: set[Span], room: int) -> list[Line]:
    """The cited lines, with their heads and as many of their neighbours as there is room for."""
    places = [place for place, line in enumerate(lines) if line.span in cited]
    heads = _heads(lines)
    headed = {heads[place] for place in places}
    for reach, others in ((3, headed), (1, headed), (0, headed), (0, set())):
        near = others | {place + step for place in places for step in range(-reach, reach + 1)}
        kept = [line for place, line in enumerate(lines) if place in near]
        if _size(kept) <= room:
            break
    return kept


def _best_of_each(claims: Sequence[Claim]) -> list[Claim]:
    """A passage that spans windows is as useful as its best part."""
    best: dict[Span, Claim] = {}
    for claim in claims:
        best[claim.span] = min(best.get(claim.span, claim), claim, key=lambda each: RANK[each.verdict])
    return list(best.values())


async def _all(jobs: Iterable[Awaitable[T]]) -> list[T]:
    """Like `gather`, but the first failure stops the rest, which would be paid for in vain."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
