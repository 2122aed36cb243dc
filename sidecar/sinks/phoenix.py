"""Scores as annotations of the judged span in Arize Phoenix."""

from collections.abc import Sequence
from typing import Any

from prometheus_client import CollectorRegistry

from sidecar.config.tracing_tools import PhoenixConfig
from sidecar.core.results import Result
from sidecar.sinks.evaluations import evaluations, series_fields
from sidecar.sinks.outbox import Outbox
from sidecar.sinks.rest import RestApi


class PhoenixAnnotations:
    def __init__(self, config: PhoenixConfig, registry: CollectorRegistry) -> None:
        self._text = config.text
        authorization = f"Bearer {config.api_key.read()}" if config.api_key else None
        # Without `sync`, Phoenix holds an annotation until its span comes. With it, one missing span fails the batch.
        api = _Api(config, "/v1/span_annotations?sync=false", authorization)
        self._outbox = Outbox("phoenix", api, registry)

    def publish(self, result: Result) -> None:
        if not (span := result.sample.span_id):
            return
        for each in evaluations(result, self._text):
            annotation = {
                "span_id": span.lower(),
                "name": f"tcva.{each.criterion}",
                "annotator_kind": "LLM",
                "result": {"score": each.score, "label": each.label, "explanation": each.explanation},
                "metadata": series_fields(result),
            }
            self._outbox.put(annotation, 1000 + len(each.explanation))

    def close(self) -> None:
        self._outbox.close()


class _Api(RestApi):
    def send(self, items: Sequence[dict[str, Any]]) -> int:
        self.post({"data": list(items)})
        return len(items)
