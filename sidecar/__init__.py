"""The service around the TCVA method."""
