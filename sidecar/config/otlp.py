"""The `otlp` section, and what it shares with the other outputs over HTTP."""

from pathlib import Path
from urllib.parse import urlsplit

from pydantic import field_validator, model_validator

from sidecar.config.base import Secret, Section
from sidecar.core.errors import UserError


class HttpOutput(Section):
    endpoint: str
    headers: dict[str, Secret] = {}
    """Request headers, such as `Authorization`."""
    ca_file: Path | None = None
    """The certificates to trust for HTTPS, in place of the usual ones."""
    text: bool = False
    """Whether explanations quote the flawed claims and the judge's reasons. Otherwise they only count verdicts."""

    def check_secrets(self) -> None:
        """Raises UserError for one that is missing."""
        self.read_headers()

    def read_ca_file(self) -> str | None:
        """Raises UserError."""
        if self.ca_file and not self.ca_file.is_file():
            raise UserError(f"{self._section()}.ca_file: {self.ca_file} does not exist")
        return str(self.ca_file) if self.ca_file else None

    def read_headers(self) -> dict[str, str]:
        """Raises UserError."""
        headers = {name: secret.read() for name, secret in self.headers.items()}
        for name, value in headers.items():
            # The HTTP library's own complaint would quote the secret.
            if not (value.isascii() and value.isprintable()):
                raise UserError(f"{self._section()}.headers.{name}: the secret must be one line of ASCII")
        return headers

    def _section(self) -> str:
        return type(self).__name__.removesuffix("Config").lower()

    @model_validator(mode="before")
    @classmethod
    def _from_url(cls, value: object) -> object:
        return {"endpoint": value} if isinstance(value, str) else value

    @field_validator("endpoint")
    @classmethod
    def _http(cls, endpoint: str) -> str:
        parts = urlsplit(endpoint)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("write an address that starts with http:// or https://; results are not sent over gRPC")
        if parts.username or parts.password:
            raise ValueError("secrets stay out of the config file: give credentials under headers")
        return endpoint


class OtlpConfig(HttpOutput):
    """Where `gen_ai.evaluation.result` events go. A plain URL is short for `{endpoint: ...}`."""

    endpoint: str
    """An OTLP/HTTP receiver, such as `http://localhost:4318`. Without a path, `/v1/logs` is added."""

    @property
    def url(self) -> str:
        parts = urlsplit(self.endpoint)
        return self.endpoint if parts.path.strip("/") else parts._replace(path="/v1/logs").geturl()
