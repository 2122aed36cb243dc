# An example that routes by tenant and makes one incident one notification. Put your own receivers in.
route:
  receiver: warnings
  # An incident's alerts share a domain, however many tenants and signals it touches.
  group_by: [namespace, domain]
  group_wait: 30s
  group_interval: 2m
  repeat_interval: 4h
  routes:
    # A tenant with a team of its own. Without `continue: true`, nobody else is told.
    - matchers: [tenant="acme"]
      receiver: acme
    - matchers: [severity="page"]
      receiver: on-call

# Each rule holds within one namespace, so that an alert in staging hides none in production.
inhibit_rules:
  # A drop across a domain speaks for its tenants.
  - source_matchers: [alert!="", tenant="", severity="page"]
    target_matchers: [tenant!=""]
    equal: [namespace, domain, alertname, criterion]
  - source_matchers: [alertname="HallucinationSpike", tenant="", severity="page"]
    target_matchers: [alertname="ScoreDrop", criterion="faithfulness"]
    equal: [namespace, domain]
  # Hallucinations lower the faithfulness score too.
  - source_matchers: [alertname="HallucinationSpike"]
    target_matchers: [alertname="ScoreDrop", criterion="faithfulness"]
    equal: [namespace, tenant, domain]
  # Of the reasons why the monitor cannot see, the cause speaks for its effects.
  - source_matchers: [alertname=~"SidecarDown|StoreDown|KafkaDisconnected|JudgeFailing"]
    target_matchers: [alertname=~"TrafficGone|DelayGrowing|UnscoredJump"]
    equal: [namespace]
  - source_matchers: [alertname=~"SidecarDown|StoreDown"]
    target_matchers: [alertname=~"SidecarReplicaDown|DetectorStalled|KafkaDisconnected"]
    equal: [namespace]
  - source_matchers: [alertname="RefusalSpike"]
    target_matchers: [alertname="UnscoredJump"]
    equal: [namespace, domain]

receivers:
  - name: on-call
    webhook_configs:
      - url: http://127.0.0.1:5001/on-call
  - name: warnings
    webhook_configs:
      - url: http://127.0.0.1:5001/warnings
  - name: acme
    webhook_configs:
      - url: http://127.0.0.1:5001/acme
