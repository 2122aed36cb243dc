"""The config in force, which follows its file."""

from pathlib import Path

from sidecar.access import Access
from sidecar.config import Config
from sidecar.config.loading import parse_config
from sidecar.errors import UserError
from sidecar.loops import log
from sidecar.policy import Policies
from sidecar.sinks.prometheus import Metrics

NEEDS_RESTART = ("listen", "kafka", "redis", "otlp")


class LiveConfig:
    def __init__(self, config: Config, path: Path | None, metrics: Metrics) -> None:
        self.policies, self.access = Policies(config), Access(config)
        self._path, self._metrics = path, metrics
        self._content: bytes | None = None
        self._failing = False
        metrics.config_ok.set(1)

    def current(self) -> Policies:
        return self.policies

    def reload(self, force: bool = False) -> None:
        """Compares content, not times, so a swapped link counts as a change. `force` also reads the tokens anew."""
        if self._path is None:
            return
        before = self._content
        try:
            self._content = self._path.read_bytes()
            if force or self._failing or self._content != before:
                self._apply(self._content, force)
        except (OSError, UserError) as error:
            if force or not self._failing or self._content != before:
                log.error("the config was not reloaded, and the old one stays in force: %s", error)
            self._failing = True
        else:
            self._failing = False
        self._metrics.config_ok.set(not self._failing)

    def _apply(self, content: bytes, force: bool) -> None:
        old, config = self.policies.config, parse_config(content, str(self._path))
        if not content.strip() and old != config:
            raise UserError(f"{self._path} is empty, perhaps half written; write {{}} for the defaults")
        fixed = {key: getattr(old, key) for key in NEEDS_RESTART if getattr(old, key, 0) != getattr(config, key, 0)}
        self._metrics.restart_needed.set(bool(fixed))
        if fixed:
            log.warning("a change of %s takes effect at the next start", " and ".join(fixed))
        config = config.model_copy(update=fixed)
        if force or config != old or list(config.domains) != list(old.domains):
            self.policies, self.access = Policies(config), Access(config)
            log.info("the config was reloaded")
