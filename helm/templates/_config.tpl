{{/* The config file: the user's keys, and those that follow from the release. */}}
{{- define "tcva.config" -}}
{{- $config := omit (deepCopy (.Values.config | default dict)) "domains" -}}
{{- $_ := set $config "listen" "0.0.0.0:8642" -}}
{{- /* A file and not a variable, so that a replaced token needs no restart. */ -}}
{{- $_ := set $config "token" (dict "file" "/etc/tcva-token/token") -}}
{{- if .Values.trialRedis.enabled -}}
{{- $_ := set $config "redis" (printf "redis://%s-redis:6379" (include "tcva.name" .)) -}}
{{- end -}}
{{- $console := $config.console | default dict -}}
{{- $_ := set $config "console" (set $console "url" ($console.url | default (include "tcva.consoleUrl" .))) -}}
{{ toYaml $config }}
{{- with (.Values.config).domains }}
domains:
  {{- range $name := concat ($.Values.domainOrder | default list) (keys . | sortAlpha) | uniq }}
  {{- dict $name (get $.Values.config.domains $name | default dict) | toYaml | nindent 2 }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Where links in alerts lead: to the Ingress, else to a port-forward. */}}
{{- define "tcva.consoleUrl" -}}
{{- with .Values.ingress -}}
{{ if .enabled }}http{{ if .tlsSecret }}s{{ end }}://{{ .host }}{{ else }}http://localhost:8642{{ end }}
{{- end -}}
{{- end }}

{{/* Refuses values that would install and then misbehave. */}}
{{- define "tcva.check" -}}
{{- $config := .Values.config | default dict -}}
{{- if and (or (gt (int .Values.replicaCount) 1) .Values.keda.enabled) (not (include "tcva.hasRedis" .)) -}}
{{- fail "several replicas need Redis, or each would count and alert on a part of the traffic: set config.redis, or trialRedis.enabled=true for a trial" -}}
{{- end -}}
{{- if and .Values.trialRedis.enabled $config.redis -}}
{{- fail "set either config.redis or trialRedis.enabled" -}}
{{- end -}}
{{- if regexMatch "://[^/]*:[^/]*@|[?&]password=" (toJson $config.redis) -}}
{{- fail "config.redis holds a password, which would end up in a ConfigMap: put TCVA_REDIS_PASSWORD in a Secret and name that in envFrom" -}}
{{- end -}}
{{- if $config.listen -}}
{{- fail "leave out config.listen: the chart sets it, and service.port is the port that others use" -}}
{{- end -}}
{{- if $config.token -}}
{{- fail "leave out config.token: use token.existingSecret" -}}
{{- end -}}
{{- $matching := list -}}
{{- range $name, $domain := $config.domains -}}
{{- if and $domain $domain.match }}{{ $matching = append $matching $name }}{{ end -}}
{{- end -}}
{{- range $name := $matching -}}
{{- if and (gt (len $matching) 1) (not (has $name $.Values.domainOrder)) -}}
{{- fail (printf "the first domain whose match fits takes a trace, and Helm loses their order: set domainOrder: [%s] in the order that you mean" (join ", " $matching)) -}}
{{- end -}}
{{- end -}}
{{- range $name := .Values.domainOrder -}}
{{- if not (hasKey ($config.domains | default dict) $name) -}}
{{- fail (printf "domainOrder names %s, which is not in config.domains" $name) -}}
{{- end -}}
{{- end -}}
{{- if and .Values.ingress.enabled (not .Values.ingress.host) -}}
{{- fail "ingress.enabled needs ingress.host" -}}
{{- end -}}
{{- if .Values.keda.enabled -}}
{{- if not $config.kafka -}}
{{- fail "keda.enabled scales on consumer lag, so it needs config.kafka" -}}
{{- end -}}
{{- if and (or $config.kafka.sasl (kindIs "map" $config.kafka.tls)) (not .Values.keda.authenticationRef) -}}
{{- fail "KEDA cannot use the sidecar's Kafka credentials or certificates: name a TriggerAuthentication in keda.authenticationRef" -}}
{{- end -}}
{{- if gt (int .Values.keda.minReplicas) (int .Values.keda.maxReplicas) -}}
{{- fail "keda.minReplicas is above keda.maxReplicas" -}}
{{- end -}}
{{- end -}}
{{- end }}
