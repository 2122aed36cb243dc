{{- include "tcva.check" . -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "tcva.metadata" (dict "root" .) | nindent 2 }}
data:
  tcva.yaml: | {{- include "tcva.config" . | nindent 4 }}
