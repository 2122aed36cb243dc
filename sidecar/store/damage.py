"""Reads stored values so that a damaged one costs only itself."""

from collections.abc import Callable
from typing import TypeVar

from msgspec import DecodeError
from zstandard import ZstdError

from sidecar.core.loops import warn

T = TypeVar("T")


def intact(decode: Callable[[bytes], T], value: bytes | None, what: str) -> T | None:
    """None if the value is missing or cannot be decoded. `what` names its kind in the log."""
    if not value:
        return None
    try:
        return decode(value)
    except (DecodeError, ZstdError, ValueError):
        warn(f"damaged {what}", f"the store holds a damaged {what}, which is left out")
        return None
