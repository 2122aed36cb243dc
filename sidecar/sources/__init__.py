"""Bytes in: Kafka, HTTP and files."""
