"""`gen_ai.evaluation.result` events, tied to the judged span, through the OpenTelemetry SDK."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.metadata import version
from typing import Any, NamedTuple

import requests
from google.protobuf.message import DecodeError
from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, LogRecordExportResult, SimpleLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from prometheus_client import CollectorRegistry

from sidecar.config.otlp import OtlpConfig
from sidecar.core.records import Sample
from sidecar.core.results import Outcome, Result
from sidecar.sinks.evaluations import evaluations, series_fields
from sidecar.sinks.outbox import Outbox

EVENT = "gen_ai.evaluation.result"
_TRACE_ID, _SPAN_ID = re.compile("[0-9a-f]{32}"), re.compile("[0-9a-f]{16}")


class _EvaluationEvent(NamedTuple):
    time: int
    context: Context
    attributes: dict[str, Any]


class EvaluationEvents:
    def __init__(self, config: OtlpConfig, registry: CollectorRegistry) -> None:
        self._text = config.text
        self._outbox = Outbox("otlp", _Receiver(config), registry)

    def publish(self, result: Result) -> None:
        sample = result.sample
        shared = {
            "gen_ai.response.id": sample.response_id,
            "gen_ai.conversation.id": sample.conversation,
            "tcva.id": sample.id,
        } | {f"tcva.{name}": value for name, value in series_fields(result).items()}
        # Grafana looks for a span's logs between its start and its end, both cut to whole milliseconds.
        within_span = max(0, int(sample.time * 1000) - 1) * 10**6
        for own in self._evaluations(result):
            attributes = own | {name: value for name, value in shared.items() if value}
            if result.weight != 1:
                attributes["tcva.weight"] = result.weight
            size = 1000 + sum(len(value) for value in attributes.values() if isinstance(value, str))
            self._outbox.put(_EvaluationEvent(within_span, _judged_span(sample), attributes), size)

    def close(self) -> None:
        self._outbox.close()

    def _evaluations(self, result: Result) -> Iterator[dict[str, Any]]:
        if result.outcome is Outcome.FAILED:
            yield {"gen_ai.evaluation.name": "tcva", "error.type": result.reason}
        for each in evaluations(result, self._text):
            yield {
                "gen_ai.evaluation.name": each.criterion,
                "gen_ai.evaluation.score.value": each.score,
                "gen_ai.evaluation.score.label": each.label,
                "gen_ai.evaluation.explanation": each.explanation,
            }


def _judged_span(sample: Sample) -> Context:
    """Empty for a plain exchange whose ids are not OpenTelemetry's."""
    if not _TRACE_ID.fullmatch(trace_id := sample.trace_id or ""):
        return Context()
    span_id = int(sample.span_id, 16) if sample.span_id and _SPAN_ID.fullmatch(sample.span_id) else 0
    span = trace.SpanContext(int(trace_id, 16), span_id, True, trace.TraceFlags(trace.TraceFlags.SAMPLED))
    return trace.set_span_in_context(trace.NonRecordingSpan(span), Context())


class _Receiver:
    """Batches by itself, because the SDK's batch processor does not tell what it drops."""

    def __init__(self, config: OtlpConfig) -> None:
        # Each retry is a warning.
        logging.getLogger("opentelemetry.exporter").setLevel(logging.ERROR)
        # The exporter calls a partial success a success, so the reply is read here too.
        self._rejected, session = 0, requests.Session()
        session.hooks["response"].append(self._note_rejected)
        self._exporter = OTLPLogExporter(
            config.url, config.read_ca_file(), headers=config.read_headers(), session=session
        )
        self._emitted = InMemoryLogRecordExporter()
        release = version("tcva-sidecar")
        resource = Resource.create({"service.name": "tcva-sidecar", "service.version": release})
        provider = LoggerProvider(resource, shutdown_on_exit=False)
        provider.add_log_record_processor(SimpleLogRecordProcessor(self._emitted))
        self._logger = provider.get_logger("tcva", release)

    def connect(self) -> None:
        """HTTP needs no connection ahead of time."""

    def send(self, items: Sequence[_EvaluationEvent]) -> int:
        self._emitted.clear()
        for event in items:
            self._logger.emit(
                event_name=EVENT, timestamp=event.time, context=event.context, attributes=event.attributes
            )
        records = self._emitted.get_finished_logs()
        self._rejected = 0
        if self._exporter.export(records) is not LogRecordExportResult.SUCCESS:
            return 0
        return len(records) - min(self._rejected, len(records))

    def _note_rejected(self, reply: requests.Response, **_: object) -> None:
        with suppress(DecodeError):
            if reply.ok:
                self._rejected = max(
                    0, ExportLogsServiceResponse.FromString(reply.content).partial_success.rejected_log_records
                )

    def close(self) -> None:
        self._exporter.shutdown()
