"""Gets verdicts for one exchange: from the cache, or from a judge."""
