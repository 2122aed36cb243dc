"""Counts that all replicas share: budgets, arrivals, and the label values in use."""

from collections.abc import Mapping, Sequence
from typing import Protocol


class Counters(Protocol):
    async def increment(self, group: str, amounts: Mapping[str, int], now: float, expires: float) -> dict[str, int]:
        """Adds to a group's counters in one step, and returns their new values. Repeating it adds again."""

    async def counters(self, group: str) -> dict[str, int]: ...


class LabelSlots(Protocol):
    async def reserve_labels(
        self, group: str, names: Sequence[str], capacity: int, now: float, idle: float
    ) -> list[bool]:
        """Reserves one of a group's `capacity` slots for each name, and returns whether each has one.

        A name that is not reserved again within `idle` seconds loses its slot.
        """

    async def release_labels(self, group: str, prefix: str) -> None: ...
