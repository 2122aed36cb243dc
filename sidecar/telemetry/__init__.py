"""What the service reports about its work: Prometheus metrics and counts of arrivals."""
