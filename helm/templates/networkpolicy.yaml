{{- with .Values.networkPolicy }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "tcva.metadata" (dict "root" $) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "tcva.selector" (list $ "sidecar") | nindent 6 }}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  {{- /* A rule with no peers would let everyone in. */}}
  {{- with .from }}
  ingress:
    - ports: [{port: http}]
      from: {{- toYaml . | nindent 8 }}
  {{- end }}
  {{- with .egress }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- if $.Values.trialRedis.enabled }}
    - ports: [{port: 6379}]
      to:
        - podSelector:
            matchLabels: {{- include "tcva.selector" (list $ "redis") | nindent 14 }}
    {{- end }}
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
