"""Times as records give them."""

import re
from datetime import UTC, datetime

_LATEST = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
_EPOCH = re.compile(r"\d{9,20}(?:\.\d+)?")


def epoch_seconds(value: object) -> float | None:
    """From ISO 8601, which is UTC unless it says otherwise, or from seconds to nanoseconds since the epoch."""
    if isinstance(value, str):
        return epoch_seconds(float(value)) if _EPOCH.fullmatch(value) else _from_iso(value)
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < 1e20:
        return None
    unit = next(unit for unit in (1, 1e3, 1e6, 1e9) if value < 1e11 * unit)
    return float(value / unit)


def _from_iso(text: str) -> float | None:
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        return None
    seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return seconds if 0 < seconds < _LATEST else None
