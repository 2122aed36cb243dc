"""What the store holds about each tenant's settings."""
