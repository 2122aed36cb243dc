{{- if .Values.serviceAccount.create }}
{{- $metadata := include "tcva.metadata" (dict "root" . "annotations" .Values.serviceAccount.annotations) | fromYaml }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- set $metadata "name" (.Values.serviceAccount.name | default $metadata.name) | toYaml | nindent 2 }}
automountServiceAccountToken: false
{{- end }}
