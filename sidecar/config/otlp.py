"""The `otlp` section."""

from pathlib import Path
from urllib.parse import urlsplit

from pydantic import field_validator, model_validator

from sidecar.config.base import Secret, Section
from sidecar.core.errors import UserError


class OtlpConfig(Section):
    """Where `gen_ai.evaluation.result` events go. A plain URL is short for `{endpoint: ...}`."""

    endpoint: str
    """An OTLP/HTTP receiver, such as `http://localhost:4318`. Without a path, `/v1/logs` is added."""
    headers: dict[str, Secret] = {}
    """Request headers, such as `Authorization`."""
    ca_file: Path | None = None
    """The certificates to trust for HTTPS, in place of the usual ones."""
    text: bool = False
    """Whether explanations quote the flawed claims and the judge's reasons. Otherwise they only count verdicts."""

    @property
    def url(self) -> str:
        parts = urlsplit(self.endpoint)
        return self.endpoint if parts.path.strip("/") else parts._replace(path="/v1/logs").geturl()

    def read_headers(self) -> dict[str, str]:
        """Raises UserError."""
        headers = {name: secret.read() for name, secret in self.headers.items()}
        for name, value in headers.items():
            # The HTTP library's own complaint would quote the secret.
            if not (value.isascii() and value.isprintable()):
                raise UserError(f"otlp.headers.{name}: the secret must be one line of ASCII")
        return headers

    @model_validator(mode="before")
    @classmethod
    def _from_url(cls, value: object) -> object:
        return {"endpoint": value} if isinstance(value, str) else value

    @field_validator("endpoint")
    @classmethod
    def _http(cls, endpoint: str) -> str:
        parts = urlsplit(endpoint)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("write it like http://localhost:4318; gRPC is not supported")
        if parts.username or parts.password:
            raise ValueError("secrets stay out of the config file: give credentials under headers")
        return endpoint
