"""Reloads the config when its file changes."""

import threading
from collections.abc import Mapping
from pathlib import Path

from sidecar.config import Config
from sidecar.config.loading import parse_config
from sidecar.config.policy import Policies
from sidecar.config.stored import StoredSettings
from sidecar.core.errors import UserError
from sidecar.core.loops import log, warn_of_bug
from sidecar.http.access import Access
from sidecar.telemetry.metrics import Metrics

NEEDS_RESTART = ("listen", "kafka", "redis", "otlp", "langfuse", "phoenix")


class LiveConfig:
    def __init__(self, config: Config, path: Path | None, metrics: Metrics) -> None:
        self.policies, self.access = Policies(config), Access(config)
        self._path, self._metrics = path, metrics
        self._content: bytes | None = None
        self._wanted: Config | str = config
        """What the file holds, or what is wrong with it."""
        self.problem: str | None = None
        """Why the file was last rejected."""
        self.needs_restart: list[str] = []
        self._changing = threading.Lock()
        metrics.config_ok.set(1)

    def current(self) -> Policies:
        return self.policies

    def apply_stored(self, stored: Mapping[str, StoredSettings]) -> None:
        with self._changing:
            self.policies = Policies(self.policies.config, stored)

    def reload(self, asked: bool = False) -> None:
        """Reloads if the file's content has changed, which also catches a swapped symlink.

        Logs the outcome if it differs from the last one, or if `asked` is set.
        """
        if self._path is None:
            return
        before, problem = self.policies.config, None
        try:
            config = self._read(self._path)
            # Tokens are read each time, so that one which was replaced in its file stops working.
            access = Access(config)
            with self._changing:
                policies = self.policies if config is before else Policies(config, self.policies.stored)
                self.access, self.policies = access, policies
        except (OSError, UserError) as error:
            problem = str(error)
        except Exception as error:
            warn_of_bug(error)
            problem = f"reading it failed with {type(error).__name__}"
        if asked or problem != self.problem or self.policies.config is not before:
            if problem:
                log.error("the config was not reloaded, and the old one stays in force: %s", problem)
            else:
                log.info("the config was reloaded")
        self.problem = problem
        self._metrics.config_ok.set(problem is None)

    def _read(self, path: Path) -> Config:
        if (content := path.read_bytes()) != self._content:
            try:
                self._wanted = self._parse(content)
            except UserError as error:
                self._wanted = str(error)
            self._content = content
        if isinstance(self._wanted, str):
            raise UserError(self._wanted)
        return self._wanted

    def _parse(self, content: bytes) -> Config:
        old, config = self.policies.config, parse_config(content, str(self._path))
        if not content.strip() and old != config:
            raise UserError(f"{self._path} is empty, perhaps half written; write {{}} for the defaults")
        fixed = {key: getattr(old, key) for key in NEEDS_RESTART if getattr(old, key) != getattr(config, key)}
        self.needs_restart = list(fixed)
        self._metrics.restart_needed.set(bool(fixed))
        if fixed:
            log.warning("a change of %s takes effect at the next start", " and ".join(fixed))
        config = config.model_copy(update=fixed)
        # The order of domains decides which one matches first.
        return old if config == old and list(config.domains) == list(old.domains) else config
