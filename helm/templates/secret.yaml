{{- if not .Values.token.existingSecret }}
{{ include "tcva.generatedSecret" (dict "root" . "suffix" "-token" "key" .Values.token.key) }}
{{- end }}
