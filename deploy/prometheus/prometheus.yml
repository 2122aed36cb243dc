# Prometheus in the compose stack.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: tcva
    static_configs:
      - targets: ["sidecar:8642"]
        # Kubernetes adds this label by itself. The rules and the dashboard tell deployments apart by it.
        labels: {namespace: compose}
