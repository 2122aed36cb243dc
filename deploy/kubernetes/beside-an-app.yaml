# The sidecar as a container in an application's own pod (Kubernetes 1.29 or newer). docs/deploying.md explains it.
# It expects a Secret `tcva` with the keys `token` and `redis-password`, and a Redis that all the pods share.
apiVersion: v1
kind: ConfigMap
metadata:
  name: chatbot-tcva
data:
  tcva.yaml: |
    # Prometheus and the kubelet come by the pod's address, so loopback is not enough.
    listen: 0.0.0.0:8642
    redis: redis://redis:6379
    console: {url: "http://localhost:8642"}
    # The application has used its part of the grace period before the sidecar is told to stop.
    shutdown_grace: 10s
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chatbot
spec:
  replicas: 2
  selector:
    matchLabels: {app: chatbot}
  template:
    metadata:
      labels: {app: chatbot}
    spec:
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: chatbot
          image: registry.example.com/chatbot:1.0
          env:
            - &token
              name: TCVA_TOKEN
              valueFrom:
                secretKeyRef: {name: tcva, key: token}
            - {name: OTEL_SERVICE_NAME, value: chatbot}
            - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://127.0.0.1:8642"}
            - {name: OTEL_EXPORTER_OTLP_PROTOCOL, value: http/protobuf}
            - {name: OTEL_EXPORTER_OTLP_HEADERS, value: "Authorization=Bearer%20$(TCVA_TOKEN)"}
            - {name: OTEL_METRICS_EXPORTER, value: none}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      # With restartPolicy Always it starts before the application and stops after it, so the last traces arrive.
      initContainers:
        - name: tcva
          image: registry.example.com/tcva-sidecar:0.1.0
          restartPolicy: Always
          args: [serve, --config, /etc/tcva/tcva.yaml]
          env:
            - *token
            - name: TCVA_REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: tcva, key: redis-password}
          ports:
            - {name: tcva, containerPort: 8642}
          # No readiness probe: an outage of the monitor's Redis would take the application out of service.
          livenessProbe:
            httpGet: {path: /healthz, port: 8642}
            initialDelaySeconds: 30
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {cpu: "1", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tcva-config, mountPath: /etc/tcva, readOnly: true}
            - {name: tcva-cache, mountPath: /var/cache/tcva}
            - {name: tcva-tmp, mountPath: /tmp}
      volumes:
        - {name: tcva-config, configMap: {name: chatbot-tcva}}
        - {name: tcva-cache, emptyDir: {}}
        - {name: tcva-tmp, emptyDir: {}}
