"""Hourly totals of every series, for the pages that show many series at once."""
