"""The `alerts` section."""

from sidecar.config.base import Section


class AlertSettings(Section):
    """When alerts fire. A tenant or domain overrides the keys that it sets."""

    enabled: bool = True
    """Whether the series is watched."""
