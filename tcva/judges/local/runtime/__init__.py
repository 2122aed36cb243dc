"""Fetches, converts and runs the neural networks."""
