"""A tool call as an evidence text: how it is written, how it is read back, and whether the call failed.

The three forms are `Tool name(arguments) returned:` or `Tool name(arguments) failed:`, each followed by the result, and
`Tool name(arguments) gave no result.` Stored jobs hold these texts, so the forms must stay readable.
"""

import re
from typing import NamedTuple

_CALL = re.compile(
    r"Tool (?P<name>[^\s(]+)\((?P<arguments>.*?)\) (?P<end>returned:|failed:|gave no result\.)", re.DOTALL
)
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_READING_VERBS = frozenset(
    {"get", "list", "search", "find", "lookup", "look", "fetch", "read", "check", "query", "retrieve", "show", "view"}
    | {"describe", "track"}
)
_CHARACTERS_CHECKED = 300
# The result as a whole is an error.
_ERROR_RESULT = re.compile(
    r"""\s*(?: error\b | \w*(?:error|exception)[:(] | traceback\ \( | (?:failed\ to|unable\ to|could\ not)\b
             | \{\s*["'](?: errors?["']\s*:\s*(?:["'][^"']|\{\s*[^\s}]|\[\s*[^\s\]]|true)
                          | (?:ok|success)["']\s*:\s*false
                          | status["']\s*:\s*["']error["'] ) )""",
    re.IGNORECASE | re.VERBOSE,
)
# Some part of the result speaks of a failure.
_MENTIONS_FAILURE = re.compile(
    r"""\A\W*(?:\w*error|\w*exception|traceback|failed|failure|unable\ to|could\ not|cannot)\b
      | ["'](?:errors?|exception)["']\s*:\s*(?!\s|null|None|false|0\b|""|''|\[\]|\{\})
      | ["'](?:ok|success)["']\s*:\s*false
      | ["'](?:status|result)["']\s*:\s*["'](?:error|fail|denied|rejected|declined)""",
    re.IGNORECASE | re.VERBOSE,
)


class ToolCall(NamedTuple):
    """What `parse_tool_call` finds in an evidence text."""

    name: str
    arguments: tuple[int, int]
    """Where the arguments start and end in the text."""
    result_start: int
    succeeded: bool
    """False also for a call that gave no result."""

    @property
    def acts(self) -> bool:
        """Whether the tool changes something, as far as its name tells. False for one that only looks things up."""
        return _acts(self.name)


def format_tool_call(name: str, arguments: str, result: str | None, failed: bool = False) -> str:
    """`result` is None if the tool gave none. Set `failed` if the trace itself marks the call as an error."""
    name = "_".join(name.replace("(", " ").split()) or "unnamed"
    if result is None:
        return f"Tool {name}({arguments}) gave no result."
    return f"Tool {name}({arguments}) {'failed' if failed or reports_failure(name, result) else 'returned'}:\n{result}"


def parse_tool_call(text: str) -> ToolCall | None:
    """None for a text that is not a tool call."""
    if not (call := _CALL.match(text)):
        return None
    # A text that a user wrote, or an older release, may say `returned` above an error.
    succeeded = call["end"] == "returned:" and not reports_failure(call["name"], text[call.end() :].removeprefix("\n"))
    return ToolCall(call["name"], call.span("arguments"), call.end(), succeeded)


def reports_failure(name: str, result: str) -> bool:
    """Whether the result of the tool `name` says that the call failed.

    `"status": "declined"` means that `charge_card` failed, but it is an ordinary record for `get_payment`. So a tool
    that only looks things up has failed only if its whole result is an error.
    """
    start = result[:_CHARACTERS_CHECKED]
    return bool(_ERROR_RESULT.match(start) or (_MENTIONS_FAILURE.search(start) and _acts(name)))


def _acts(name: str) -> bool:
    return _READING_VERBS.isdisjoint(word.lower() for word in _NAME_WORD.findall(name))
