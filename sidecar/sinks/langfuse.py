"""Scores on the judged observation in Langfuse."""

import re
from base64 import b64encode
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

import msgspec
from prometheus_client import CollectorRegistry

from sidecar.config.tracing_tools import LangfuseConfig
from sidecar.core.errors import UserError
from sidecar.core.loops import warn
from sidecar.core.results import Result
from sidecar.core.time import iso_time
from sidecar.sinks.evaluations import evaluations, series_fields
from sidecar.sinks.outbox import Outbox
from sidecar.sinks.rest import RestApi

_ENVIRONMENT = re.compile(r"(?!langfuse)[a-z0-9_-]{1,40}")


class LangfuseScores:
    def __init__(self, config: LangfuseConfig, registry: CollectorRegistry) -> None:
        self._config = config
        self._outbox = Outbox("langfuse", _Api(config), registry)

    def publish(self, result: Result) -> None:
        sample = result.sample
        if not sample.trace_id:
            return
        _, outside_production, environment = sample.domain.rpartition("@")
        is_own = outside_production and _ENVIRONMENT.fullmatch(environment)
        for each in evaluations(result, self._config.text):
            score = {
                # With the same id and time, a score that is sent again replaces itself.
                "id": blake2b(f"{sample.key}\0{each.criterion}".encode(), digest_size=16).hexdigest(),
                "timestamp": iso_time(sample.time),
                "traceId": sample.trace_id,
                "observationId": sample.span_id,
                "name": f"tcva.{each.criterion}",
                "value": each.score,
                "dataType": "NUMERIC",
                "comment": each.explanation,
                "metadata": series_fields(result) | {"label": each.label},
                "environment": environment if is_own else self._config.environment,
            }
            self._outbox.put(
                {key: value for key, value in score.items() if value is not None}, 1000 + len(each.explanation)
            )

    def close(self) -> None:
        self._outbox.close()


class _PartlyAccepted(msgspec.Struct):
    accepted: int


class _Api(RestApi):
    """Current servers take a list of scores. Older ones refuse a list, and get one score in each request."""

    def __init__(self, config: LangfuseConfig) -> None:
        keys = b64encode(f"{config.public_key}:{config.secret_key.read()}".encode()).decode()
        super().__init__(config, "/api/public/scores", f"Basic {keys}")
        self._takes_lists = True

    def send(self, items: Sequence[dict[str, Any]]) -> int:
        if self._takes_lists and (reply := self.post(list(items), also=(400,))).status_code != 400:
            partly = reply.status_code == 207
            return msgspec.json.decode(reply.content, type=_PartlyAccepted).accepted if partly else len(items)
        sent = 0
        try:
            for score in items:
                sent += self.post(score, also=(400,)).ok
        except UserError as error:
            warn("langfuse", f"the langfuse sink is down: {error}")
        # If every score passes alone, it was the list that was refused.
        self._takes_lists = self._takes_lists and sent < len(items)
        return sent
