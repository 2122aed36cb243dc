{{/* Short enough that the Redis StatefulSet's name stays within its 52 characters. A Service's name has no dots. */}}
{{- define "tcva.name" -}}
{{- $own := ternary .Release.Name (print .Release.Name "-tcva") (contains "tcva" .Release.Name) -}}
{{- $name := .Values.fullnameOverride | default $own | replace "." "-" -}}
{{- if gt (len $name) 46 -}}
{{ trunc 39 $name }}-{{ sha256sum $name | trunc 6 }}
{{- else -}}
{{ $name }}
{{- end -}}
{{- end }}

{{/* Take (list $ component). The component keeps Redis out of the sidecar's Service and disruption budget. */}}
{{- define "tcva.selector" -}}
app.kubernetes.io/name: {{ (first .).Chart.Name }}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "tcva.labels" -}}
{{ include "tcva.selector" . }}
{{- with first . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}
{{- end }}

{{/* The metadata of one of the sidecar's objects. Takes $, and optionally a suffix, labels and annotations. */}}
{{- define "tcva.metadata" -}}
name: {{ include "tcva.name" .root }}{{ .suffix }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- $own := include "tcva.labels" (list .root (.component | default "sidecar")) | fromYaml }}
  {{- merge $own (.labels | default dict) | toYaml | nindent 2 }}
{{- with .annotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "tcva.hasRedis" -}}
{{ if or .Values.trialRedis.enabled (.Values.config).redis }}true{{ end }}
{{- end }}

{{- define "tcva.tokenSecret" -}}
{{ .Values.token.existingSecret | default (print (include "tcva.name" .) "-token") }}
{{- end }}

{{- define "tcva.redisPassword" -}}
secretKeyRef:
  name: {{ .Values.trialRedis.existingSecret | default (print (include "tcva.name" .) "-redis") }}
  key: password
{{- end }}

{{/* A Secret with one random value that upgrades keep. Takes what tcva.metadata does, and a key. */}}
{{- define "tcva.generatedSecret" -}}
{{- $present := lookup "v1" "Secret" .root.Release.Namespace (print (include "tcva.name" .root) .suffix) -}}
apiVersion: v1
kind: Secret
metadata: {{- include "tcva.metadata" . | nindent 2 }}
data:
  {{ .key | quote }}: {{ dig "data" .key "" $present | default (randAlphaNum 40 | b64enc) }}
{{- end }}

{{/* Whole seconds, rounded up, of one of the config's durations. */}}
{{- define "tcva.seconds" -}}
{{- $units := dict "" 1 "ms" 0.001 "s" 1 "m" 60 "h" 3600 "d" 86400 "w" 604800 -}}
{{- $text := toString . | trim -}}
{{ mulf (regexFind "^[0-9.]+" $text) (regexFind "[a-z]*$" $text | get $units) | ceil | int }}
{{- end }}
