{{- with .Values.ingress }}
{{- if .enabled }}
{{- $paths := dict "/" "Exact" "/api" "Prefix" "/static" "Prefix" }}
{{- if .traces }}{{ $_ := set $paths "/v1" "Prefix" }}{{ end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "tcva.metadata" (dict "root" $ "annotations" .annotations) | nindent 2 }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - {hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          {{- range $path, $type := $paths }}
          - path: {{ $path }}
            pathType: {{ $type }}
            backend:
              service: {name: {{ include "tcva.name" $ }}, port: {name: http}}
          {{- end }}
{{- end }}
{{- end }}
