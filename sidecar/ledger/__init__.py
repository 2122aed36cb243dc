"""Counts of tallies over time: a journal of ended exchanges, folded into pages."""
