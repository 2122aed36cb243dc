# Two replicas on the chart's own Redis, fenced in.
replicaCount: 2
trialRedis: {enabled: true}
networkPolicy:
  enabled: true
  egress:
    # The model download.
    - ports: [{port: 443}]
config:
  temperature: strict
