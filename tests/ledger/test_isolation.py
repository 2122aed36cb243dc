"""Damaged values and failing projections cost only themselves."""

import time

import pytest

from sidecar.config import Config
from sidecar.config.policy import Policies
from sidecar.core.time import DAY, MINUTE
from sidecar.examples.picker import Grade, collection_of
from sidecar.examples.repository import Examples
from sidecar.ledger import pages
from sidecar.ledger.writer import LedgerWriter
from sidecar.store.expiring import ExpiringValue
from sidecar.store.inbox import FinishedJob
from tests.ledger.test_ledger import ACME, NOW, TIMING, entry, journal, tallies, writer


class Counting:
    """Counts entries in a document, and fails in the step that `fails_in` names."""

    def __init__(self, name):
        self.place, self.fails_in = ("counts", name), None

    def step(self, name):
        if self.fails_in == name:
            raise RuntimeError

    async def load(self, store):
        self.step("load")
        self.count = int((await store.read([self.place]))[0] or 0)

    def mark(self, entries, now):
        self.step("mark")
        return entries

    async def advance(self, store, entries, policies, now, caught_up):
        self.count += len(entries)
        self.step("advance")
        return {self.place: b"%d" % self.count}

    async def forget(self, store, tenant):
        return {}


@pytest.mark.parametrize("step", ["load", "mark", "advance"])
async def test_the_ledger_and_the_other_projections_go_on(store, step):
    broken = Counting("broken")
    own = LedgerWriter(store, [broken, Counting("sound")], lambda: Policies(Config()))
    for broken.fails_in in (step, None):
        await journal(store, [entry()])
        assert await own.fold(NOW)
    assert await store.read_folder("counts") == {"broken": b"1", "sound": b"2"}
    assert (await tallies(store, ACME, DAY)).total() == 2
    assert await store.journal_length() == 0


async def test_an_erasure_does_not_pass_over_a_failing_projection(store):
    broken = Counting("broken")
    broken.fails_in = "load"
    with pytest.raises(RuntimeError):
        await LedgerWriter(store, [broken], lambda: Policies(Config())).erase("acme")


async def test_damaged_entries_pages_and_answers_are_left_out(store):
    await store.commit(await store.read_journal(0), {pages.Page.at(NOW, MINUTE).place(ACME): b"damaged"})
    await store.finish([FinishedJob("damaged", b"\xc1")], TIMING)
    await journal(store, [entry()])
    assert await writer(store).fold(NOW)
    assert (await tallies(store, ACME, DAY)).total() == 1
    now = time.time()
    await store.put([ExpiringValue(collection_of(ACME, Grade.HALLUCINATED), "id", b"damaged", now + 60, 9)], now)
    assert await Examples(store, Policies(Config()), now).worst_first([ACME]) == []


async def test_a_failing_projection_shows_in_the_metrics(serve, monkeypatch):
    monkeypatch.setattr("sidecar.examples.pinning.Pinner.mark", None)
    sidecar = await serve()
    await sidecar.until(lambda: sidecar.metric("tcva_projection_up", projection="alert"))
    await sidecar.post({})
    await sidecar.ended(1)
    await sidecar.until(lambda: sidecar.metric("tcva_projection_up", projection="pinner") == 0)
    await sidecar.until(lambda: sidecar.metric("tcva_journal_entries") == 0)
    assert sidecar.metric("tcva_projection_up", projection="summary") == 1
