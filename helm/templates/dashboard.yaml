{{- with .Values.dashboard }}
{{- if .enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tcva.metadata" (dict "root" $ "suffix" "-dashboard" "labels" .labels "annotations" .annotations) | nindent 2 }}
data:
  tcva.json: {{ $.Files.Get "files/dashboard.json" | mustFromJson | toJson | quote }}
{{- end }}
{{- end }}
