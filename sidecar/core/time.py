"""Units of time in seconds, and how a time is written."""

from datetime import UTC, datetime

MINUTE, HOUR, DAY = 60, 3600, 86400


def iso_time(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat().replace("+00:00", "Z")
