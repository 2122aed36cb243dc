"""Turns the spans of one trace into exchanges."""
