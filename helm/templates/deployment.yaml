{{- $name := include "tcva.name" . }}
{{- $selector := include "tcva.selector" (list . "sidecar") | fromYaml }}
{{- $hasRedis := include "tcva.hasRedis" . }}
{{- $config := include "tcva.config" . | fromYaml }}
{{- $grace := include "tcva.seconds" (dig "shutdown_grace" 20 $config) }}
{{- $commitDelay := include "tcva.seconds" (dig "commit_delay" 3 ($config.kafka | default dict)) }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "tcva.metadata" (dict "root" .) | nindent 2 }}
spec:
  {{- if not .Values.keda.enabled }}
  replicas: {{ int .Values.replicaCount }}
  {{- end }}
  strategy:
    {{- if $hasRedis }}
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- else }}
    # SQLite's volume serves one pod at a time.
    type: Recreate
    {{- end }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "tcva.labels" (list . "sidecar") | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        # The sidecar reloads every other key by itself.
        checksum/restart-keys: {{ pick $config "kafka" "redis" "otlp" "langfuse" "phoenix" | toJson | sha256sum }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ .Values.serviceAccount.name | default (ternary $name "default" .Values.serviceAccount.create) }}
      automountServiceAccountToken: false
      # A Service named tcva would otherwise fill the sidecar's own TCVA_ variables.
      enableServiceLinks: false
      # The preStop pause, judge calls in flight, the last commit, and time to leave the group and flush the sinks.
      terminationGracePeriodSeconds: {{ add 5 $grace $commitDelay 20 }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: tcva
          {{- with .Values.image }}
          image: "{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}"
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args: [serve, --config, /etc/tcva/tcva.yaml]
          env:
            - {name: TCVA_DATA_DIR, value: /var/lib/tcva}
            {{- if .Values.trialRedis.enabled }}
            - name: TCVA_REDIS_PASSWORD
              valueFrom: {{- include "tcva.redisPassword" . | nindent 16 }}
            {{- end }}
            {{- with .Values.env }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- with .Values.envFrom }}
          envFrom: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: http, containerPort: 8642}
          # The port opens before the models load, so no probe waits for a download.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Senders go on arriving until every node has learnt that the pod is leaving.
            preStop:
              exec: {command: [sleep, "5"]}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            # Whole folders: a subPath mount never sees an update.
            - {name: config, mountPath: /etc/tcva, readOnly: true}
            - {name: token, mountPath: /etc/tcva-token, readOnly: true}
            {{- range $index, $secret := .Values.secretMounts }}
            - {name: secret-{{ $index }}, mountPath: /etc/tcva-secrets/{{ $secret }}, readOnly: true}
            {{- end }}
            - {name: data, mountPath: /var/lib/tcva}
            - {name: cache, mountPath: /var/cache/tcva}
            - {name: tmp, mountPath: /tmp}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
        - name: token
          secret:
            secretName: {{ include "tcva.tokenSecret" . }}
            items: [{key: {{ .Values.token.key | quote }}, path: token}]
        {{- range $index, $secret := .Values.secretMounts }}
        - name: secret-{{ $index }}
          secret: {secretName: {{ $secret | quote }}}
        {{- end }}
        - name: data
          {{- if and .Values.persistence.enabled (not $hasRedis) }}
          persistentVolumeClaim: {claimName: {{ .Values.persistence.existingClaim | default $name }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
        - name: cache
          {{- with .Values.modelCache.existingClaim }}
          persistentVolumeClaim: {claimName: {{ . }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
        - name: tmp
          emptyDir: {}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}{{ toYaml . | nindent 8 }}{{ else }}
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- toYaml $selector | nindent 14 }}
        {{- end }}
      {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}{{ dict $key $value | toYaml | nindent 6 }}{{ end }}
      {{- end }}
