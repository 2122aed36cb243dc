{{- with .Values.persistence }}
{{- if and .enabled (not .existingClaim) (not (include "tcva.hasRedis" $)) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{- include "tcva.metadata" (dict "root" $ "annotations" (dict "helm.sh/resource-policy" "keep")) | nindent 2 }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ .size }}}
{{- end }}
{{- end }}
