{{- with .Values.keda }}
{{- if and .enabled ($.Values.config).kafka }}
{{- $kafka := $.Values.config.kafka }}
{{- $name := include "tcva.name" $ }}
{{- $brokers := list }}
{{- range $kafka.brokers }}{{ $brokers = append $brokers (ternary . (print . ":9092") (regexMatch ":[0-9]+$" .)) }}{{ end }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{- include "tcva.metadata" (dict "root" $) | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ $name }}}
  minReplicaCount: {{ int .minReplicas }}
  maxReplicaCount: {{ int .maxReplicas }}
  triggers:
    {{- range $topic, $_ := $kafka.topics | default (dict "otlp_spans" "") }}
    - type: kafka
      metadata:
        bootstrapServers: {{ join "," $brokers | quote }}
        consumerGroup: {{ $kafka.group | default "tcva-sidecar" | quote }}
        topic: {{ quote $topic }}
        lagThreshold: {{ int $.Values.keda.lagThreshold | quote }}
        # A replica with no partition still judges from the shared inbox.
        allowIdleConsumers: "true"
      {{- if $.Values.keda.authenticationRef }}
      authenticationRef: {name: {{ quote $.Values.keda.authenticationRef }}}
      {{- else if $kafka.tls }}
        tls: enable
      {{- end }}
    {{- end }}
    {{- if .prometheusUrl }}
    - type: prometheus
      metadata:
        serverAddress: {{ quote .prometheusUrl }}
        query: max(tcva_inbox_items{kind="exchanges", namespace="{{ $.Release.Namespace }}", service="{{ $name }}"})
        threshold: {{ int .inboxThreshold | quote }}
    {{- end }}
{{- end }}
{{- end }}
