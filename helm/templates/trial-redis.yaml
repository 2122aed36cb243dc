{{- with .Values.trialRedis }}
{{- if .enabled }}
{{- $identity := dict "root" $ "suffix" "-redis" "component" "redis" }}
{{- $selector := include "tcva.selector" (list $ "redis") }}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "tcva.metadata" $identity | nindent 2 }}
spec:
  serviceName: {{ include "tcva.name" $ }}-redis
  replicas: 1
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- $selector | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {{- toYaml $.Values.podSecurityContext | nindent 8 }}
      containers:
        - name: redis
          image: {{ quote .image }}
          command: [redis-server]
          args: [
            --dir, /data, --appendonly, "yes", --save, "",
            --maxmemory, {{ quote .maxmemory }}, --maxmemory-policy, noeviction,
            --requirepass, $(REDISCLI_AUTH),
          ]
          env:
            # redis-cli reads this name, for the probe and for `kubectl exec`.
            - name: REDISCLI_AUTH
              valueFrom: {{- include "tcva.redisPassword" $ | nindent 16 }}
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            exec: {command: [sh, -c, redis-cli ping | grep -q PONG]}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml .resources | nindent 12 }}
          securityContext: {{- toYaml $.Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
      {{- range $key, $value := pick $.Values "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- if $value }}{{ dict $key $value | toYaml | nindent 6 }}{{ end }}
      {{- end }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .size }}}
---
apiVersion: v1
kind: Service
metadata: {{- include "tcva.metadata" $identity | nindent 2 }}
spec:
  selector: {{- $selector | nindent 4 }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
{{- if not .existingSecret }}
---
{{ include "tcva.generatedSecret" (merge (dict "key" "password") $identity) }}
{{- end }}
{{- if $.Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "tcva.metadata" $identity | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- $selector | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: redis}]
      from:
        - podSelector:
            matchLabels: {{- include "tcva.selector" (list $ "sidecar") | nindent 14 }}
{{- end }}
{{- end }}
{{- end }}
