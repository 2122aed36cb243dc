"""The `console` and `otlp` sections: where people and tools see results."""

from sidecar.config.base import Section


class ConsoleConfig(Section):
    """The web pages."""

    url: str | None = None
    """The address at which people reach the console, for links in alerts. By default it follows `listen`."""
