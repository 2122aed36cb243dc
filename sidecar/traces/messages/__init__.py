"""Reads chat messages and API bodies, in each provider's shape."""
