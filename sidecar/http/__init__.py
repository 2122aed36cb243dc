"""The HTTP server and its access check."""
