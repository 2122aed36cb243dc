"""Makes samples of the steps of one trace, whatever order they came in."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from sidecar.config.policy import Policies
from sidecar.config.privacy import privacy_of
from sidecar.core.records import SPAN_KEY, Assembly, Sample
from sidecar.traces.assembly.answers import choose_answers, text_of
from sidecar.traces.assembly.calls import join_calls
from sidecar.traces.assembly.evidence import Extract, extract
from sidecar.traces.assembly.named import use_named
from sidecar.traces.assembly.samples import make_key, make_sample, why_no_answer
from sidecar.traces.labels import Found, Labeller, Labels, label
from sidecar.traces.skips import Skip
from sidecar.traces.steps import Part, Role, Step, StepKind

SOURCES = (StepKind.TOOL, StepKind.RETRIEVAL, StepKind.RERANK)
_INNER = (*SOURCES, StepKind.CHECK)
_MAX_ANCESTORS = 64


class Earlier(Struct, frozen=True, omit_defaults=True):
    """What the finished part of a trace says about the rest. It holds no conversation text."""

    tenant: str = ""
    labels: Found = {}
    root_labels: Found = {}
    lost_at: int | None = None
    """Evidence up to this time was dropped before its answer came."""
    answered_at: int | None = None
    """The start of that answer, once it has come."""


def key_of(call: Step) -> str:
    return make_key(SPAN_KEY, call.sender or "", call.trace, call.span)


class Trace:
    def __init__(
        self, steps: Sequence[Step], policies: Policies, labeller: Labeller, earlier: Earlier | None = None
    ) -> None:
        self._policies, self._labeller, self._earlier = policies, labeller, earlier or Earlier()
        self._steps = sorted(steps, key=lambda step: (step.start, step.order, -step.end, step.span, step.addition))
        self._spans = {step.span: step for step in self._steps if not step.addition}
        self.calls = join_calls(self._steps)
        self._sources = [step for step in self._steps if step.kind in SOURCES]
        replies = (part for call in self.calls for part in call.reply)
        self._requests = {part.id: part for part in replies if part.role is Role.CALL and part.id}
        self._tools_under: dict[str, list[Part]] = {}
        for step in self._sources:
            if step.kind is StepKind.TOOL:
                self._tools_under.setdefault(step.parent, []).extend(step.reply)
        self._ended_services = {step.resource.get("service.name") for step in self._steps if step.root}
        self._shared: Found = {}
        for step in sorted(self._steps, key=lambda step: not step.root):
            self._shared.update((name, value) for name, value in step.labels.items() if name not in self._shared)
        self._shared = self._earlier.labels | self._shared
        self._reasons = {call.span: self._why_not(call) for call in self.calls}
        # A model that a tool or a guardrail calls does not speak to the user.
        self._outer = [call for call in self.calls if not self._is_inner(call)] or self.calls

    @cached_property
    def answers(self) -> list[Step]:
        """The calls whose text a user saw, in order."""
        spoken = [call for call in self._outer if self._reasons[call.span] in (None, Skip.ANSWER_LOST)]
        helpers = {call.span for call in spoken if self._is_named_like_helper(call)}
        return choose_answers(spoken, self._steps, helpers, trusted=bool(self._policies.config.traces.only))

    def assemble(self) -> Assembly:
        """A sample for each answer. If there are calls but no answer, one sample says why."""
        if not self.calls:
            # A model may take longer to answer than the trace takes to settle.
            return Assembly([], incomplete=bool(self._sources) or not any(step.root for step in self._steps))
        samples, since, reasons = [], -1, self._reasons
        for call in self.answers:
            reason = reasons[call.span] or (Skip.OWNER_UNKNOWN if self._awaits_owner(call) else None)
            samples.append(self._sample(call, reason or self._extract(call, since)))
            since = call.start
        if not samples:
            own = [call for call in self._outer if reasons[call.span] not in (Skip.FILTERED, Skip.OWN_JUDGE)]
            last = (own or self._outer)[-1]
            samples.append(self._sample(last, reasons[last.span] or Skip.INTERNAL_CALL))
        return Assembly(samples, self._is_incomplete(samples))

    def has_ended(self) -> bool:
        """Whether a root span has come that ends after all other steps."""
        newest = max((step.end for step in self._steps if not step.addition), default=0)
        return any(step.root and step.end == newest for step in self._steps) and not self._lacks_a_root()

    def tenants(self) -> set[str]:
        return {self._labels(step).tenant for step in self.calls or self._steps}

    def to_remember(self, answered: Sequence[Step], lost: Sequence[Step]) -> Earlier | None:
        """What later pieces need, given the answers that are finished and the evidence that is dropped."""
        earlier = self._earlier
        if not (lost or earlier.tenant or self._has_labels_to_pass_on()):
            return None
        if lost:
            earlier = replace(earlier, lost_at=min(step.start for step in lost), answered_at=None)
        if earlier.lost_at is not None and earlier.answered_at is None:
            starts = (call.start for call in answered if call.start > earlier.lost_at)
            earlier = replace(earlier, answered_at=min(starts, default=None))
        of_roots = {name: value for step in self._steps if step.root for name, value in step.labels.items()}
        tenant = self._labels((self.calls or self._steps)[-1]).tenant if self._steps else earlier.tenant
        return replace(earlier, tenant=tenant, labels=self._shared, root_labels=earlier.root_labels | of_roots)

    def _has_labels_to_pass_on(self) -> bool:
        """Whether a call like the last one would get other rules if it came alone."""
        if not self._shared:
            return False
        last, traces = (self.calls or self._steps)[-1], self._policies.config.traces
        own = [last.labels if self.calls else {}, last.resource]
        whole, alone = self._labels(last), self._labeller.resolve(own, last.sender)
        return whole.owner != alone.owner or bool(traces.only or traces.ignore)

    def _awaits_owner(self, call: Step) -> bool:
        """Whether a root span that has not come may yet name a tenant or domain that is owed more privacy."""
        if not (self._policies.config.traces.require_owner and call.trace) or self._earlier.root_labels:
            return False
        return not self._has_root(call) and privacy_of(self._policies).is_at_risk(*self._labels(call).owner)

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
        steps = (call, *self._ancestors(call))
        return [*(step.labels for step in steps), {} if steps[-1].root else self._earlier.root_labels]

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
        before += use_named(call, self._steps, since)
        # A wrapper around several turns was given only the first question.
        wrappers = [step for step in reversed(ancestors) if step.start > since]
        known = dict.fromkeys(step.question.strip() for step in (call, *wrappers, *before) if step.question.strip())
        found = extract(call, text_of(call), before, list(known)[:8])
        if found and self._lost_evidence(call, since):
            found.exchange = replace(found.exchange, evidence_lost=True)
        return found or Skip.INPUT_LOST

    def _lost_evidence(self, call: Step, since: int) -> bool:
        """Whether steps that led to the call were dropped, and its prompt does not repeat their results."""
        lost_at, answered_at = self._earlier.lost_at, self._earlier.answered_at
        if lost_at is None or not since <= lost_at < call.start <= (answered_at or call.start):
            return False
        return not any(part.role in (Role.RESULT, Role.DOCUMENT) for part in call.prompt)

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
        for earlier in reversed([each for each in self.calls if each.end <= call.start and each is not call]):
            if not earlier.wants_tool:
                break
            chain.append(earlier.prompt + [part for part in earlier.reply if part.role is not Role.ASSISTANT])
            if any(part.role is Role.USER for part in earlier.prompt):
                call.resumes = earlier.resumes
                break
        call.prompt = [part for parts in reversed(chain) for part in parts]

    def _labels(self, call: Step) -> Labels:
        roots = [step.resource for step in self._ancestors(call) if step.root]
        return self._labeller.resolve([*self._lineage(call), self._shared, call.resource, *roots], call.sender)

    def _sample(self, call: Step, content: Extract | Skip) -> Sample:
        labels = self._labels(call)
        return make_sample(
            content,
            labels,
            self._policies.of(labels.tenant, labels.domain).grounding,
            key=key_of(call),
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
            call.addition or call.kind is StepKind.MESSAGE or not (call.reply or call.failed) for call in self.calls
        ):
            return True
        return self._lacks_a_root()

    def _lacks_a_root(self) -> bool:
        return not all(map(self._has_root, self.calls))

    def _has_root(self, call: Step) -> bool:
        return call.resource.get("service.name") in self._ended_services
