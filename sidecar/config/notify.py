"""The `notify` section."""

from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from sidecar.config.alerts import Severity
from sidecar.config.base import Secret, Section


class Receiver(Section):
    """A place to which the sidecar itself sends alerts, when they begin and when they end."""

    kind: Literal["webhook", "slack", "apprise"] = "webhook"
    """`webhook` posts in Alertmanager's format, `slack` to an incoming webhook, and `apprise` to an Apprise URL."""
    url: str | Secret
    """The address. Those of `slack` and `apprise` hold a key, so they must be given as a secret."""
    token: Secret | None = None
    """A bearer token for a `webhook`."""
    severities: tuple[Severity, ...] = Field(("page", "warning"), min_length=1)
    """The alerts that it gets."""
    tenants: tuple[str, ...] | None = Field(None, min_length=1)
    """With this it gets only these tenants' alerts, and none for a domain as a whole."""

    @model_validator(mode="after")
    def _no_key_inline(self) -> Self:
        if isinstance(self.url, str):
            if self.kind != "webhook" or "@" in urlsplit(self.url).netloc:
                raise ValueError("this url holds a key, and secrets stay out of the config file: write {env: NAME}")
            self.address()
        if self.token and self.kind != "webhook":
            raise ValueError("only a webhook takes a token")
        return self

    def address(self) -> str:
        """Raises UserError if its secret cannot be read, and ValueError if it is no address."""
        url = self.url if isinstance(self.url, str) else self.url.read()
        if self.kind != "apprise" and not (url.startswith(("http://", "https://")) and urlsplit(url).hostname):
            raise ValueError("the url must start with http:// or https:// and a host")
        return url

    def takes(self, tenant: str | None, severity: Severity) -> bool:
        return severity in self.severities and (self.tenants is None or tenant in self.tenants)
