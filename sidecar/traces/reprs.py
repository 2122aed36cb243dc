"""Values that Python wrote as text with `repr`: lists, numpy's arrays, and objects such as `Document(...)`."""

import ast
import json
import re
from typing import Any

from sidecar.traces.values import decoded, load_json

_LONGEST = 2**20
_START = re.compile(r"""\[\s*(?:['"\[{(]|[\w.]+\()|\{['"]|[A-Z]\w*\(\s*\w+=|array\(\[""")
# What is not Python in a repr. Strings are matched too, so that nothing inside one is changed.
_TOKEN = re.compile(
    r"""(?P<value>'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|[\]})])(?P<gap>\s+(?=['"\[{A-Za-z]))?"""
    r"""|<[\w.]+: (?P<member>'[^'\n]*'|-?\d+)>|(?P<object><[^<>\n]*+>)|\xa0"""
)
# The classes whose name is all that says what kind of message or part they are.
_TYPES = {
    "SystemMessage": "system",
    "HumanMessage": "human",
    "AIMessage": "ai",
    "ToolMessage": "tool",
    "ToolCall": "tool_call",
    "ToolCallResult": "tool_result",
    "ReasoningContent": "reasoning",
    "FileContent": "file",
}


def from_repr(text: str) -> Any:
    """What the text stands for, with each object as a dict of its fields, or else the text itself. Nothing is run."""
    if len(text) > _LONGEST or not _START.match(text):
        return text
    try:
        tree = ast.parse(_TOKEN.sub(_as_python, text), mode="eval")
        return load_json(json.dumps(_value(tree.body), default=str))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return text


def structured(value: Any) -> Any:
    """What a string of JSON or a repr holds. Any other value comes back as it is."""
    whole = decoded(value)
    if not isinstance(whole, str):
        return whole
    parsed = from_repr(whole.strip())
    return whole if isinstance(parsed, str) else parsed


def _as_python(token: re.Match[str]) -> str:
    if token["value"]:
        # numpy puts no commas between items, and Python would join two strings into one.
        return token["value"].replace("\n", "\\n") + (", " if token["gap"] else "")
    return token["member"] or ("None" if token["object"] else " ")


def _value(node: ast.expr) -> Any:
    match node:
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return [_value(item) for item in items]
        case ast.Dict(keys, values):
            return {str(_value(key)): _value(value) for key, value in zip(keys, values, strict=True) if key}
        case ast.Call(_, [only], _):  # Such as `array([...], dtype=object)` or `np.str_('a')`.
            return _value(only)
        case ast.Call(ast.Name(name), [], keywords):
            named = {keyword.arg.lstrip("_"): _value(keyword.value) for keyword in keywords if keyword.arg}
            return {"type": _TYPES[name]} | named if name in _TYPES else named
        case ast.Call() | ast.Attribute():
            return ast.unparse(node)
        case ast.Name("nan" | "inf"):
            return None
    return ast.literal_eval(node)
