"""Reads exchanges that come as JSON objects or table rows, not as traces."""
