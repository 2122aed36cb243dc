"""Finds, in what a model wrote, the text that its user saw."""

import re
from itertools import pairwise

from sidecar.traces.steps import Part, Role, Step, fingerprint
from sidecar.traces.values import decoded, fields, string

_THOUGHTS = re.compile(r"\A\s*<(think|thinking|reasoning)>.*?(?:</\1>|\Z)", re.DOTALL)
_ACTION = re.compile(r"^Action: *(\S+).*\n+Action Input:", re.MULTILINE)
_ANSWER_KEYS = ("answer", "final_answer", "response", "reply", "message")
_ANSWER_TOOLS = ("final_result", "final_answer")


def normalize_reply(call: Step) -> None:
    """Leaves at most one assistant part in the reply, and of a tool request's prompt only what is new in it."""
    parts = [_as_answer(part) for part in call.reply]
    call.stopped_for_tool &= parts == call.reply
    last_result = max((at for at, part in enumerate(parts) if part.role in (Role.RESULT, Role.DOCUMENT)), default=0)
    said = [part for part in parts[last_result:] if part.role is Role.ASSISTANT]
    said = said or [part for part in parts if part.role is Role.ASSISTANT]
    call.reply = [part for part in parts if part.role is not Role.ASSISTANT]
    text = _shown(_joined([part.text for part in said]))
    if action := _ACTION.search(text):
        call.reply.append(Part(Role.CALL, name=action[1][:100]))
    elif (lost := any(part.lost for part in said)) or text:
        call.reply.append(Part(Role.ASSISTANT, text, lost))
        call.output = fingerprint(text)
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


def _shown(text: str) -> str:
    text = _THOUGHTS.sub("", text).strip()
    if text.startswith(("Thought:", "Final Answer:")) or "\nFinal Answer:" in text[:60]:
        return text.rpartition("Final Answer:")[2].strip()
    return string(fields(decoded(text.removeprefix("```json").removesuffix("```"))), *_ANSWER_KEYS) or text
