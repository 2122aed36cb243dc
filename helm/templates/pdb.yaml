{{- if .Values.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "tcva.metadata" (dict "root" .) | nindent 2 }}
spec:
  # Unlike minAvailable, this lets a node with the only replica be drained.
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  # While Kafka or Redis is down no pod is ready, and that must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "tcva.selector" (list . "sidecar") | nindent 6 }}
{{- end }}
