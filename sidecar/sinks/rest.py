"""Posts JSON to a tracing tool's API, and tries again while it is busy or down."""

from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from sidecar.config.otlp import HttpOutput
from sidecar.core.errors import UserError

_TIMEOUT = 10
# Both APIs take a repeated score as the same score, so a second try is safe.
_RETRY = Retry(
    total=3,
    backoff_factor=0.5,
    status_forcelist=(429, 500, 502, 503, 504),
    allowed_methods=None,
    raise_on_status=False,
    retry_after_max=60,
)


class RestApi:
    def __init__(self, config: HttpOutput, path: str, authorization: str | None) -> None:
        """Raises UserError for a missing secret or file."""
        self._url, self._verify = config.endpoint.rstrip("/") + path, config.read_ca_file() or True
        self._session = requests.Session()
        self._session.mount(self._url, HTTPAdapter(max_retries=_RETRY))
        self._session.headers.update(
            ({"Authorization": authorization} if authorization else {}) | config.read_headers()
        )

    def post(self, body: Any, also: tuple[int, ...] = ()) -> requests.Response:
        """Raises UserError unless the reply is a success, or has one of the statuses in `also`."""
        try:
            reply = self._session.post(
                self._url, json=body, timeout=_TIMEOUT, verify=self._verify, allow_redirects=False
            )
        except requests.RequestException as error:
            # The error's own text could quote a header.
            raise UserError(f"no reply from {self._url} ({type(error).__name__})") from None
        if reply.status_code >= 300 and reply.status_code not in also:
            advice = "check its keys" if reply.status_code in (401, 403) else "check the endpoint"
            raise UserError(f"{self._url} answered {reply.status_code}; {advice}")
        return reply

    def connect(self) -> None:
        """HTTP needs no connection ahead of time."""

    def close(self) -> None:
        self._session.close()
