"""The detector, for the service and for backtests alike."""
