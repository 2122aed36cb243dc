"""Reads exchanges and traces from files."""
