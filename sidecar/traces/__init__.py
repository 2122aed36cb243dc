"""Bytes to exchanges: OTLP in each library's dialect, plain JSON, and the assembly of traces."""

from sidecar.traces.reader import MAX_RECORD_BYTES, TraceReader

__all__ = ["MAX_RECORD_BYTES", "TraceReader"]
