"""What the checker can say of a statement."""

from enum import IntEnum


class Kind(IntEnum):
    """The order is that of the checker's outputs."""

    SUPPORTED = 0
    ADVICE = 1
    """Harmless common sense, which states nothing that evidence could back."""
    TALK = 2
    REFUSAL = 3
    CONTRADICTED = 4
    INVENTED = 5


FAULTS = (Kind.CONTRADICTED, Kind.INVENTED)
