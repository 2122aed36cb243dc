"""Agents that call tools in plain text: ReAct's actions, smolagents' code, DSPy's fields and ADK's relayed turns."""

import ast
import re
from collections.abc import Iterator

from sidecar.traces.messages.contents import call_part
from sidecar.traces.messages.shown import marked_fields
from sidecar.traces.reprs import from_repr
from sidecar.traces.steps import Part, Role
from sidecar.traces.values import fields, items, string

FINAL_ANSWER = "final_answer"

_NEW_TASK, _CALLING, _AFTER_PLAN = "New task:\n", "Calling tools:\n", "Now proceed and carry out this plan."
_ACTION = re.compile(r"^Action: *(\S+).*\n+Action Input:(?s:(.*))", re.MULTILINE)
# The closing mark is a stop sequence, so a reply may lack it.
_CODE = re.compile(r"(?:<code>|```(?:py|python|tool_code)\n)(.*?)(?:</code>|\n```|\Z)", re.DOTALL)
_OBSERVATION = re.compile(r"(?:Call id: \S+\n)?(?:Observation:\s*|(?=Error:\n))")
_RELAYED = re.compile(
    r"\[[^\]\n]+\] (?:said:|thought:|called tool `(?P<call>[^`]+)` with parameters:|`(?P<result>[^`]+)` tool returned "
    r"result:)\s*(?:<<<BEGIN_QUOTED_AGENT_CONTENT>>>)?(?P<text>.*?)(?:<<<END_QUOTED_AGENT_CONTENT>>>)?\Z",
    re.DOTALL,
)
# A framework's own system prompt is full of made-up examples. Each pair of marks encloses the application's part.
_OWN_INSTRUCTIONS = {
    "You are an expert assistant who can solve any task using code": ("directions to solve it.", "Now Begin!"),
    "You are an expert assistant who can solve any task using tool": ("access to these tools:", "Here are the rules"),
    "Your input fields are:": ("your objective is:", "\0"),
}


def read_action(text: str, prompt: list[Part]) -> Part | None:
    """The call that a reply makes in its text, if it makes one.

    Code that hands over the answer gives an assistant's part instead, which is lost unless the answer is a literal.
    """
    if "Action Input:" in text and (action := _ACTION.search(text)):
        return call_part(action[1][:100], action[2].strip())
    if name := marked_fields(text).get("next_tool_name"):
        return call_part(name[:100], None)
    is_agent = text.startswith(("Thought:", "Code:")) or any(part.text.startswith(_NEW_TASK) for part in prompt)
    if not (is_agent and (code := "\n".join(_CODE.findall(text)).strip())) or "\nFinal Answer:" in text:
        return None
    if f"{FINAL_ANSWER}(" not in code:
        return None if "\nAnswer:" in text else call_part("python_interpreter", code)
    answer = _literal_answer(code)
    return Part(Role.ASSISTANT, answer, lost=not answer, name=FINAL_ANSWER)


def _literal_answer(code: str) -> str:
    try:
        last = ast.parse(code).body[-1]
    except (SyntaxError, ValueError, IndexError, MemoryError, RecursionError):
        return ""
    match last:
        case ast.Expr(ast.Call(ast.Name("final_answer"), [ast.Constant(value)], [])):
            pass
        case ast.Expr(ast.Call(ast.Name("final_answer"), [], [ast.keyword(_, ast.Constant(value))])):
            pass
        case _:
            return ""
    return str(value).encode(errors="replace").decode()


def with_text_tools(prompt: list[Part]) -> list[Part]:
    """The prompt with an agent's earlier steps as calls and results, so that none is taken for the user's question."""
    parts: list[Part] = []
    relaying = False
    for at, part in enumerate(prompt):
        following = prompt[at + 1].text if at + 1 < len(prompt) else ""
        relaying = relaying and part.continues
        if part.role is Role.SYSTEM:
            parts += _own_instructions(part)
        elif part.role not in (Role.USER, Role.ASSISTANT, Role.RESULT):
            parts.append(part)
        elif part.text.startswith("For context:") and _RELAYED.match(following):
            relaying = True
        elif relaying and (relayed := _RELAYED.match(part.text)):
            role = Role.CALL if relayed["call"] else Role.RESULT if relayed["result"] else Role.ASSISTANT
            parts.append(Part(role, relayed["text"].strip(), part.lost, relayed["call"] or relayed["result"] or ""))
        elif parts and parts[-1].role is Role.CALL and not part.id and (opening := _OBSERVATION.match(part.text)):
            parts.append(Part(Role.RESULT, part.text[opening.end() :], part.lost))
        elif _AFTER_PLAN not in (part.text, following):
            parts += _step(part, following, prompt)
    return parts


def _step(part: Part, following: str, prompt: list[Part]) -> Iterator[Part]:
    text = part.text
    if part.role is Role.USER and text.startswith(_NEW_TASK):
        yield Part(Role.USER, text.removeprefix(_NEW_TASK), part.lost)
    elif _CALLING in text and isinstance(calls := from_repr(text.rpartition(_CALLING)[2]), list):
        # One observation follows, however many tools were called.
        functions = [fields(fields(call).get("function")) for call in items(calls)]
        arguments = [function.get("arguments") for function in functions]
        names = "+".join(string(function, "name") for function in functions)
        yield call_part(names, arguments[0] if len(arguments) == 1 else arguments)
    elif part.role is not Role.ASSISTANT:
        yield part
    elif "\nObservation:" in text and (call := read_action(text.partition("\nObservation:")[0], prompt)):
        yield from (call, Part(Role.RESULT, text.partition("\nObservation:")[2].strip(), part.lost))
    elif _OBSERVATION.match(following) and (call := read_action(text, prompt)):
        yield call if call.role is Role.CALL else call_part(FINAL_ANSWER, call.text)
    elif not following.startswith(_CALLING):
        yield part


def _own_instructions(part: Part) -> list[Part]:
    for opening, (start, end) in _OWN_INSTRUCTIONS.items():
        if part.text.startswith(opening) and start in part.text and not part.lost:
            own = part.text.partition(start)[2].partition(end)[0].strip()
            return [Part(Role.SYSTEM, own)] if own else []
    return [part]
