# docs/deploying.md explains the chart, and ci/ has whole examples.

# No image is published. Build deploy/Dockerfile and push it where your cluster can pull it.
image:
  repository: tcva-sidecar
  # By default the chart's appVersion.
  tag: ""
  # Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# More than one needs config.redis or trialRedis.
replicaCount: 1

# The sidecar's config file (docs/configuration.md), less `listen` and `token`, which the chart sets.
# A change reaches the running pods without a restart, unless it is to kafka, redis, otlp, langfuse,
# phoenix or shutdown_grace.
config: {}
# Helm sorts keys, but the first domain whose `match` fits takes a trace. With several, list them here in order.
domainOrder: []

# The token that sends traces and opens the console. Without existingSecret it is generated once.
# Argo CD and `helm template` cannot see the generated one, and would replace it each time: give them a Secret.
token:
  existingSecret: ""
  key: token

# As in a container's spec: the judge's key, TCVA_REDIS_PASSWORD, a proxy.
env: []
envFrom: []
# Existing Secrets, each mounted at /etc/tcva-secrets/NAME/, for certificates and `{file: ...}` in the config.
secretMounts: []
extraVolumes: []
extraVolumeMounts: []

# The local judge runs a thread for each core of the CPU limit, and each thread takes memory: raise both together.
resources:
  requests: {cpu: 500m, memory: 1Gi}
  limits: {cpu: "2", memory: 2Gi}

# The volume of the SQLite store, used when there is no Redis. A claim that the chart made outlives the release.
persistence:
  enabled: true
  existingClaim: ""
  # By default the cluster's.
  storageClass: ""
  size: 5Gi

# Where the local judge downloads its models, unless the image holds them. Without a claim each new pod does so.
modelCache:
  # ReadWriteMany, where several pods share it.
  existingClaim: ""

# One append-only Redis with a generated password, to try several replicas. It has no failover and no backup.
trialRedis:
  enabled: false
  image: redis:8.2-alpine
  # Holds a key named `password`. Without it the password is generated once.
  existingSecret: ""
  # Half of the memory limit, since Redis forks to rewrite its log.
  maxmemory: 1gb
  resources:
    requests: {cpu: 100m, memory: 512Mi}
    limits: {memory: 2Gi}
  storageClass: ""
  size: 5Gi

service:
  type: ClusterIP
  port: 8642
  annotations: {}

# The console, which asks for the token. /metrics names every tenant and needs no token, so it is never routed.
ingress:
  enabled: false
  host: ""
  className: ""
  annotations: {}
  # The Secret with the host's certificate.
  tlsSecret: ""
  # Whether traces can be sent through it too, under /v1.
  traces: false

# Lets in only the peers in `from`. Add the namespaces of Prometheus, your Collector and your ingress controller.
networkPolicy:
  enabled: false
  from:
    - podSelector: {}
  # With rules here, the pods reach only these, DNS and the trial Redis.
  egress: []

# The next two need the Prometheus Operator. Their labels must fit its selectors, often `release: NAME`.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
# The rules cover every namespace, so turn them on in one release for each Prometheus.
prometheusRule:
  enabled: false
  labels: {}
  # The web address of your copy of docs/, which makes the runbooks links.
  docsUrl: ""

# A ConfigMap for Grafana's dashboard loader.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}

# Scales on the consumer group's lag, in place of replicaCount. Needs KEDA, config.kafka and Redis.
keda:
  enabled: false
  minReplicas: 1
  maxReplicas: 4
  # Unread records for each replica.
  lagThreshold: 1000
  # A TriggerAuthentication with the brokers' SASL and TLS settings.
  authenticationRef: ""
  # Work for a slow judge waits in the inbox and not in Kafka. With this address, the inbox scales the pods too.
  prometheusUrl: ""
  # Waiting exchanges for each replica.
  inboxThreshold: 500

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# The sidecar never calls Kubernetes. The account is for a cloud judge's workload identity.
serviceAccount:
  create: true
  name: ""
  annotations: {}

# These meet the restricted Pod Security profile. On OpenShift set the three ids to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

fullnameOverride: ""
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
# By default replicas spread over nodes where they can.
topologySpreadConstraints: []
priorityClassName: ""
