"""Brings a call's reply into one form: the text that its user saw, or its requests for tools."""

from itertools import pairwise

from sidecar.traces.messages.agents import FINAL_ANSWER, read_action, with_text_tools
from sidecar.traces.messages.shown import shown_text, without_thoughts
from sidecar.traces.steps import Part, Role, Step, fingerprint

_ANSWER_TOOLS = ("final_result", FINAL_ANSWER)


def normalize_reply(call: Step) -> None:
    """Leaves at most one assistant part in the reply, and of a tool request's prompt only what is new in it."""
    parts = [_as_answer(part) for part in call.reply]
    call.stopped_for_tool &= parts == call.reply
    last_result = max((at for at, part in enumerate(parts) if part.role in (Role.RESULT, Role.DOCUMENT)), default=0)
    said = [part for part in parts[last_result:] if part.role is Role.ASSISTANT]
    said = said or [part for part in parts if part.role is Role.ASSISTANT]
    call.reply = [part for part in parts if part.role is not Role.ASSISTANT]
    written, lost = without_thoughts(_joined([part.text for part in said])), any(part.lost for part in said)
    last = read_action(written, call.prompt) or Part(Role.ASSISTANT, shown_text(written), lost)
    if last.role is Role.CALL or last.text or last.lost:
        call.reply.append(last)
        call.output = fingerprint(last.text) if last.role is Role.ASSISTANT else 0
    call.prompt = with_text_tools(call.prompt)
    if call.wants_tool:
        # Each step of an agent repeats all before it, and the last step's prompt holds them all.
        own = [at for at, part in enumerate(call.prompt) if part.role in (Role.ASSISTANT, Role.CALL)]
        call.prompt = call.prompt[own[-1] + 1 :] if own else call.prompt


def _as_answer(part: Part) -> Part:
    """Some agents hand over their answer as the arguments of a tool."""
    is_answer = part.role is Role.CALL and part.name in _ANSWER_TOOLS and part.text
    return Part(Role.ASSISTANT, part.text) if is_answer else part


def _joined(texts: list[str]) -> str:
    """Blocks are paragraphs, or with citations the pieces of one sentence."""
    pieces = texts[:1]
    for before, text in pairwise(texts):
        pieces.append("\n" + text if before[-1:] in ".!?:" and text[:1].isalnum() else text)
    return "".join(pieces)
