"""The config file: one module a section."""

from sidecar.config.loading import load_config
from sidecar.config.root import Config

__all__ = ["Config", "load_config"]
