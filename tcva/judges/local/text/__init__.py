"""Reads English text without a model: passages, statements, words and numbers."""
