"""Judged answers that are stored with their text, for people to read in the console."""
