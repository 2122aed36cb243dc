# The sidecar's alerts. docs/alerts.md explains them, and rules.test.yml tests them.
# To make the runbooks links, put the address of your copy of the docs before each `docs/`.
groups:
  # The sidecar decides these. The rules only give them a name, a severity and a text.
  - name: tcva-quality
    rules:
      # While no replica exports an alert, as during a restart, its last value stands for ten minutes.
      - record: tcva:alert_firing:max
        expr: |
          max by (namespace, alert, tenant, domain, criterion, severity, version, baseline, signal) (
            last_over_time(tcva_alert_info[10m])
          )
          and on (namespace, alert, tenant, domain, criterion) (
            max by (namespace, alert, tenant, domain, criterion) (tcva_alert_firing)
            or max by (namespace, alert, tenant, domain, criterion) (last_over_time(tcva_alert_firing[10m]))
          ) == 1
      - alert: HallucinationSpike
        expr: tcva:alert_firing:max{alert="HallucinationSpike"}
        annotations: &quality
          summary: >-
            {{ $kind := or $labels.signal $labels.alert | toLower -}}
            {{ if match "^hallucinat" $kind }}More hallucinated answers
            {{- else if match "^refus" $kind }}More refusals or empty retrievals
            {{- else }}Lower {{ $labels.criterion }} scores{{ end }}{{ with $labels.version }} from {{ . }}{{ end }}
            for {{ or $labels.tenant "many tenants" }} in {{ $labels.domain }}
          description: >-
            {{ $of := printf "{namespace=%q,alert=%q,tenant=%q,domain=%q,criterion=%q}[10m])"
            $labels.namespace $labels.alert $labels.tenant $labels.domain $labels.criterion -}}
            {{ $score := match "^[Ss]core" (or $labels.signal $labels.alert) -}}
            {{ with print "last_over_time(tcva_alert_present_ratio" $of | query }}Now {{ if $score -}}
            {{ . | first | value | printf "%.2f" }}{{ else }}{{ . | first | value | humanizePercentage }}{{ end }}{{ end }}
            {{- with print "last_over_time(tcva_alert_present_low_ratio" $of | query }} ({{ if $score -}}
            {{ . | first | value | printf "%.2f" }}{{ else }}{{ . | first | value | humanizePercentage }}{{ end }}{{ end }}
            {{- with print "last_over_time(tcva_alert_present_high_ratio" $of | query }} to {{ if $score -}}
            {{ . | first | value | printf "%.2f" }}{{ else }}{{ . | first | value | humanizePercentage }}{{ end }}){{ end }},
            {{ if match "Floor|Ceiling" $labels.alert }}limit{{ else if $labels.baseline }}{{ $labels.baseline }} has
            {{- else }}usually{{ end }}
            {{ with print "last_over_time(tcva_alert_usual_ratio" $of | query }}{{ if $score -}}
            {{ . | first | value | printf "%.2f" }}{{ else }}{{ . | first | value | humanizePercentage }}{{ end }}{{ end }},
            over {{ with print "last_over_time(tcva_alert_answers" $of | query -}}
            {{ . | first | value | printf "%.0f" }}{{ end }} answers
            since about {{ with print "last_over_time(tcva_alert_start_timestamp_seconds" $of | query -}}
            {{ . | first | value | humanizeTimestamp | reReplaceAll ":00 \\+0000" "" }}{{ end }}.
          link: >-
            {{ with printf "last_over_time(tcva_alert_info{namespace=%q,alert=%q,tenant=%q,domain=%q,criterion=%q}[10m])"
            $labels.namespace $labels.alert $labels.tenant $labels.domain $labels.criterion | query -}}
            {{ . | first | label "link" }}{{ end }}
          runbook_url: docs/runbooks.md#{{ $labels.alert | toLower }}
      - alert: ScoreDrop
        expr: tcva:alert_firing:max{alert="ScoreDrop"}
        annotations: *quality
      - alert: RefusalSpike
        expr: tcva:alert_firing:max{alert="RefusalSpike"}
        annotations: *quality
      - alert: VersionWorse
        expr: tcva:alert_firing:max{alert="VersionWorse"}
        annotations: *quality
      - alert: HallucinationAboveCeiling
        expr: tcva:alert_firing:max{alert="HallucinationAboveCeiling"}
        annotations: *quality
      - alert: ScoreBelowFloor
        expr: tcva:alert_firing:max{alert="ScoreBelowFloor"}
        annotations: *quality
      - alert: RefusalAboveCeiling
        expr: tcva:alert_firing:max{alert="RefusalAboveCeiling"}
        annotations: *quality

  # While one of these fires, a quiet monitor does not mean good answers.
  - name: tcva-cannot-see
    rules:
      # increase() misses the value with which a counter appears, and with many tenants that is most of the count. So
      # it is added, unless Prometheus has only just begun to scrape an older replica, whose counts may be of any age.
      - record: instance:tcva_newly_scraped:15m
        expr: tcva_store_up and (process_start_time_seconds < time() - 900) unless tcva_store_up offset 15m
      - record: instance:tcva_newly_scraped:30m
        expr: tcva_store_up and (process_start_time_seconds < time() - 1800) unless tcva_store_up offset 30m
      - record: outcome:tcva_exchanges:increase15m
        expr: |
          sum by (namespace, outcome) (
            increase(tcva_exchanges_total[15m])
            or label_replace(min_over_time(tcva_exchanges_total[15m]) unless tcva_exchanges_total offset 15m, "part", "first", "", "")
              unless on (job, instance) instance:tcva_newly_scraped:15m
          )
      - record: domain_reason:tcva_exchanges:increase30m
        expr: |
          sum by (namespace, domain, reason) (
            increase(tcva_exchanges_total[30m])
            or label_replace(min_over_time(tcva_exchanges_total[30m]) unless tcva_exchanges_total offset 30m, "part", "first", "", "")
              unless on (job, instance) instance:tcva_newly_scraped:30m
          )
      - record: domain:tcva_exchanges:increase30m
        expr: sum by (namespace, domain) (domain_reason:tcva_exchanges:increase30m)
      # The screen or a budget may leave most exchanges out, and those say nothing about the judge or about lost scores.
      - record: draw:tcva_draws:increase15m
        expr: |
          sum by (namespace, draw) (
            increase(tcva_draws_total[15m])
            or label_replace(min_over_time(tcva_draws_total[15m]) unless tcva_draws_total offset 15m, "part", "first", "", "")
              unless on (job, instance) instance:tcva_newly_scraped:15m
          )
      - record: domain_draw:tcva_draws:increase30m
        expr: |
          sum by (namespace, domain, draw) (
            increase(tcva_draws_total[30m])
            or label_replace(min_over_time(tcva_draws_total[30m]) unless tcva_draws_total offset 30m, "part", "first", "", "")
              unless on (job, instance) instance:tcva_newly_scraped:30m
          )
      # Domains with enough exchanges to tell, and with enough drawn ones if some are left out.
      - record: domain:tcva_exchanges_enough:increase30m
        expr: |
          domain:tcva_exchanges:increase30m >= 30
          unless on (namespace, domain) (
            domain_draw:tcva_draws:increase30m{draw="left_out"} > 0
            unless on (namespace, domain) domain_draw:tcva_draws:increase30m{draw="drawn"} >= 30
          )
      - record: domain_criterion:tcva_scored:ratio30m
        expr: |
          sum by (namespace, domain, criterion) (
            increase(tcva_weighted_answers_total[30m])
            or label_replace(min_over_time(tcva_weighted_answers_total[30m]) unless tcva_weighted_answers_total offset 30m, "part", "first", "", "")
              unless on (job, instance) instance:tcva_newly_scraped:30m
          )
          / on (namespace, domain) group_left () sum by (namespace, domain) (
            increase(tcva_weighted_exchanges_total[30m])
            or label_replace(min_over_time(tcva_weighted_exchanges_total[30m]) unless tcva_weighted_exchanges_total offset 30m, "part", "first", "", "")
              unless on (job, instance) instance:tcva_newly_scraped:30m
          )
          and on (namespace, domain) domain:tcva_exchanges_enough:increase30m

      # A namespace is missed for a day after its last replica. Silence the alert if you removed it on purpose.
      - alert: SidecarDown
        expr: |
          group by (namespace) (last_over_time(tcva_store_up[1d])) unless on (namespace) tcva_store_up
          or absent_over_time(tcva_store_up[1d])
        for: 3m
        labels: {severity: page}
        annotations:
          summary: >-
            No replica of the sidecar{{ with $labels.namespace }} in {{ . }}{{ end }} answers Prometheus,
            so nothing is watched
          runbook_url: docs/runbooks.md#sidecardown
      - alert: SidecarReplicaDown
        expr: up == 0 and on (job, instance) last_over_time(tcva_store_up[1d])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The replica {{ $labels.instance }} does not answer Prometheus
          runbook_url: docs/runbooks.md#sidecardown
      - alert: StoreDown
        expr: max by (namespace) (tcva_store_up) == 0
        for: 3m
        labels: {severity: page}
        annotations:
          summary: No replica reaches the store, so nothing is judged and alerts stand still
          runbook_url: docs/runbooks.md#storedown
      - alert: KafkaDisconnected
        expr: max by (namespace) (tcva_kafka_connected) == 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: No replica is reading Kafka
          runbook_url: docs/runbooks.md#kafkadisconnected
      - alert: DetectorStalled
        expr: time() - max by (namespace) (tcva_detector_timestamp_seconds) > 600
        for: 2m
        labels: {severity: page}
        annotations:
          summary: The detector last ran {{ $value | humanizeDuration }} ago, so no alert begins or ends
          runbook_url: docs/runbooks.md#detectorstalled
      - alert: LedgerFailing
        expr: |
          min by (namespace, projection) (tcva_projection_up) == 0
          or max by (namespace) (min_over_time(tcva_journal_entries[5m])) > 100000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ with $labels.projection }}The ledger's {{ . }} projection fails
            {{- else }}{{ $value | humanize }} results wait to be added to the ledger{{ end }}
          runbook_url: docs/runbooks.md#ledgerfailing
      - alert: JudgeFailing
        expr: |
          avg by (namespace, judge) (avg_over_time(tcva_judge_up[5m])) < 0.5
          or (sum by (namespace) (outcome:tcva_exchanges:increase15m{outcome="failed"}) >= 5)
            / sum by (namespace) (draw:tcva_draws:increase15m{draw="drawn"} > 0) > 0.2
        for: 3m
        labels: {severity: page}
        annotations:
          summary: >-
            {{ with $labels.judge }}The judge {{ . }} is down, and work waits for it
            {{- else }}The judge fails on {{ $value | humanizePercentage }} of exchanges{{ end }}
          runbook_url: docs/runbooks.md#judgefailing
      # Fresh work is judged first, so a backlog can grow while the delay looks fine. Each queue is watched as well.
      - alert: DelayGrowing
        expr: |
          label_replace(
            histogram_quantile(0.5, sum by (namespace, le) (rate(tcva_delay_seconds_bucket[10m]))) > 300,
            "place", "scores", "", "")
          or label_replace(
            (max by (namespace) (tcva_inbox_items{kind="exchanges"}) > 1000)
              > max by (namespace) (tcva_inbox_items{kind="exchanges"} offset 15m)
            or sum by (namespace) (increase(tcva_exchanges_total{reason=~"inbox_full|expired|overload"}[10m])) > 0,
            "place", "inbox", "", "")
          or label_replace(
            (sum by (namespace) (tcva_kafka_lag_records) > 1000)
              > sum by (namespace) (tcva_kafka_lag_records offset 15m),
            "place", "kafka", "", "")
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ if eq $labels.place "scores" }}Half of the scores come over {{ $value | humanizeDuration }} late
            {{- else if eq $labels.place "inbox" }}The judge is not keeping up with the inbox
            {{- else }}{{ $value | printf "%.0f" }} records wait in Kafka, and more keep coming{{ end }}
          runbook_url: docs/runbooks.md#delaygrowing
      # Held against the same half hour a week ago, else a day ago, else an hour ago, so nights and weekends are quiet.
      # Domains like `chat@staging` are not production, and may fall silent.
      - alert: TrafficGone
        expr: |
          (
            domain:tcva_exchanges:increase30m{domain!~".*@.*"} offset 1w
            or domain:tcva_exchanges:increase30m{domain!~".*@.*"} offset 1d
            or domain:tcva_exchanges:increase30m{domain!~".*@.*"} offset 1h
          ) >= 30
          unless domain:tcva_exchanges:increase30m > 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: No exchange in {{ $labels.domain }} for 30 minutes, where about {{ $value | printf "%.0f" }} are usual
          runbook_url: docs/runbooks.md#trafficgone
      - alert: BudgetSpent
        expr: |
          sum by (namespace, domain) (domain_reason:tcva_exchanges:increase30m{reason="budget"})
          / sum by (namespace, domain) (
            domain_reason:tcva_exchanges:increase30m{reason="budget"} or domain_draw:tcva_draws:increase30m{draw="drawn"}
          ) > 0.2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of exchanges in {{ $labels.domain }} go unjudged for want of budget"
          runbook_url: docs/runbooks.md#budgetspent
      - alert: UnscoredJump
        expr: |
          (
            avg_over_time(domain_criterion:tcva_scored:ratio30m[3d] offset 30m) - domain_criterion:tcva_scored:ratio30m
            or avg_over_time(domain_criterion:tcva_scored:ratio30m[3d] offset 30m)
          ) > 0.25
          and on (namespace, domain) domain:tcva_exchanges_enough:increase30m
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            The share of exchanges in {{ $labels.domain }} with no {{ $labels.criterion }} score is up by
            {{ $value | humanizePercentage }}
          runbook_url: docs/runbooks.md#unscoredjump
      - alert: ConfigRejected
        expr: min by (namespace) (tcva_config_last_reload_successful) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The config file has a mistake, and the sidecar runs on an older one
          runbook_url: docs/runbooks.md#configrejected
