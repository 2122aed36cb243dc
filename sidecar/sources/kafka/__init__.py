"""Reads Kafka topics as a consumer group."""
