"""Tool calls with their results, as evidence."""

from collections.abc import Sequence

from sidecar.traces.steps import Part, Role, Step, StepKind
from tcva.tool_calls import format_tool_call

_NOT_RECORDED = Part(Role.RESULT, lost=True)


def _tool_uses(given: list[Part], before: Sequence[Step]) -> list[tuple[Part, Part]]:
    """Each call with its result. Tool spans fill in what the prompt lacks."""
    spans = [(step.reply[0], step.reply[1]) for step in before if step.kind is StepKind.TOOL]
    recorded = {call.id: (call, result) for call, result in spans if call.id}
    uses: list[tuple[Part, Part | None]] = []
    waiting: dict[str, list[int]] = {}
    for part in given:
        if part.role is Role.CALL:
            waiting.setdefault(part.id, []).append(len(uses))
            uses.append((part, None))
        elif part.role is Role.RESULT:
            call, result = recorded.get(part.id, (Part(Role.CALL, name=part.name), part))
            result = result if part.lost else Part(Role.RESULT, part.text, failed=part.failed or result.failed)
            # Without ids, results come in the order of their calls.
            places = waiting.get(part.id) or waiting.get("")
            if places:
                at = places[0] if result.lost and part.id else places.pop(0)
                uses[at] = (uses[at][0], result)
            else:
                uses.append((call, result))
    # No provider takes a call without its result, so the model had one.
    paired = [(call, result or recorded.get(call.id, (call, _NOT_RECORDED))[1]) for call, result in uses]
    if uses and not any(part.role is Role.GAP for part in given):
        return paired
    seen = {call.id for call, result in paired if not result.lost}
    whole = [use for use in paired if use[0].id not in recorded or use[0].id in seen]
    return whole + [(call, result) for call, result in spans if not call.id or call.id not in seen]


def tool_texts(given: list[Part], before: Sequence[Step]) -> dict[str, str]:
    uses = [(call, result) for call, result in _tool_uses(given, before) if result.text or not result.lost]
    return {tool_text(call, result): call.name for call, result in uses}


def tool_text(call: Part, result: Part) -> str:
    return format_tool_call(call.name, call.text, result.text, result.failed)


def lacks_a_result(given: list[Part], before: Sequence[Step]) -> bool:
    """Whether the prompt had a result that neither it nor a tool span holds whole."""
    shows_tools = any(part.role in (Role.CALL, Role.RESULT) for part in given)
    return shows_tools and any(result.lost for _, result in _tool_uses(given, before))
