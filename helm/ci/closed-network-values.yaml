# An image built with `--target with-model`, from a private registry, on storage that already exists.
image: {repository: registry.example.com/tcva-sidecar, tag: 0.1.0-with-model}
imagePullSecrets: [{name: registry}]
persistence: {existingClaim: tcva-history}
serviceAccount: {create: false}
podDisruptionBudget: {enabled: false}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: dedicated, value: monitoring, effect: NoSchedule}]
config:
  retention: {text: 0}
