"""Decides which exchanges are judged, by a draw with a known chance. docs/sampling.md explains it."""
