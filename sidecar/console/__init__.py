"""The web pages and their JSON API."""
