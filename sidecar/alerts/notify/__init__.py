"""Sends alerts to webhooks, Slack and other services, for deployments with no Alertmanager."""
