"""Makes samples of the steps of one trace, whatever order they came in."""

from bisect import bisect_right
from collections.abc import Sequence

from sidecar.config.policy import Policies
from sidecar.core.records import SPAN_KEY, Assembly, Sample
from sidecar.traces.assembly.answers import choose_answers, text_of
from sidecar.traces.assembly.calls import join_calls
from sidecar.traces.assembly.evidence import Extract, extract
from sidecar.traces.assembly.samples import make_key, make_sample, why_no_answer
from sidecar.traces.labels import Found, Labeller, label
from sidecar.traces.skips import Skip
from sidecar.traces.steps import Part, Role, Step, StepKind

_INNER = (StepKind.TOOL, StepKind.RETRIEVAL, StepKind.RERANK, StepKind.CHECK)
_MAX_ANCESTORS = 64


class Trace:
    def __init__(self, steps: Sequence[Step], policies: Policies, labeller: Labeller) -> None:
        self._policies, self._labeller = policies, labeller
        self._steps = sorted(steps, key=lambda step: (step.start, step.order, -step.end, step.span, step.addition))
        self._spans = {step.span: step for step in self._steps if not step.addition}
        self._calls = join_calls(self._steps)
        self._sources = [
            step for step in self._steps if step.kind in (StepKind.TOOL, StepKind.RETRIEVAL, StepKind.RERANK)
        ]
        replies = (part for call in self._calls for part in call.reply)
        self._requests = {part.id: part for part in replies if part.role is Role.CALL and part.id}
        self._tools_under: dict[str, list[Part]] = {}
        for step in self._sources:
            if step.kind is StepKind.TOOL:
                self._tools_under.setdefault(step.parent, []).extend(step.reply)
        self._shared: Found = {}
        for step in sorted(self._steps, key=lambda step: not step.root):
            self._shared.update((name, value) for name, value in step.labels.items() if name not in self._shared)

    def assemble(self) -> Assembly:
        if not self._calls:
            # A model may take longer to answer than the trace takes to settle.
            return Assembly([], incomplete=bool(self._sources) or not any(step.root for step in self._steps))
        reasons = {call.span: self._why_not(call) for call in self._calls}
        # A model that a tool or a guardrail calls does not speak to the user.
        outer = [call for call in self._calls if not self._is_inner(call)] or self._calls
        spoken = [call for call in outer if reasons[call.span] in (None, Skip.ANSWER_LOST)]
        helpers = {call.span for call in spoken if self._is_named_like_helper(call)}
        answers = choose_answers(spoken, self._steps, helpers, trusted=bool(self._policies.config.traces.only))
        last = next(
            (call for call in reversed(outer) if reasons[call.span] not in (Skip.FILTERED, Skip.OWN_JUDGE)), None
        )
        samples, since = [], -1
        for call in answers:
            samples.append(self._sample(call, reasons[call.span] or self._extract(call, since)))
            since = call.start
        if not samples:
            last = last or outer[-1]
            samples.append(self._sample(last, reasons[last.span] or Skip.INTERNAL_CALL))
        return Assembly(samples, self._is_incomplete(samples))

    def _why_not(self, call: Step) -> Skip | None:
        if self._labeller.is_filtered([*self._lineage(call), call.resource]):
            return Skip.FILTERED
        reason = why_no_answer(call)
        return Skip.ANSWER_NOT_LINKABLE if reason is Skip.NO_ANSWER and call.kind is StepKind.MESSAGE else reason

    def _ancestors(self, step: Step) -> list[Step]:
        ancestors: list[Step] = []
        while (parent := self._spans.get(step.parent)) and len(ancestors) < _MAX_ANCESTORS:
            ancestors.append(step := parent)
        return ancestors

    def _lineage(self, call: Step) -> list[Found]:
        return [step.labels for step in (call, *self._ancestors(call))]

    def _is_inner(self, step: Step) -> bool:
        return any(ancestor.kind in _INNER for ancestor in self._ancestors(step))

    def _is_named_like_helper(self, call: Step) -> bool:
        return any(step.named_like_helper for step in (call, *self._ancestors(call)[:2]))

    def _extract(self, call: Step, since: int) -> Extract | Skip:
        self._resume(call)
        self._add_tools(call)
        start, end = (bisect_right(self._sources, time, key=lambda step: step.start) for time in (since, call.start))
        ancestors = self._ancestors(call)
        above = {step.span for step in ancestors}
        before = [
            step for step in self._sources[start:end] if step.span not in above and not self._is_nested(step, above)
        ]
        # A wrapper around several turns was given only the first question.
        wrappers = [step for step in reversed(ancestors) if step.start > since]
        known = dict.fromkeys(step.question.strip() for step in (call, *wrappers, *before) if step.question.strip())
        return extract(call, text_of(call), before, list(known)[:8]) or Skip.INPUT_LOST

    def _add_tools(self, call: Step) -> None:
        """Some libraries leave the requests for tools out of a prompt, and some SDKs run the tools inside the call."""
        requested = {part.id for part in call.prompt if part.role is Role.CALL}
        unasked = [part.id for part in call.prompt if part.role is Role.RESULT and part.id not in requested]
        call.prompt[:0] = [self._requests[id] for id in unasked if id in self._requests]
        if not any(part.role is Role.RESULT for part in call.reply):
            call.reply[:0] = self._tools_under.get(call.span, [])

    def _is_nested(self, step: Step, above: set[str]) -> bool:
        """The model was given what a tool or a retriever returned, and not what that used."""
        return any(each.kind in _INNER and each.span not in above for each in self._ancestors(step))

    def _resume(self, call: Step) -> None:
        """Where the provider keeps the conversation, a prompt holds only what is new. Earlier calls have the rest."""
        if not (call.resumes or call.prompt) or any(part.role in (Role.USER, Role.GAP) for part in call.prompt):
            return
        chain = [call.prompt]
        call.resumes = call.resumes or any(part.role is Role.RESULT for part in call.prompt)
        for earlier in reversed([each for each in self._calls if each.end <= call.start and each is not call]):
            if not earlier.wants_tool:
                break
            chain.append(earlier.prompt + [part for part in earlier.reply if part.role is not Role.ASSISTANT])
            if any(part.role is Role.USER for part in earlier.prompt):
                call.resumes = earlier.resumes
                break
        call.prompt = [part for parts in reversed(chain) for part in parts]

    def _sample(self, call: Step, content: Extract | Skip) -> Sample:
        roots = [step.resource for step in self._ancestors(call) if step.root]
        labels = self._labeller.resolve([*self._lineage(call), self._shared, call.resource, *roots], call.sender)
        return make_sample(
            content,
            labels,
            self._policies.of(labels.tenant, labels.domain).grounding,
            key=make_key(SPAN_KEY, call.sender or "", call.trace, call.span),
            id=f"{call.trace}-{call.span}" if call.trace else call.span,
            time=call.end / 1e9,
            model=label(call.model),
            trace_id=call.trace or None,
            span_id=call.span if call.trace else None,
            response_id=label(call.response_id),
            origin=call.origin,
        )

    def _is_incomplete(self, samples: list[Sample]) -> bool:
        """Text may still come as log events, and until the root ends so may the tenant or a later answer."""
        if any(sample.skip in (Skip.NO_CONTENT, Skip.ANSWER_NOT_LINKABLE) for sample in samples):
            return True
        if any(sample.skip == Skip.INPUT_LOST for sample in samples) and any(
            s.kind is StepKind.MESSAGE for s in self._steps
        ):
            return True
        if any(
            call.addition or call.kind is StepKind.MESSAGE or not (call.reply or call.failed) for call in self._calls
        ):
            return True
        ended = {step.resource.get("service.name") for step in self._steps if step.root}
        return any(call.resource.get("service.name") not in ended for call in self._calls)
