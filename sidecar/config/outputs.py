"""The `console` section."""

import re

from pydantic import Field, field_validator

from sidecar.config.base import Section

PLACEHOLDER = re.compile(r"\{([a-z_]+)\}")
_PLACEHOLDERS = ("trace_id", "span_id", "id", "conversation", "tenant", "domain", "time", "time_ms")
# Traffic fills the placeholders, so none may stand where it could choose the scheme or the host.
_WEB_ADDRESS = re.compile(r"https?://[^\s/?#{}\\]+([/?#].*)?")


class ConsoleConfig(Section):
    """The web pages."""

    url: str | None = None
    """The address at which people reach the console, for links in alerts. By default it follows `listen`."""
    trace_url: str | None = None
    """The address of a trace in your tracing tool, like `https://jaeger.example.com/trace/{trace_id}`."""
    examples_outlast: float = Field(4, ge=1, le=100)
    """An alert's examples and labelled answers are kept this many times as long as `retention.text`."""
    review_answers: int = Field(40_000, ge=0)
    """Random answers kept for reviews. All series share them, each with room for 60 to 1,000. With 0, none is kept."""

    @field_validator("url", "trace_url")
    @classmethod
    def _web_address(cls, address: str | None) -> str | None:
        if address is not None and not _WEB_ADDRESS.fullmatch(address):
            raise ValueError("write an address that starts with http:// or https:// and a host without placeholders")
        return address

    @field_validator("trace_url")
    @classmethod
    def _known_placeholders(cls, template: str | None) -> str | None:
        names = PLACEHOLDER.findall(template or "")
        if template and (not names or not set(names) <= set(_PLACEHOLDERS)):
            raise ValueError(f"use one or more of the placeholders {', '.join(f'{{{n}}}' for n in _PLACEHOLDERS)}")
        return template
