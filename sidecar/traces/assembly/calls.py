"""Joins the records of each model call: its span, its log events, and a second library's copy."""

from collections.abc import Sequence

from sidecar.traces.messages.agents import FINAL_ANSWER
from sidecar.traces.messages.bodies import completeness
from sidecar.traces.messages.replies import normalize_reply
from sidecar.traces.messages.shown import shown_text
from sidecar.traces.steps import Part, Role, Step, StepKind, fingerprint


def join_calls(steps: Sequence[Step]) -> list[Step]:
    """One step for each call, in the order in which they ended. `steps` are in order of time."""
    records: dict[str, list[Step]] = {}
    for step in steps:
        if step.kind in (StepKind.CALL, StepKind.MESSAGE):
            records.setdefault(step.span, []).append(step)
    calls = sorted(map(_join_span, records.values()), key=lambda call: (call.start, -call.end, call.span))
    recorded = {call.response_id for call in calls if call.reply and call.response_id}
    distinct: dict[str, Step] = {}
    by_output: dict[int, Step] = {}
    for call in calls:
        duplicate = by_output.get(call.output) if call.output else None
        outer = distinct.get(call.parent)
        if duplicate and _are_one(duplicate, call):
            _absorb(duplicate, call)
            # The inner span is nearer to what was sent, and an outer one may hold a template instead.
            duplicate.prompt, duplicate.start = (
                max(call.prompt, duplicate.prompt, key=lambda parts: completeness(parts)[:2]),
                call.start,
            )
            continue
        if not (call.prompt or call.reply) and (outer or call.response_id in recorded):
            continue  # A provider's SDK may add a span of its own, with no text.
        if outer and not outer.reply:  # A gateway's or a framework's span around the provider's.
            del distinct[outer.span]
        distinct[call.span] = by_output[call.output] = call
    joined = sorted(distinct.values(), key=lambda call: (call.end, call.span))
    _inherit_from_agents(joined, steps)
    _take_final_answers(joined, steps)
    return joined


def _inherit_from_agents(calls: list[Step], steps: Sequence[Step]) -> None:
    """A call gets the system prompt and the tools that only its agent's span records."""
    agents = [step for step in steps if step.kind is StepKind.OTHER and (step.prompt or step.tools_offered)]
    if not agents:
        return
    tools = [step for step in steps if step.kind is StepKind.TOOL]
    for call in calls:
        around = [step for step in (*agents, *tools) if step.start <= call.start and call.end <= step.end]
        agent = max(around, key=lambda step: step.start, default=None)
        if agent and agent.kind is StepKind.OTHER and call.prompt:
            call.tools_offered = call.tools_offered or agent.tools_offered
            if not any(part.role is Role.SYSTEM for part in call.prompt):
                call.prompt[:0] = agent.prompt


def _take_final_answers(calls: list[Step], steps: Sequence[Step]) -> None:
    """Where a model's code works out the answer, the tool that the code hands it to has the text."""
    for call in calls:
        if not ((answer := call.answer) and answer.name == FINAL_ANSWER):
            continue
        later = (step for step in steps if step.kind is StepKind.TOOL and step.start >= call.end)
        used: list[Part] = []
        for step in later:
            if step.reply[0].name != FINAL_ANSWER:
                used += step.reply
                continue
            # Another reply of the same agent in between means that this code never got as far.
            if not any(other.answer and call.end < other.end <= step.start and other.answer.name for other in calls):
                text = shown_text(step.reply[1].text)
                call.reply, call.output = [*used, Part(Role.ASSISTANT, text, step.reply[1].lost)], fingerprint(text)
            break


def _join_span(records: list[Step]) -> Step:
    call, *others = sorted(records, key=lambda step: (step.addition, step.kind is StepKind.MESSAGE))
    messages = [step for step in records if step.kind is StepKind.MESSAGE]
    for other in others:
        if other.kind is StepKind.CALL:
            _absorb(call, other)
    if messages:
        logged = Step(StepKind.CALL, prompt=[part for step in messages for part in step.prompt])
        logged.reply = next((step.reply for step in messages if step.reply), [])
        normalize_reply(logged)
        if call.kind is StepKind.MESSAGE:
            call.prompt, call.reply, call.end = [], [], messages[-1].end
        _absorb(call, logged)
        # It stays a MESSAGE until the event with the answer comes.
        answered = call.reply or any(not step.prompt for step in messages)
        call.kind = StepKind.CALL if answered else StepKind.MESSAGE
    return call


def _are_one(first: Step, second: Step) -> bool:
    if first.response_id and first.response_id == second.response_id:
        return True
    return second.parent == first.span or (second.end <= first.end and _last_words(first) == _last_words(second))


def _last_words(call: Step) -> Part | None:
    return next((part for part in reversed(call.prompt) if part.role is Role.USER), None)


def _absorb(call: Step, other: Step) -> None:
    call.prompt = max(call.prompt, other.prompt, key=completeness)
    if completeness(other.reply) > completeness(call.reply) or not call.reply or _shows_more_tools(other, call):
        call.reply, call.output = other.reply, other.output
    call.labels, call.named_answer = other.labels | call.labels, call.named_answer or other.named_answer
    for name in ("question", "model", "response_id", "resumes", "tools_offered", "hosted_search", "failed"):
        setattr(call, name, getattr(call, name) or getattr(other, name))


def _shows_more_tools(one: Step, other: Step) -> bool:
    """That a tool ran is worth knowing even when its result is lost."""
    return len(one.reply) > len(other.reply) == 1 and one.output == other.output
