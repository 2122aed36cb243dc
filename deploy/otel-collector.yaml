# An OpenTelemetry Collector that takes OTLP from applications and writes it to the sidecar's topics.
# The core and contrib distributions both run it.
receivers:
  otlp:
    protocols:
      # In a container, set OTLP_HOST to 0.0.0.0.
      grpc:
        endpoint: ${env:OTLP_HOST:-127.0.0.1}:${env:OTLP_GRPC_PORT:-4317}
      http:
        endpoint: ${env:OTLP_HOST:-127.0.0.1}:${env:OTLP_HTTP_PORT:-4318}

exporters:
  kafka:
    brokers: ["${env:KAFKA_BROKERS:-localhost:9092}"]
    traces:
      topic: otlp_spans
    # Some instrumentations put the messages in log events.
    logs:
      topic: otlp_logs
    producer:
      compression: zstd
      required_acks: -1
    # Spans with prompts are large, and the exporter drops a message of over 1 MB, so batches are cut by size.
    sending_queue:
      sizer: bytes
      queue_size: 200000000
      batch:
        sizer: bytes
        min_size: 200000
        max_size: 900000

service:
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [kafka]
    logs:
      receivers: [otlp]
      exporters: [kafka]
