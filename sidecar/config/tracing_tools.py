"""The `langfuse` and `phoenix` sections."""

from pydantic import Field

from sidecar.config.base import Secret
from sidecar.config.otlp import HttpOutput


class LangfuseConfig(HttpOutput):
    """The Langfuse project that gets each score, on the judged observation."""

    endpoint: str
    """Langfuse's address, such as `https://cloud.langfuse.com`."""
    public_key: str = Field(pattern=r"^[!-9;-~]+$")
    """The project's public key."""
    secret_key: Secret
    """The project's secret key."""
    environment: str | None = Field(None, pattern=r"^[a-z0-9_-]{1,40}$")
    """The environment of your production traces in Langfuse, where it is not `default`."""

    def check_secrets(self) -> None:
        super().check_secrets()
        self.secret_key.read()


class PhoenixConfig(HttpOutput):
    """The Phoenix that gets each score, as an annotation of the judged span. A plain URL is short for its endpoint."""

    endpoint: str
    """Phoenix's address, such as `http://localhost:6006`."""
    api_key: Secret | None = None
    """A system API key, where Phoenix asks for one."""

    def check_secrets(self) -> None:
        super().check_secrets()
        if self.api_key:
            self.api_key.read()
