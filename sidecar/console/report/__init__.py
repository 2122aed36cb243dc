"""A tenant's report for a period, as JSON, CSV or one self-contained page."""
