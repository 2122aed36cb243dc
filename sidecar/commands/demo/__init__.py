"""The service on made-up traffic."""
