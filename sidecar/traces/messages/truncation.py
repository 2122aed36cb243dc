"""Notices text that was cut or hidden on its way here."""

import re
from typing import Any

from sidecar.traces.values import Cut

_SHORTEST_LIMIT = 40
_ENDINGS = tuple(".!?。！？\"')]}>`")
_HIDDEN = re.compile(r"__REDACTED__|redacted-by-litellm|[\[<](?:redacted|masked|hidden)[\]>]|\*{3,}", re.IGNORECASE)
_CUT_MARK = re.compile(r"[\[<(](?:\.\.\. ?)?truncated\b[^\n]{0,60}$|\.\.\. ?truncated$", re.IGNORECASE)


def mark_cuts(attributes: dict[str, Any], limit: int | None) -> None:
    """Turns the values that a length limit cut into `Cut`. SDKs leave no mark, so the limit is mostly a guess."""
    lengths = [len(value) for value in attributes.values() if isinstance(value, str)]
    longest = max(lengths, default=0)
    if longest < _SHORTEST_LIMIT and not limit:
        return
    length = limit or longest
    suspects = {key: value for key, value in attributes.items() if isinstance(value, str) and len(value) == length}
    if limit or _is_limit(length, set(suspects.values())):
        attributes.update({key: Cut(value) for key, value in suspects.items()})


def _is_limit(length: int, values: set[str]) -> bool:
    binary = length.bit_count() == 1
    if (binary and length >= 256) or length % 1000 == 0 or length % 1024 == 0 or length in (4095, 65535):
        return True
    unfinished = [value for value in values if not value.rstrip().endswith(_ENDINGS)]
    if len(unfinished) > 1 or any(map(_is_unclosed, values)):
        return True
    return bool(unfinished) and (binary or length % (50 if length <= 300 else 100) == 0)


def _is_unclosed(value: str) -> bool:
    return value.startswith(('{"', '[{"')) and not value.rstrip().endswith("}" if value[0] == "{" else "]")


def is_hidden(text: str) -> bool:
    return len(text) < 24 and _HIDDEN.fullmatch(text) is not None


def is_lost(text: str) -> bool:
    if isinstance(text, Cut) or is_hidden(text) or "litellm_truncated" in text:
        return True
    end = text[-80:]
    return "truncated" in end.lower() and _CUT_MARK.search(end) is not None
