"""Turns the config's `tls` and `sasl` into kafka-python's options."""

import re
import ssl
import time
from base64 import b64encode
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote_plus, urlencode
from urllib.request import Request, urlopen

import msgspec
from kafka.net.sasl.oauth import AbstractTokenProvider

from sidecar.config.kafka import KafkaConfig, Sasl, Tls
from sidecar.core.errors import UserError


def security_options(config: KafkaConfig) -> dict[str, Any]:
    """Reads the certificates and secrets as they are now. Raises UserError."""
    tls, sasl = config.tls, config.sasl
    options: dict[str, Any] = {"security_protocol": ("SASL_" if sasl else "") + ("SSL" if tls else "PLAINTEXT")}
    if tls:
        options |= {"ssl_context": _ssl_context(tls), "ssl_check_hostname": tls.verify_hostname}
    if sasl:
        options["sasl_mechanism"] = sasl.mechanism
        password = sasl.password and sasl.password.read()
        if sasl.mechanism == "OAUTHBEARER":
            options["sasl_oauth_token_provider"] = _Tokens(sasl, password or "")
        elif sasl.mechanism == "AWS_MSK_IAM":
            _check_aws(config.brokers[0])
        else:
            options |= {"sasl_plain_username": sasl.username, "sasl_plain_password": password}
    return options


def _check_aws(broker: str) -> None:
    """kafka-python signs with botocore's session, and reports what that lacks only as a time-out."""
    from botocore.exceptions import BotoCoreError, ClientError
    from botocore.session import Session

    try:
        session = Session()
        if not session.get_config_variable("region"):
            region = found[1] if (found := re.search(r"\.([\w-]+)\.amazonaws\.com", broker)) else "the cluster's region"
            raise UserError(f"AWS_MSK_IAM needs a region: set AWS_DEFAULT_REGION to {region}")
        if (credentials := session.get_credentials()) is None:
            raise UserError("AWS_MSK_IAM found no AWS credentials: give the sidecar a role, or set AWS_PROFILE")
        credentials.get_frozen_credentials()
    except (BotoCoreError, ClientError) as error:
        raise UserError(f"AWS_MSK_IAM cannot get AWS credentials: {error}") from None


def _ssl_context(tls: Tls) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=tls.ca_file)
    except OSError as error:
        raise UserError(f"kafka.tls.ca_file: cannot load {tls.ca_file} as PEM: {error.strerror}") from None
    context.check_hostname = tls.verify_hostname
    if tls.cert_file:
        try:
            # An empty password keeps OpenSSL from asking for one on the terminal.
            context.load_cert_chain(tls.cert_file, tls.key_file, tls.key_password.read() if tls.key_password else "")
        except OSError as error:
            raise UserError(
                f"kafka.tls: cannot load {tls.cert_file} and its key as PEM: {error.strerror}; "
                "check cert_file, key_file and key_password"
            ) from None
    return context


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 60


class _Tokens(AbstractTokenProvider):  # type: ignore[misc]
    """Asked whenever a connection logs in, and again before the broker ends its session."""

    def __init__(self, sasl: Sasl, client_secret: str) -> None:
        self._sasl, self._client_secret = sasl, client_secret
        self._token, self._renew_at = "", 0.0

    def token(self) -> str:
        if self._sasl.token:
            return self._sasl.token.read()
        if time.monotonic() >= self._renew_at:
            grant = self._ask()
            self._token, self._renew_at = grant.access_token, time.monotonic() + grant.expires_in / 2
        return self._token

    def extensions(self) -> dict[str, str]:
        return self._sasl.extensions

    def _ask(self) -> _Grant:
        sasl = self._sasl
        form = {"grant_type": "client_credentials"} | ({"scope": sasl.scope} if sasl.scope else {})
        client = f"{quote_plus(sasl.username or '')}:{quote_plus(self._client_secret)}"
        request = Request(sasl.token_url or "", urlencode(form).encode())
        request.add_unredirected_header("Authorization", f"Basic {b64encode(client.encode()).decode()}")
        try:
            with urlopen(request, timeout=5) as response:
                return msgspec.json.decode(response.read(), type=_Grant, strict=False)
        except HTTPError as error:
            problem = f"answered {error.code}; check username, password and scope"
        except OSError as error:
            problem = f"cannot be reached: {error}"
        except msgspec.MsgspecError:
            problem = "gave no access_token; check that it is the token endpoint"
        raise UserError(f"kafka.sasl.token_url {problem}")
