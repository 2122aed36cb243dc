# The whole chain on one machine, with made-up traffic. From the repository's root:
#   docker compose -f deploy/compose.yaml up --build
# Every port is on loopback. docs/deploying.md has the addresses.
name: tcva

x-tcva: &tcva
  build: {context: .., dockerfile: deploy/Dockerfile}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-kafka-image: &kafka-image apache/kafka:4.1.0

services:
  sidecar:
    <<: *tcva
    # A token is made at the first start, so that no two stacks share one.
    entrypoint: [sh, -ec]
    command:
      - |
        test -s /var/lib/tcva/token || python -c "import secrets; print(secrets.token_hex(20))" > /var/lib/tcva/token
        exec tcva serve
    environment: [OPENAI_API_KEY, ANTHROPIC_API_KEY]
    volumes:
      # The folder and not the file, so that an editor's save is seen and reloaded.
      - ./sidecar:/etc/tcva:ro
      - token:/var/lib/tcva
      - models:/var/cache/tcva
    ports: ["127.0.0.1:8642:8642"]
    depends_on:
      redis: {condition: service_healthy}
      topics: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8642/readyz')"]
      interval: 5s
      start_period: 2m
    stop_grace_period: 45s
    restart: unless-stopped

  demo:
    <<: *tcva
    entrypoint: [sh, -ec]
    command:
      - TCVA_TOKEN=$$(cat /var/lib/tcva/token) exec tcva demo --kafka kafka:19092 --watch http://sidecar:8642
    volumes: ["token:/var/lib/tcva:ro"]
    depends_on:
      sidecar: {condition: service_healthy}

  kafka:
    image: *kafka-image
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:19093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: STACK
      KAFKA_LISTENERS: HOST://:9092,STACK://:19092,CONTROLLER://:19093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,STACK://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,STACK:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LOG_RETENTION_HOURS: 24
    volumes: ["kafka:/var/lib/kafka/data"]
    ports: ["127.0.0.1:9092:9092"]
    restart: unless-stopped

  # The tool waits a minute for the broker.
  topics:
    image: *kafka-image
    entrypoint: [sh, -ec]
    command:
      - |
        for topic in otlp_spans otlp_logs; do
          /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --create --if-not-exists --topic $$topic --partitions 3
        done
    depends_on: [kafka]

  redis:
    image: redis:8.2-alpine
    command: [redis-server, --appendonly, "yes", --maxmemory, 1gb, --maxmemory-policy, noeviction]
    volumes: ["redis:/data"]
    healthcheck:
      test: redis-cli ping | grep -q PONG
      interval: 5s
      retries: 12
    restart: unless-stopped

  collector:
    image: otel/opentelemetry-collector:0.166.0
    command: [--config=/etc/otelcol/config.yaml]
    environment: {KAFKA_BROKERS: "kafka:19092", OTLP_HOST: 0.0.0.0}
    volumes: ["./otel-collector.yaml:/etc/otelcol/config.yaml:ro"]
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]
    depends_on:
      topics: {condition: service_completed_successfully}
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --enable-feature=exemplar-storage
      - --web.external-url=http://localhost:9090
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

  alertmanager:
    image: prom/alertmanager:v0.28.1
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
      - --web.external-url=http://localhost:9093
    volumes: ["./alertmanager:/etc/alertmanager:ro"]
    ports: ["127.0.0.1:9093:9093"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.2.1
    environment:
      # Anyone who reaches the port can look, and nobody can log in with the well-known admin password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/tcva.json
      # Everything with which Grafana would call home.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
      GF_SNAPSHOTS_EXTERNAL_ENABLED: "false"
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/tcva.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/tcva.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/tcva.json:ro
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped

volumes: {kafka: {}, models: {}, prometheus: {}, redis: {}, token: {}}
