"""Results out: Prometheus, OpenTelemetry and Kafka."""
