"""Reads the stored answers, and copies pinned and labelled ones to collections that last longer."""

import asyncio
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sidecar.alerts.alert import Alert
from sidecar.config.policy import Policies
from sidecar.core.results import Result
from sidecar.core.series import Series
from sidecar.core.time import MINUTE
from sidecar.examples import picker
from sidecar.examples.picker import Grade, collection_of, decode_answer, encode_answer, grade_of
from sidecar.ledger.signals import REFUSED
from sidecar.store.damage import intact
from sidecar.store.expiring import Expiring, ExpiringValue
from tcva.scoring import score_tally
from tcva.temperature import DEFAULT
from tcva.verdicts import Verdict

CAPACITY = {picker.PINNED: 100, picker.LABELLED: 500}

_COLLECTIONS = (picker.LABELLED, picker.PINNED, *Grade)
_NEWEST_OF_ONE, _NEWEST_OF_SEVERAL = 200, 12


class Example(NamedTuple):
    series: Series
    id: str
    result: Result
    """Scored at the series' current temperature, not at the one in force when it was judged."""
    grade: Grade
    collection: str

    def shows(self, alert: Alert) -> bool:
        """Whether it is one of the answers that the alert is about."""
        result, signal = self.result, alert.signal
        if result.sample.time < alert.start * MINUTE or (alert.end and result.sample.time >= alert.end * MINUTE):
            return False
        if signal.name == "score":
            assessment = result.assessments.get(signal.criterion)
            return assessment is not None and assessment.tally.hallucinated(Verdict.PARTIAL)
        return result.refused if signal == REFUSED else result.hallucinated

    def rank(self) -> tuple[int, float, float]:
        """Worst first. A strict temperature gives most bad answers 0, so the order uses the default one."""
        scores = (score_tally(each.tally, DEFAULT) for each in self.result.assessments.values() if each.claims)
        return list(Grade).index(self.grade), min(scores, default=1), -self.result.sample.time


class Examples(NamedTuple):
    store: Expiring
    policies: Policies
    now: float

    async def worst_first(self, series: Sequence[Series], collections: Sequence[str] = _COLLECTIONS) -> list[Example]:
        """Worst first."""
        newest = _NEWEST_OF_ONE if len(series) == 1 else _NEWEST_OF_SEVERAL
        found = [
            (each, name, await self.store.list_latest(collection_of(each, name), CAPACITY.get(name, newest), self.now))
            for each in series
            for name in collections
        ]
        return await asyncio.to_thread(self._ranked, found)

    async def find(self, series: Series, id: str) -> Example | None:
        for name in _COLLECTIONS:
            (value,) = await self.store.fetch(collection_of(series, name), [id], self.now)
            if value and (example := self._decoded(series, name, id, value)):
                return example
        return None

    async def copy_to(self, examples: Iterable[Example], name: str) -> None:
        copies = [
            ExpiringValue(
                collection_of(series, name),
                id,
                encode_answer(result),
                self._expiry(series, name, result),
                CAPACITY[name],
            )
            for series, id, result, *_ in examples
        ]
        if lasting := [each for each in copies if each.expires > self.now + 1]:
            await self.store.put(lasting, self.now)

    async def label(self, example: Example, human: float | None) -> None:
        if human is None:
            await self.store.discard(collection_of(example.series, picker.LABELLED), example.id)
        else:
            result = replace(example.result, sample=replace(example.result.sample, human=human))
            await self.copy_to([example._replace(result=result)], picker.LABELLED)

    def _ranked(self, collections: Iterable[tuple[Series, str, list[tuple[str, bytes]]]]) -> list[Example]:
        found: dict[str, Example] = {}
        for series, name, values in collections:
            for id, value in values:
                if id not in found and (example := self._decoded(series, name, id, value)):
                    found[id] = example
        return sorted(found.values(), key=Example.rank)

    def _decoded(self, series: Series, name: str, id: str, value: bytes) -> Example | None:
        """None for an answer that has expired because the retention was shortened after it was stored."""
        result, policy = intact(decode_answer, value, "answer"), self.policies.of(*series)
        if result is None or self._expiry(series, name, result) <= self.now:
            return None
        sample = result.sample if name == picker.LABELLED else replace(result.sample, human=None)
        result = replace(result, sample=sample, temperature=policy.temperature, hallucination=policy.hallucination)
        return Example(series, id, result, grade_of(result), name)

    def _expiry(self, series: Series, name: str, result: Result) -> float:
        factor = self.policies.config.console.examples_outlast if name in CAPACITY else 1
        return min(result.sample.time, self.now) + self.policies.of(*series).text_retention * factor
