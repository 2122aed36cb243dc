# promtool test rules deploy/prometheus/rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 1m
tests:
  - name: two replicas give one alert, with the figures, and it ends with the gauge
    interval: 1m
    input_series:
      - series: tcva_alert_firing{instance="a", alert="HallucinationSpike", tenant="a\"c}me", domain="billing", criterion="faithfulness"}
        values: 1x5 0x5
      - series: tcva_alert_firing{instance="b", alert="HallucinationSpike", tenant="a\"c}me", domain="billing", criterion="faithfulness"}
        values: 1x3 stale
      - series: tcva_alert_info{instance="a", alert="HallucinationSpike", tenant="a\"c}me", domain="billing", criterion="faithfulness", severity="page", link="http://console/#/series?a=b&c=d"}
        values: 1x5 stale
      - series: tcva_alert_usual_ratio{instance="a", alert="HallucinationSpike", tenant="a\"c}me", domain="billing", criterion="faithfulness"}
        values: 0.031x5
      - series: tcva_alert_present_ratio{instance="a", alert="HallucinationSpike", tenant="a\"c}me", domain="billing", criterion="faithfulness"}
        values: 0.42x5
      - series: tcva_alert_present_low_ratio{instance="a", alert="HallucinationSpike", tenant="a\"c}me", domain="billing", criterion="faithfulness"}
        values: 0.3x5
      - series: tcva_alert_present_high_ratio{instance="a", alert="HallucinationSpike", tenant="a\"c}me", domain="billing", criterion="faithfulness"}
        values: 0.55x5
      - series: tcva_alert_answers{instance="a", alert="HallucinationSpike", tenant="a\"c}me", domain="billing", criterion="faithfulness"}
        values: 57x5
      - series: tcva_alert_start_timestamp_seconds{instance="a", alert="HallucinationSpike", tenant="a\"c}me", domain="billing", criterion="faithfulness"}
        values: 1798880400x5
    alert_rule_test:
      - eval_time: 2m
        alertname: HallucinationSpike
        exp_alerts:
          - exp_labels: {alert: HallucinationSpike, tenant: 'a"c}me', domain: billing, criterion: faithfulness, severity: page}
            exp_annotations:
              summary: More hallucinated answers for a"c}me in billing
              description: Now 42% (30% to 55%), usually 3.1%, over 57 answers since about 2027-01-02 09:00 UTC.
              link: http://console/#/series?a=b&c=d
              runbook_url: docs/runbooks.md#hallucinationspike
      - {eval_time: 2m, alertname: ScoreDrop}
      - {eval_time: 6m, alertname: HallucinationSpike}

  - name: a domain's floor holds through a restart, but not for ever
    interval: 1m
    input_series:
      - series: tcva_alert_firing{alert="ScoreBelowFloor", domain="chat", criterion="relevance"}
        values: 1x2 stale
      - series: tcva_alert_info{alert="ScoreBelowFloor", domain="chat", criterion="relevance", severity="warning", link="here"}
        values: 1x2 stale
      - series: tcva_alert_usual_ratio{alert="ScoreBelowFloor", domain="chat", criterion="relevance"}
        values: 0.8x2 stale
      - series: tcva_alert_present_ratio{alert="ScoreBelowFloor", domain="chat", criterion="relevance"}
        values: 0.613x2 stale
      - series: tcva_alert_answers{alert="ScoreBelowFloor", domain="chat", criterion="relevance"}
        values: 2000000x2 stale
      - series: tcva_alert_start_timestamp_seconds{alert="ScoreBelowFloor", domain="chat", criterion="relevance"}
        values: 1798880460x2 stale
    alert_rule_test:
      - eval_time: 8m
        alertname: ScoreBelowFloor
        exp_alerts:
          - exp_labels: {alert: ScoreBelowFloor, domain: chat, criterion: relevance, severity: warning}
            exp_annotations:
              summary: Lower relevance scores for many tenants in chat
              description: Now 0.61, limit 0.80, over 2000000 answers since about 2027-01-02 09:01 UTC.
              link: here
              runbook_url: docs/runbooks.md#scorebelowfloor
      - {eval_time: 14m, alertname: ScoreBelowFloor}

  - name: a healthy sidecar raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="tcva", instance="a"}', values: 1x120}
      - {series: 'up{job="other", instance="z"}', values: 0x120}
      - {series: 'tcva_store_up{job="tcva", instance="a"}', values: 1x120}
      - {series: tcva_kafka_connected, values: 1x120}
      - {series: tcva_kafka_lag_records, values: 50000-300x120}
      - {series: 'tcva_inbox_items{kind="exchanges"}', values: 10+1x120}
      - {series: tcva_detector_timestamp_seconds, values: 0+60x120}
      - {series: tcva_config_last_reload_successful, values: 1x120}
      - {series: 'tcva_judge_up{judge="local"}', values: 1x50 0 1x69}
      - {series: 'tcva_exchanges_total{domain="chat", outcome="judged"}', values: 0+20x120}
      - {series: 'tcva_exchanges_total{domain="chat", outcome="failed"}', values: 0+1x120}
      - {series: 'tcva_exchanges_total{domain="chat", outcome="skipped", reason="budget"}', values: 0+1x120}
      - {series: 'tcva_exchanges_total{domain="rare", outcome="judged"}', values: 0+1x10 10x109}
      - {series: 'tcva_weighted_answers_total{domain="chat", criterion="faithfulness"}', values: 0+8x120}
      - {series: 'tcva_weighted_exchanges_total{domain="chat"}', values: 0+22x120}
      - {series: 'tcva_draws_total{domain="chat", draw="drawn"}', values: 0+21x120}
      - {series: 'tcva_draws_total{domain="chat", draw="left_out"}', values: 0+1x120}
      - {series: 'tcva_delay_seconds_bucket{le="5"}', values: 0+20x120}
      - {series: 'tcva_delay_seconds_bucket{le="+Inf"}', values: 0+21x120}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[2h])', eval_time: 2h, exp_samples: []}

  - name: the sidecar goes away
    interval: 1m
    input_series:
      - {series: 'up{job="tcva", instance="a"}', values: 1x5 0x20}
      - {series: 'tcva_store_up{job="tcva", instance="a"}', values: 1x5 stale}
    alert_rule_test:
      - {eval_time: 7m, alertname: SidecarDown}
      - eval_time: 10m
        alertname: SidecarDown
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: No replica of the sidecar answers Prometheus, so nothing is watched
              runbook_url: docs/runbooks.md#sidecardown
    promql_expr_test:
      - expr: count(ALERTS{alertname="SidecarReplicaDown", instance="a", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: "{}", value: 1}]

  - name: what it depends on fails
    interval: 1m
    input_series:
      - {series: tcva_store_up, values: 0x30}
      - {series: tcva_kafka_connected, values: 0x30}
      - {series: tcva_detector_timestamp_seconds, values: 60x30}
      - {series: tcva_config_last_reload_successful, values: 0x30}
      - {series: 'tcva_judge_up{judge="gpt"}', values: 0x30}
      - {series: 'tcva_exchanges_total{domain="chat", outcome="judged"}', values: 0+2x30}
      - {series: 'tcva_exchanges_total{domain="chat", outcome="failed"}', values: 0+4x30}
      - {series: 'tcva_exchanges_total{domain="chat", outcome="skipped", reason="budget"}', values: 0+4x30}
      - {series: 'tcva_draws_total{domain="chat", draw="drawn"}', values: 0+6x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="StoreDown"}', value: 1}
          - {labels: '{alertname="KafkaDisconnected"}', value: 1}
          - {labels: '{alertname="DetectorStalled"}', value: 1}
          - {labels: '{alertname="ConfigRejected"}', value: 1}
          - {labels: '{alertname="BudgetSpent"}', value: 1}
          - {labels: '{alertname="JudgeFailing"}', value: 2}
    alert_rule_test:
      - eval_time: 30m
        alertname: JudgeFailing
        exp_alerts:
          - exp_labels: {severity: page, judge: gpt}
            exp_annotations: {summary: "The judge gpt is down, and work waits for it", runbook_url: "docs/runbooks.md#judgefailing"}
          - exp_labels: {severity: page}
            exp_annotations: {summary: The judge fails on 66.67% of exchanges, runbook_url: "docs/runbooks.md#judgefailing"}

  - name: every queue grows
    interval: 1m
    input_series:
      - {series: tcva_kafka_lag_records, values: 0+500x40}
      - {series: 'tcva_inbox_items{kind="exchanges"}', values: 0+500x40}
      - {series: 'tcva_delay_seconds_bucket{le="300"}', values: 0x40}
      - {series: 'tcva_delay_seconds_bucket{le="900"}', values: 0+10x40}
      - {series: 'tcva_delay_seconds_bucket{le="+Inf"}', values: 0+10x40}
    alert_rule_test:
      - eval_time: 40m
        alertname: DelayGrowing
        exp_alerts:
          - exp_labels: {severity: warning, place: scores}
            exp_annotations: {summary: Half of the scores come over 10m 0s late, runbook_url: "docs/runbooks.md#delaygrowing"}
          - exp_labels: {severity: warning, place: inbox}
            exp_annotations: {summary: The judge is not keeping up with the inbox, runbook_url: "docs/runbooks.md#delaygrowing"}
          - exp_labels: {severity: warning, place: kafka}
            exp_annotations: {summary: "20000 records wait in Kafka, and more keep coming", runbook_url: "docs/runbooks.md#delaygrowing"}

  - name: one domain falls silent, one loses its scores, and one loses them across a restart
    interval: 1m
    input_series:
      - {series: tcva_store_up, values: 1x160}
      - {series: 'tcva_exchanges_total{domain="silent"}', values: 0+10x120 1200x40}
      - {series: 'tcva_exchanges_total{domain="silent@staging"}', values: 0+10x120 1200x40}
      - {series: 'tcva_exchanges_total{domain="blind"}', values: 0+10x160}
      - {series: 'tcva_weighted_answers_total{domain="blind", criterion="faithfulness"}', values: 0+9x120 1081+1x40}
      - {series: 'tcva_weighted_exchanges_total{domain="blind"}', values: 0+10x160}
      - {series: 'tcva_exchanges_total{domain="restarted"}', values: 0+10x160}
      - {series: 'tcva_weighted_answers_total{domain="restarted", criterion="faithfulness"}', values: 0+9x100 stale}
      - {series: 'tcva_weighted_exchanges_total{domain="restarted"}', values: 0+10x160}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 100m, exp_samples: []}
      - expr: count by (alertname, domain) (ALERTS{alertstate="firing"})
        eval_time: 155m
        exp_samples:
          - {labels: '{alertname="TrafficGone", domain="silent"}', value: 1}
          - {labels: '{alertname="UnscoredJump", domain="blind"}', value: 1}
          - {labels: '{alertname="UnscoredJump", domain="restarted"}', value: 1}

  - name: a night as quiet as the last is no loss of traffic
    interval: 1m
    input_series:
      - {series: 'tcva_exchanges_total{domain="office"}', values: 0+10x120 1200x1318 1200+10x120 2400x100}
    alert_rule_test:
      - {eval_time: 1600m, alertname: TrafficGone}

  - name: production is lost while staging runs
    interval: 1m
    input_series:
      - {series: 'tcva_store_up{namespace="production", instance="a"}', values: 1x5 stale}
      - {series: 'tcva_store_up{namespace="staging", instance="b"}', values: 1x5 stale}
      - {series: 'tcva_store_up{namespace="staging", instance="c"}', values: _x6 1x60}
    alert_rule_test:
      - {eval_time: 7m, alertname: SidecarDown}
      - eval_time: 60m
        alertname: SidecarDown
        exp_alerts:
          - exp_labels: {severity: page, namespace: production}
            exp_annotations:
              summary: No replica of the sidecar in production answers Prometheus, so nothing is watched
              runbook_url: docs/runbooks.md#sidecardown

  - name: a sidecar that was never scraped is down
    interval: 1m
    input_series: []
    promql_expr_test:
      - expr: count(ALERTS{alertname="SidecarDown", alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: "{}", value: 1}]

  - name: each namespace's alert has its own figures
    interval: 1m
    input_series:
      - {series: 'tcva_alert_firing{namespace="production", alert="RefusalSpike", domain="chat"}', values: 1x5}
      - {series: 'tcva_alert_info{namespace="production", alert="RefusalSpike", domain="chat", severity="page", link="production"}', values: 1x5}
      - {series: 'tcva_alert_present_ratio{namespace="production", alert="RefusalSpike", domain="chat"}', values: 0.4x5}
      - {series: 'tcva_alert_usual_ratio{namespace="production", alert="RefusalSpike", domain="chat"}', values: 0.04x5}
      - {series: 'tcva_alert_answers{namespace="production", alert="RefusalSpike", domain="chat"}', values: 40x5}
      - {series: 'tcva_alert_start_timestamp_seconds{namespace="production", alert="RefusalSpike", domain="chat"}', values: 1798880400x5}
      - {series: 'tcva_alert_firing{namespace="staging", alert="RefusalSpike", domain="chat"}', values: 1x5}
      - {series: 'tcva_alert_info{namespace="staging", alert="RefusalSpike", domain="chat", severity="page", link="staging"}', values: 1x5}
      - {series: 'tcva_alert_present_ratio{namespace="staging", alert="RefusalSpike", domain="chat"}', values: 0.9x5}
      - {series: 'tcva_alert_usual_ratio{namespace="staging", alert="RefusalSpike", domain="chat"}', values: 0.09x5}
      - {series: 'tcva_alert_answers{namespace="staging", alert="RefusalSpike", domain="chat"}', values: 90x5}
      - {series: 'tcva_alert_start_timestamp_seconds{namespace="staging", alert="RefusalSpike", domain="chat"}', values: 1798880400x5}
    alert_rule_test:
      - eval_time: 2m
        alertname: RefusalSpike
        exp_alerts:
          - exp_labels: {namespace: production, alert: RefusalSpike, domain: chat, severity: page}
            exp_annotations:
              summary: More refusals or empty retrievals for many tenants in chat
              description: Now 40%, usually 4%, over 40 answers since about 2027-01-02 09:00 UTC.
              link: production
              runbook_url: docs/runbooks.md#refusalspike
          - exp_labels: {namespace: staging, alert: RefusalSpike, domain: chat, severity: page}
            exp_annotations:
              summary: More refusals or empty retrievals for many tenants in chat
              description: Now 90%, usually 9%, over 90 answers since about 2027-01-02 09:00 UTC.
              link: staging
              runbook_url: docs/runbooks.md#refusalspike

  - name: counters that appear and never rise again are counted, once
    interval: 1m
    input_series:
      - {series: tcva_store_up, values: 1x100}
      - {series: process_start_time_seconds, values: 0x100}
      - {series: 'tcva_exchanges_total{tenant="a", domain="chat", outcome="judged"}', values: 0+1x100}
      - {series: 'tcva_exchanges_total{tenant="a", domain="chat", outcome="failed"}', values: _x40 5x60}
      - {series: 'tcva_exchanges_total{tenant="a", domain="chat", outcome="skipped", reason="budget"}', values: _x40 5x60}
      - {series: 'tcva_exchanges_total{tenant="b", domain="chat", outcome="failed"}', values: _x40 5x60}
      - {series: 'tcva_exchanges_total{tenant="b", domain="chat", outcome="skipped", reason="budget"}', values: _x40 5x60}
      - {series: 'tcva_exchanges_total{tenant="c", domain="chat", outcome="failed"}', values: _x40 5x60}
      - {series: 'tcva_exchanges_total{tenant="c", domain="chat", outcome="skipped", reason="budget"}', values: _x40 5x60}
      - {series: 'tcva_draws_total{domain="chat", draw="drawn"}', values: 0+1x39 55+1x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="JudgeFailing"}', value: 1}
          - {labels: '{alertname="BudgetSpent"}', value: 1}
      - expr: sum(outcome:tcva_exchanges:increase15m{outcome="failed"})
        eval_time: 45m
        exp_samples: [{labels: "{}", value: 15}]
      - {expr: ALERTS, eval_time: 75m, exp_samples: []}

  - name: old failures of a replica that Prometheus has just found are not new
    interval: 1m
    input_series:
      - {series: tcva_store_up, values: 1x30}
      - {series: process_start_time_seconds, values: -86400x30}
      - {series: 'tcva_exchanges_total{domain="chat", outcome="judged"}', values: 100+1x30}
      - {series: 'tcva_exchanges_total{domain="chat", outcome="failed"}', values: 900x30}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS[30m])', eval_time: 30m, exp_samples: []}

  - name: a worse version is named, with the one beside it
    interval: 1m
    input_series:
      - {series: 'tcva_alert_firing{alert="VersionWorse", tenant="acme", domain="chat"}', values: 1x5}
      - {series: 'tcva_alert_info{alert="VersionWorse", tenant="acme", domain="chat", severity="page", link="here", version="v2", baseline="v1", signal="hallucinated"}', values: 1x5}
      - {series: 'tcva_alert_present_ratio{alert="VersionWorse", tenant="acme", domain="chat"}', values: 0.18x5}
      - {series: 'tcva_alert_usual_ratio{alert="VersionWorse", tenant="acme", domain="chat"}', values: 0.044x5}
      - {series: 'tcva_alert_answers{alert="VersionWorse", tenant="acme", domain="chat"}', values: 600x5}
      - {series: 'tcva_alert_start_timestamp_seconds{alert="VersionWorse", tenant="acme", domain="chat"}', values: 1798880400x5}
    alert_rule_test:
      - eval_time: 2m
        alertname: VersionWorse
        exp_alerts:
          - exp_labels:
              {alert: VersionWorse, tenant: acme, domain: chat, severity: page, version: v2, baseline: v1, signal: hallucinated}
            exp_annotations:
              summary: More hallucinated answers from v2 for acme in chat
              description: Now 18%, v1 has 4.4%, over 600 answers since about 2027-01-02 09:00 UTC.
              link: here
              runbook_url: docs/runbooks.md#versionworse

  - name: a budget that begins to bind is no loss of scores
    interval: 1m
    input_series:
      - {series: tcva_store_up, values: 1x160}
      - {series: 'tcva_exchanges_total{domain="chat", outcome="judged"}', values: 0+10x100 1002+2x60}
      - {series: 'tcva_exchanges_total{domain="chat", outcome="skipped", reason="budget"}', values: _x101 8+8x60}
      - {series: 'tcva_weighted_answers_total{domain="chat", criterion="faithfulness"}', values: 0+10x160}
      - {series: 'tcva_weighted_exchanges_total{domain="chat"}', values: 0+10x160}
      - {series: 'tcva_draws_total{domain="chat", draw="drawn"}', values: 0+10x100 1002+2x60}
      - {series: 'tcva_draws_total{domain="chat", draw="left_out"}', values: _x101 8+8x60}
    alert_rule_test:
      - {eval_time: 150m, alertname: UnscoredJump}

  - name: a screen that is switched on is no loss of scores, and hides none
    interval: 1m
    input_series:
      - {series: tcva_store_up, values: 1x160}
      - {series: 'tcva_exchanges_total{domain="sound", outcome="judged"}', values: 0+100x160}
      - {series: 'tcva_weighted_exchanges_total{domain="sound"}', values: 0+100x160}
      - {series: 'tcva_weighted_answers_total{domain="sound", criterion="faithfulness"}', values: 0+100x160}
      - {series: 'tcva_draws_total{domain="sound", draw="drawn"}', values: 0+100x100 10010+10x59}
      - {series: 'tcva_draws_total{domain="sound", draw="left_out"}', values: _x101 90+90x59}
      - {series: 'tcva_exchanges_total{domain="blind", outcome="judged"}', values: 0+100x160}
      - {series: 'tcva_weighted_exchanges_total{domain="blind"}', values: 0+100x160}
      - {series: 'tcva_weighted_answers_total{domain="blind", criterion="faithfulness"}', values: 0+100x100 10030+30x59}
      - {series: 'tcva_draws_total{domain="blind", draw="drawn"}', values: 0+10x160}
      - {series: 'tcva_draws_total{domain="blind", draw="left_out"}', values: 0+90x160}
      - {series: 'tcva_exchanges_total{domain="thin", outcome="judged"}', values: 0+10x160}
      - {series: 'tcva_weighted_exchanges_total{domain="thin"}', values: 0+10x160}
      - {series: 'tcva_weighted_answers_total{domain="thin", criterion="faithfulness"}', values: 0+10x100 1000x59}
      - {series: 'tcva_draws_total{domain="thin", draw="drawn"}', values: 0+10x100 1000x59}
      - {series: 'tcva_draws_total{domain="thin", draw="left_out"}', values: _x101 10+10x59}
    promql_expr_test:
      - expr: count by (alertname, domain) (ALERTS{alertstate="firing"})
        eval_time: 150m
        exp_samples: [{labels: '{alertname="UnscoredJump", domain="blind"}', value: 1}]

  - name: behind the screen, the judge fails on all that it is sent, and the budget pays for half
    interval: 1m
    input_series:
      - {series: tcva_store_up, values: 1x40}
      - {series: 'tcva_exchanges_total{domain="chat", outcome="judged"}', values: 0+90x40}
      - {series: 'tcva_exchanges_total{domain="chat", outcome="failed"}', values: 0+5x40}
      - {series: 'tcva_exchanges_total{domain="chat", outcome="skipped", reason="budget"}', values: 0+5x40}
      - {series: 'tcva_draws_total{domain="chat", draw="drawn"}', values: 0+5x40}
      - {series: 'tcva_draws_total{domain="chat", draw="left_out"}', values: 0+95x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="JudgeFailing"}', value: 1}
          - {labels: '{alertname="BudgetSpent"}', value: 1}
