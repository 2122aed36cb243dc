"""`gen_ai.evaluation.result` events, tied to the judged span, through the OpenTelemetry SDK."""

import logging
import re
import time
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import Any, NamedTuple

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, LogRecordExportResult, SimpleLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from prometheus_client import CollectorRegistry

from sidecar.config.otlp import OtlpConfig
from sidecar.core.errors import UserError
from sidecar.core.records import Sample
from sidecar.core.results import Outcome, Result
from sidecar.sinks.outbox import Outbox
from tcva.verdicts import Verdict

EVENT = "gen_ai.evaluation.result"
MAX_EXPLANATION = 4000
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
            "tcva.tenant": sample.tenant,
            "tcva.domain": sample.domain,
            "tcva.temperature": result.temperature,
            "tcva.judge": result.judge,
        }
        for own in self._evaluations(result):
            attributes = own | {name: value for name, value in shared.items() if value}
            if result.weight != 1:
                attributes["tcva.weight"] = result.weight
            size = 1000 + sum(len(value) for value in attributes.values() if isinstance(value, str))
            self._outbox.put(_EvaluationEvent(time.time_ns(), _judged_span(sample), attributes), size)

    def close(self) -> None:
        self._outbox.close()

    def _evaluations(self, result: Result) -> Iterator[dict[str, Any]]:
        if result.outcome is Outcome.FAILED:
            yield {"gen_ai.evaluation.name": "tcva", "error.type": result.reason}
        for name, assessment in result.assessments.items():
            if not assessment.claims:
                continue
            tally = assessment.tally
            lines = [", ".join(f"{count} {verdict}" for verdict, count in tally.nonzero().items())]
            if self._text and (exchange := result.sample.exchange):
                flawed = [each for each in assessment.claims if each.verdict not in (Verdict.FULLY, Verdict.MOSTLY)]
                lines += [
                    f'{each.verdict}: "{each.span.text(exchange)}" {each.reason or ""}'.strip() for each in flawed
                ]
            yield {
                "gen_ai.evaluation.name": name,
                "gen_ai.evaluation.score.value": result.score(name),
                "gen_ai.evaluation.score.label": "fail" if tally.hallucinated(result.hallucination) else "pass",
                "gen_ai.evaluation.explanation": "\n".join(lines)[:MAX_EXPLANATION],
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
        if config.ca_file and not config.ca_file.is_file():
            raise UserError(f"otlp.ca_file: {config.ca_file} does not exist")
        # Each retry is a warning.
        logging.getLogger("opentelemetry.exporter").setLevel(logging.ERROR)
        ca_file = str(config.ca_file) if config.ca_file else None
        self._exporter = OTLPLogExporter(config.url, ca_file, headers=config.read_headers())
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
        return len(records) if self._exporter.export(records) is LogRecordExportResult.SUCCESS else 0

    def close(self) -> None:
        self._exporter.shutdown()
