"""The history of verdicts. Each finished exchange is a journal entry, and entries are summed into pages by time."""
