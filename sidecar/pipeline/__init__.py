"""Moves each exchange through the inbox, from its arrival to its entry in the journal."""
