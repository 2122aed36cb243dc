"""Takes the text and the token counts out of a chat completion, wherever a server has put them."""

import re
from typing import Any

import msgspec
from msgspec import Struct

from tcva.judges.llm.transport import Json, ProviderError

ERROR_IN_REPLY = "an error in place of a reply"

_LONGEST_ERROR = 1000
_SOUNDS_LIKE_ERROR = re.compile(
    r"error|exception|overload|unavailable|not available|rate.?limit|quota|capacity|too many requests|try again|retry"
    r"|timed? ?out|upstream|gateway|\bbusy\b|maintenance|went wrong|failed|insufficient|balance|credits|unauthori[sz]ed"
    r"|api.key|high demand|\b(?:429|50[0234]|529)\b",
    re.IGNORECASE,
)
_SOUNDS_LIKE_GRADES = re.compile(r"claims|passages|checks|faithfulness|relevance|verdict|\b[SPC]1\b")


class Completion(Struct, frozen=True):
    texts: tuple[str, ...]
    """The arguments of any tool calls, and the content."""
    reasoning: str
    finish: str | None
    refused: bool
    served_model: str
    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int
    reasoning_tokens: int

    @property
    def cut_off(self) -> bool:
        return self.finish in ("length", "max_tokens")


def read_completion(body: Json) -> Completion:
    """Raises ProviderError for an error that came with HTTP 200, as gateways send once they have begun to reply."""
    choices = body.get("choices")
    choice = _object(choices[0]) if isinstance(choices, list) and choices else {}
    error = choice.get("error") or body.get("error")
    if error or not choice or choice.get("finish_reason") == "error":
        code = str(_object(error).get("code") or _object(error).get("status") or body.get("code"))
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else 502
        raise ProviderError(ERROR_IN_REPLY, status, _text(error or body.get("message")))
    message, usage = _object(choice.get("message")), _object(body.get("usage"))
    calls = [_object(call).get("function") for call in _list(message.get("tool_calls"))] or [
        message.get("function_call")
    ]
    texts = [*(_text(_object(call).get("arguments")) for call in calls), _content(message.get("content"))]
    return Completion(
        texts=tuple(text for text in texts if text.strip()),
        reasoning=_text(message.get("reasoning_content") or message.get("reasoning") or message.get("thinking")),
        finish=choice.get("finish_reason"),
        refused=choice.get("finish_reason") == "content_filter" or bool(message.get("refusal")),
        served_model=_text(body.get("model")),
        prompt_tokens=_count(usage, "prompt_tokens"),
        cached_tokens=_count(usage.get("prompt_tokens_details"), "cached_tokens"),
        completion_tokens=_count(usage, "completion_tokens"),
        reasoning_tokens=_count(usage.get("completion_tokens_details"), "reasoning_tokens"),
    )


def error_message(completion: Completion) -> str | None:
    """The reply's text, if it reads as a gateway's error message and not as the model's work."""
    text = "".join(completion.texts)
    if completion.cut_off or len(text) > _LONGEST_ERROR or _SOUNDS_LIKE_GRADES.search(text):
        return None
    # Prose for which no tokens were counted came from no model, whatever its words.
    uncounted = not completion.completion_tokens and "{" not in text and "[" not in text
    return text if text and (uncounted or _SOUNDS_LIKE_ERROR.search(text)) else None


def _content(content: object) -> str:
    """Of a list of parts, those that hold reasoning are left out."""
    if not (isinstance(content, list) and all(isinstance(part, str) or "type" in _object(part) for part in content)):
        return _text(content)
    parts = ({"type": "text", "text": part} if isinstance(part, str) else part for part in content)
    kept = (
        part
        for part in parts
        if part["type"] in ("text", "output_text", "json", "tool_use") and not part.get("thought")
    )
    return "".join(_text(part.get("text") or part.get("json") or part.get("input")) for part in kept)


def _text(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else msgspec.json.encode(value).decode()


def _object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _count(usage: object, name: str) -> int:
    count = _object(usage).get(name)
    return max(0, int(count)) if isinstance(count, int | float) else 0
