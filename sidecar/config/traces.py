"""The `traces` section."""

from sidecar.config.base import Duration, Section


class TracesConfig(Section):
    """How traces are read and put together."""

    settle: Duration = 7
    """How long after its last piece a trace is judged. SDKs export every 5 s."""
    max_wait: Duration = 120
    """How long after its first piece a trace is judged at the latest."""
