# The sidecar's config in the compose stack. Changes to temperatures and judges apply as soon as it is saved.
listen: 0.0.0.0:8642
token: {file: /var/lib/tcva/token}
console: {url: "http://localhost:8642"}
kafka:
  brokers: ["kafka:19092"]
  topics: {otlp_spans: otlp_traces, otlp_logs: otlp_logs}
  start: oldest
redis: redis://redis:6379
judge: local
domains:
  medical: {temperature: strict}
  chat: {temperature: lenient}
