"""Temperatures: the one number that sets how strict a score is."""

LOWEST, HIGHEST = 0.1, 1.0
NAMED = {"strict": 0.2, "balanced": 0.5, "lenient": 0.9}
DEFAULT = NAMED["balanced"]


def parse_temperature(temperature: float | str) -> float:
    """The number that a temperature or its name stands for. Raises ValueError when it is out of range."""
    try:
        value = float(NAMED.get(str(temperature).lower(), temperature))
    except (TypeError, ValueError):
        value = float("nan")
    if isinstance(temperature, bool) or not LOWEST <= value <= HIGHEST:
        raise ValueError(
            f"{temperature!r} is not a temperature: use a number from {LOWEST} to {HIGHEST}, or {', '.join(NAMED)}"
        )
    return value
