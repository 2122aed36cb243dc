apiVersion: v2
name: tcva-sidecar
description: Judges production LLM traffic claim by claim and exports TCVA scores to Prometheus
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
keywords: [llm, hallucination, monitoring, kafka, opentelemetry]
