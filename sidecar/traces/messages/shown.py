"""Finds, in what a model wrote, the text that its user saw. Traces and plain exchanges share this step."""

import re
from typing import Any

from sidecar.traces.values import decoded, fields, string

ANSWER_KEYS = ("answer", "final_answer", "response", "reply", "message")

_TAGS = "think|thinking|thought|reasoning|scratchpad|seed:think"
_OPENS = rf"<(?:{_TAGS})>|\[THINK\]|◁think▷|<\|begin_of_thought\|>|<\|channel\|>analysis"
_CLOSES = rf"</(?:{_TAGS})>|\[/THINK\]|◁/think▷|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>"
_THOUGHTS = re.compile(rf"\A(?:\s*(?:{_OPENS}).*?(?:{_CLOSES}|\Z))+", re.DOTALL)
_LATER_THOUGHTS = re.compile(r"^<(think|thinking)>(?:(?!<\1>).)*?</\1>\s*", re.DOTALL | re.MULTILINE)
# Some chat templates open the block in the prompt. An answer that only speaks of the tag has it inside a sentence.
_LONE_CLOSE = re.compile(r"(?:\A|[.!?。\n]) ?(?:</think>|\[/THINK\])|(?<![`'\" ])</think>|</think> *\r?\n")
_END_MARKS = ("<|return|>", "<|end|>")
_FINAL = re.compile(r"^(?:Final )?Answer:", re.MULTILINE)
_MARKED_FIELD = re.compile(r"^\[\[ ## (\w+) ## \]\]", re.MULTILINE)
_TAGGED_FIELD = re.compile(r"\s*<(\w+)>(.*?)</\1>\s*", re.DOTALL)
_NOT_SHOWN = ("reasoning", "rationale", "plan", "completed")


def shown_text(text: str) -> str:
    """Without the model's reasoning, and without the JSON or the named fields around its answer."""
    text = without_thoughts(text)
    if text.startswith(("Thought:", "Final Answer:")) or "\nFinal Answer:" in text[:60]:
        if "Final Answer:" in text:
            return text.rpartition("Final Answer:")[2].strip()
        return _FINAL.split(text, maxsplit=1)[-1].strip()
    if marked := marked_fields(text):
        shown = [value for name, value in marked.items() if name not in _NOT_SHOWN]
        return string(marked, *ANSWER_KEYS) or max(shown, key=len, default="")
    return string(_tagged_fields(text) or _json_fields(text), *ANSWER_KEYS) or text


def without_thoughts(text: str) -> str:
    if "<" in text or "THINK]" in text or "◁" in text:
        text = _THOUGHTS.sub("", text)
        if "```" not in text:
            text = _LATER_THOUGHTS.sub("", text)
        if (close := _LONE_CLOSE.search(text)) and not any(
            mark in text[: close.start()] for mark in ("<think>", "```")
        ):
            text = text[close.end() :]
        for mark in _END_MARKS:
            text = text.removesuffix(mark)
    return text.strip()


def marked_fields(text: str) -> dict[str, str]:
    """The fields of DSPy's chat format, each of which follows a line such as `[[ ## answer ## ]]`."""
    if not text.startswith("[[ ## "):
        return {}
    _, *pieces = _MARKED_FIELD.split(text)
    return {name: value.strip() for name, value in zip(pieces[::2], pieces[1::2], strict=True)}


def _tagged_fields(text: str) -> dict[str, str]:
    """Empty unless the whole text is elements such as `<plan>` and `<answer>`."""
    found, at = {}, 0
    while field := _TAGGED_FIELD.match(text, at):
        found[field[1]], at = field[2].strip(), field.end()
    return found if at == len(text) else {}


def _json_fields(text: str) -> Any:
    if text.startswith("```"):
        text = text.removeprefix("```json").strip("`")
    return fields(decoded(text))
