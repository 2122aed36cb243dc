{{- with .Values.prometheusRule }}
{{- if .enabled }}
{{- $docs := .docsUrl | default "docs" | trimSuffix "/" }}
{{- $rules := $.Files.Get "files/rules.yml" | replace "runbook_url: docs/" (printf "runbook_url: %s/" $docs) | fromYaml }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "tcva.metadata" (dict "root" $ "labels" .labels) | nindent 2 }}
spec:
  groups: {{- required "files/rules.yml must be a link to deploy/prometheus/rules.yml" $rules.groups | toYaml | nindent 4 }}
{{- end }}
{{- end }}
