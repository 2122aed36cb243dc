"""A replica's ledger and alerts, under a set clock."""

from uuid import uuid4

from msgspec import msgpack

from sidecar.alerts import repository
from sidecar.alerts.projection import AlertProjection
from sidecar.config import Config
from sidecar.config.policy import Policies
from sidecar.ledger.writer import LedgerWriter
from sidecar.store.inbox import FinishedJob, Timing
from tests.support.traffic import START, minute


class Replica:
    def __init__(self, store, projection=AlertProjection, **config):
        self.store, self._projection = store, projection
        self.configure(**config)
        self.restart()

    def configure(self, **config):
        self.policies = Policies(Config.model_validate(config))

    def restart(self):
        self.writer = LedgerWriter(self.store, [self._projection()], lambda: self.policies)

    async def fold(self, at, entries=()):
        now = START + at * 60
        await self.store.finish([FinishedJob(uuid4().hex, msgpack.encode(each)) for each in entries], Timing(now, 3600))
        while not await self.writer.fold(now):
            pass
        return await repository.read_firing(self.store)

    async def live(self, first, end, entries):
        for at in range(first, end):
            firing = await self.fold(at + 1, [each for each in entries if minute(each.time // 60) == at])
        return firing

    async def past(self, tenant="acme"):
        return await repository.read_alerts(self.store, tenant, "chat")
