"""Decides how much of a trace is finished, so that a trace of any length gives each answer once in bounded memory."""

import math
from collections.abc import Mapping, Sequence
from itertools import takewhile

from msgspec import Struct

from sidecar.core.records import Assembly, Sample
from sidecar.traces.assembly.trace import SOURCES, Earlier, Trace, key_of
from sidecar.traces.skips import Skip
from sidecar.traces.steps import Role, Step, StepKind

MOST_BYTES, MOST_PIECES = 4 * 2**20, 2000
"""What an open trace keeps at a checkpoint. Its oldest pieces beyond that are dropped."""

_CALLS = (StepKind.CALL, StepKind.MESSAGE)
_SECOND = 10**9


class Waited(Struct, frozen=True):
    """How long a trace has waited, and may wait."""

    quiet: float
    """Seconds since its last piece arrived."""
    overdue: bool
    """`max_wait` has passed since its first piece, or its checkpoint is due."""
    max_wait: float
    max_idle: float


class Progress(Struct, frozen=True):
    """What to do with a trace now."""

    samples: list[Sample]
    passed_over: Sequence[str] = ()
    """The keys of finished calls that are no answers. Delivered again alone, they could look like answers."""
    earlier: Earlier | None = None
    """What its later pieces need to know."""
    used: Sequence[str] | None = None
    """The ids of the finished pieces. None if the whole trace is finished."""
    due_in: float = 0


class OpenTrace:
    def __init__(self, trace: Trace, steps: Mapping[str, Step], sizes: Mapping[str, int], waited: Waited) -> None:
        """`steps` and `sizes` go by the pieces' ids."""
        self._trace, self._steps, self._sizes, self._waited = trace, steps, sizes, waited
        self._newest = max((step.end for step in steps.values()), default=0)

    def progress(self, assembly: Assembly) -> Progress | None:
        """None if the trace should wait as it is."""
        answers = self._trace.answers
        since = answers[-1].end if answers else -1
        if not assembly.incomplete:
            # Work that outlasts the request belongs to a later turn, or to an agent in the background.
            ended = max((step.end + _SECOND for step in self._steps.values() if step.root), default=self._newest)
            later = {id for id, step in self._steps.items() if step.end > max(since, ended)}
            if any(_leads_to_answer(self._steps[id]) for id in later):
                return self._finish(assembly.samples[: len(answers)], self._steps.keys() - later, self._waited.max_wait)
            return self._finish(assembly.samples)
        if not self._waited.overdue:
            return None
        unanswered = [step for step in self._steps.values() if step.end > since and _leads_to_answer(step)]
        is_working = bool(unanswered) and not self._trace.has_ended()
        awaits_owner = any(sample.skip == Skip.OWNER_UNKNOWN for sample in assembly.samples)
        patience = max(self._waited.max_idle if is_working or awaits_owner else 0, self._waited.max_wait)
        if self._waited.quiet >= patience:
            return self._finish(assembly.samples, lost=unanswered if is_working else [])
        return self._checkpoint(assembly.samples, unanswered, patience - self._waited.quiet)

    def _checkpoint(self, samples: list[Sample], unanswered: list[Step], gives_up_in: float) -> Progress:
        answers, max_wait = self._trace.answers, self._waited.max_wait
        held_from = self._provisional_from(unanswered)
        waits = [(self._waited.max_idle if call.end >= held_from else max_wait) - self._age(call) for call in answers]
        for place, sample in enumerate(samples[: len(answers)]):
            if sample.skip == Skip.OWNER_UNKNOWN:
                waits[place] = math.inf
        ready = len(list(takewhile(lambda wait: wait <= 0, waits)))
        if self._excess(set()):
            ready = max(ready, len(answers) - 1)
        used = set()
        if ready:
            last = answers[ready - 1]
            used = {
                id
                for id, step in self._steps.items()
                if step.end <= last.end and (step.start <= last.start or step.kind not in SOURCES)
            }
            used -= self._pieces_of(answers[ready:])
        dropped = self._excess(used)
        lost = [self._steps[id] for id in dropped if _leads_to_answer(self._steps[id])]
        # A provisional answer is released when the trace has been quiet for `max_wait`.
        moments = [gives_up_in, max_wait, max_wait - self._waited.quiet, *waits[ready : ready + 1]]
        due_in = min((moment for moment in moments if moment > 0), default=0)
        return self._finish(samples[:ready], used | dropped, due_in, lost)

    def _provisional_from(self, unanswered: list[Step]) -> float:
        """The time from which text may be a plan or a tool's own model call, because an agent is still at work."""
        calls, answers = self._trace.calls, self._trace.answers
        if answers and len(unanswered) > 1:
            return answers[-1].end
        request = next((call for call in reversed(calls) if call.wants_tool), None)
        if request is None or self._waited.quiet >= self._waited.max_wait:
            return math.inf
        for call in calls:
            got_result = any(part.role is Role.RESULT for part in call.prompt)
            if call.end > request.end and (got_result or call.parent == request.parent):
                return math.inf
        return max((call.end for call in answers if call.end < request.end), default=request.end)

    def _age(self, step: Step) -> float:
        """It uses only differences of the application's times, so neither its clock nor a backlog matters."""
        return self._waited.quiet + (self._newest - step.end) / _SECOND

    def _excess(self, used: set[str]) -> set[str]:
        """The oldest pieces beyond the limits. The last answer stays, whatever its size."""
        others = self._steps.keys() - used - self._pieces_of(self._trace.answers[-1:])
        newest_first = sorted(others, key=lambda id: (self._steps[id].end, id), reverse=True)
        size = 0
        for count, id in enumerate(newest_first):
            size += self._sizes[id]
            if size > MOST_BYTES or count == MOST_PIECES:
                return set(newest_first[count:])
        return set()

    def _pieces_of(self, calls: Sequence[Step]) -> set[str]:
        spans = {call.span for call in calls}
        return {id for id, step in self._steps.items() if step.span in spans}

    def _finish(
        self, samples: list[Sample], used: set[str] | None = None, due_in: float = 0, lost: Sequence[Step] = ()
    ) -> Progress:
        finished = [step for id, step in self._steps.items() if used is None or id in used]
        keys = {key_of(step) for step in finished if step.kind in _CALLS and not step.wants_tool}
        keys -= {sample.key for sample in samples} | set(map(key_of, self._trace.answers))
        earlier = self._trace.to_remember(self._trace.answers[: len(samples)], lost)
        return Progress(samples, sorted(keys), earlier, None if used is None else sorted(used), due_in)


def is_answer(sample: Sample) -> bool:
    """Whether it stands for an answer, and not only for a trace in which none was found."""
    return sample.skip not in (Skip.TOOL_REQUEST, Skip.INTERNAL_CALL)


def _leads_to_answer(step: Step) -> bool:
    if step.kind is StepKind.CALL:
        return step.wants_tool
    return step.kind in SOURCES or (not step.root and any(part.role is Role.DOCUMENT for part in step.named))
