"""Connections to Kafka, for the source, the sinks and the commands alike."""
