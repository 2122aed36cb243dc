"""The endpoints of the console's JSON API."""
