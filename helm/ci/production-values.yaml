# Kafka with SASL, a Redis of your own, a paid judge, existing Secrets, and every optional object.
image: {repository: registry.example.com/tcva-sidecar}
token: {existingSecret: tcva-access}
# Holds OPENAI_API_KEY and TCVA_REDIS_PASSWORD.
envFrom: [{secretRef: {name: tcva-credentials}}]
secretMounts: [kafka-login]
# Without the local judge a replica is small.
resources:
  requests: {cpu: 250m, memory: 400Mi}
  limits: {memory: 1Gi}

config:
  kafka:
    brokers: [kafka-0.kafka.svc:9093, kafka-1.kafka.svc:9093]
    topics: {otlp_spans: otlp_traces, otlp_logs: otlp_logs}
    sasl:
      mechanism: SCRAM-SHA-512
      username: tcva
      password: {file: /etc/tcva-secrets/kafka-login/password}
  redis: rediss://redis.data.svc:6379
  judge: openai/gpt-6-luna
  budget: {usd: 50, tokens: 200000000}
  shutdown_grace: 1m
  domains:
    medical: {temperature: strict, match: {service.name: clinic-*}}
    chat: {temperature: lenient, match: {service.name: "*"}}
  tenants:
    acme: {temperature: 0.3}
domainOrder: [medical, chat]

keda:
  enabled: true
  minReplicas: 2
  maxReplicas: 6
  authenticationRef: kafka-login
  prometheusUrl: http://prometheus-operated.monitoring.svc:9090
serviceMonitor: {enabled: true, labels: {release: monitoring}}
prometheusRule: {enabled: true, labels: {release: monitoring}, docsUrl: https://git.example.com/tcva-sidecar/blob/main/docs}
dashboard: {enabled: true}
ingress: {enabled: true, host: tcva.example.com, className: internal, tlsSecret: tcva-tls}
networkPolicy:
  enabled: true
  from:
    - namespaceSelector:
        matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [monitoring, ingress]}]
