"""Reads the stored answers, and copies pinned, labelled and held ones to collections where they last."""

import asyncio
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sidecar.alerts.alert import Alert
from sidecar.comparison.matching import Version
from sidecar.config.policy import Policies
from sidecar.core.results import Result
from sidecar.core.series import Series
from sidecar.core.time import HOUR, MINUTE
from sidecar.examples import picker
from sidecar.examples.overrides import Label, Override, read_override, write_override
from sidecar.examples.picker import Grade, collection_of, decode_answer, encode_answer, grade_of
from sidecar.examples.recent import Recent
from sidecar.ledger.signals import REFUSED
from sidecar.store.base import Store
from sidecar.store.damage import intact
from sidecar.store.expiring import ExpiringValue
from tcva.exchange import Exchange
from tcva.scoring import score_tally
from tcva.temperature import DEFAULT
from tcva.verdicts import Verdict

CAPACITY = {picker.PINNED: 100, picker.LABELLED: 1000, picker.HELD: 400, picker.THUMBED_DOWN: 200}

_RECENT = "recent"
"""Stands for the text that is held for feedback, which is in no collection."""
_OUTLASTING = (picker.LABELLED, picker.PINNED)
_COLLECTIONS = (*_OUTLASTING, *Grade)
_SEARCHED = (*_OUTLASTING, picker.THUMBED_DOWN, picker.HELD, *Grade, _RECENT)
_HELD_FOR = 4 * HOUR
_HUMAN: dict[Label, float] = {"right": 1.0, "wrong": 0.0}


def newest_read(series: int) -> int:
    """How many answers of each grade are read from each series, when so many series are listed together."""
    return max(1000 // max(series, 1), 12)


class Example(NamedTuple):
    series: Series
    id: str
    result: Result
    """Scored at the series' current temperature, not at the one in force when it was judged."""
    grade: Grade
    collection: str

    @property
    def exchange(self) -> Exchange:
        assert self.result.sample.exchange
        return self.result.sample.exchange

    @property
    def label(self) -> Label | None:
        return next((name for name, value in _HUMAN.items() if value == self.result.sample.human), None)

    def shows(self, alert: Alert) -> bool:
        """Whether it is one of the answers that the alert is about."""
        result, signal = self.result, alert.signal
        if result.sample.time < alert.start * MINUTE or (alert.end and result.sample.time >= alert.end * MINUTE):
            return False
        if alert.versions and Version.of(result.sample).name != alert.versions.candidate:
            return False
        if signal.name == "score":
            assessment = result.assessments.get(signal.criterion)
            return assessment is not None and assessment.tally.hallucinated(Verdict.PARTIAL)
        return result.refused if signal == REFUSED else result.hallucinated

    def rank(self) -> tuple[int, float, float, str]:
        """Worst first. A strict temperature gives most bad answers 0, so the order uses the default one."""
        scores = (score_tally(each.tally, DEFAULT) for each in self.result.assessments.values() if each.claims)
        return list(Grade).index(self.grade), min(scores, default=1), -self.result.sample.time, self.id


class Examples(NamedTuple):
    store: Store
    policies: Policies
    now: float

    async def worst_first(self, series: Sequence[Series], collections: Sequence[str] = _COLLECTIONS) -> list[Example]:
        newest = newest_read(len(series))
        found = [
            (each, name, await self.store.list_latest(collection_of(each, name), CAPACITY.get(name, newest), self.now))
            for each in series
            for name in collections
        ]
        return await asyncio.to_thread(self._ranked, found)

    async def find(self, series: Series, id: str) -> Example | None:
        return (await self.find_all(series, [id])).get(id)

    async def find_all(
        self, series: Series, ids: Sequence[str], collections: Sequence[str] = _SEARCHED
    ) -> dict[str, Example]:
        found: dict[str, Example] = {}
        for name in collections:
            if not (missing := [id for id in ids if id not in found]):
                break
            if name == _RECENT:
                values = await Recent(self.store, self.policies, self.now).held(series, missing)
            else:
                values = await self.store.fetch(collection_of(series, name), missing, self.now)
            for id, value in zip(missing, values, strict=True):
                if value and (example := self._decoded(series, name, id, value)):
                    found[id] = example
        return found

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

    async def label(self, example: Example, label: Label | None) -> None:
        """Sets or removes the label of an exchange. It replaces the label of any equal one, and overrules the judge."""
        series, sample = example.series, example.result.sample
        earlier = await read_override(self.store, sample, self.now)
        if label:
            result = replace(example.result, sample=replace(sample, human=_HUMAN[label]))
            await self.copy_to([example._replace(result=result)], picker.LABELLED)
        else:
            await self.store.delete(collection_of(series, picker.LABELLED), [example.id])
        if earlier and earlier.id != example.id:
            collection = collection_of(series._replace(domain=earlier.domain), picker.LABELLED)
            await self.store.delete(collection, [earlier.id])
        override = Override(label, series.domain, example.id) if label else None
        await write_override(self.store, sample, override, self.now, self.policies.of(*series).ledger_retention)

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
        factor = self.policies.config.console.examples_outlast if name in _OUTLASTING else 1
        expiry = min(result.sample.time, self.now) + self.policies.of(*series).text_retention * factor
        return min(expiry, self.now + _HELD_FOR) if name == picker.HELD else expiry
