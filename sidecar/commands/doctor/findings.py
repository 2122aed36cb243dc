"""What a check has to say."""

from functools import partial
from typing import Literal

from msgspec import Struct


class CheckResult(Struct, frozen=True, omit_defaults=True):
    status: Literal["ok", "warning", "failed"]
    check: str
    message: str
    """What was found and, unless all is well, the remedy."""
    figures: dict[str, float] = {}


ok, warning, failed = partial(CheckResult, "ok"), partial(CheckResult, "warning"), partial(CheckResult, "failed")
