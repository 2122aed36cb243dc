"""Builds the service from its parts and runs it as a process."""
