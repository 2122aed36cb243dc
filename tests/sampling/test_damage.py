"""A damaged label, review or setting costs only itself."""

import time

from sidecar.core.series import Series
from sidecar.examples.overrides import content_key, place_of
from sidecar.examples.review.repository import Reviews, read_findings
from sidecar.store.expiring import ExpiringValue
from sidecar.tenants.scoring_history import read_scoring_histories
from sidecar.tenants.settings import read_policies, read_tenant

ACME, DAMAGED = Series("acme", "default"), b"\xc1 damaged"


async def test_a_damaged_label_holds_up_no_result_and_no_review(rig):
    sidecar = await rig(retention={"text": "1d"}, budget={})
    store, now, sample = sidecar.store, time.time(), sidecar.sample("bad", tenant="acme")
    places = [place_of(content_key(sample)), ("true-rates", ACME.key), (f"review:{ACME.key}:draw", "current")]
    await store.put([ExpiringValue(*place, DAMAGED, now + 600, 10) for place in places], now)
    await sidecar.run([sample, sidecar.sample(tenant="acme")])
    assert (await sidecar.hallucinated()).value == 0.5
    assert await read_findings(store, [ACME], now) == {}
    assert len((await Reviews(store, sidecar.policies, ACME, now).draw()).answers) == 2


async def test_damaged_settings_give_way_to_the_files(rig):
    sidecar = await rig(tenants={"acme": {"temperature": 0.7}})
    store, places = sidecar.store, [("tenant-settings", "acme"), ("tenant-changes", "acme"), ("scorings", ACME.key)]
    assert await store.write_if(places[0], None, dict.fromkeys(places, DAMAGED))
    assert (await read_policies(store, sidecar.policies.config)).of(*ACME).temperature == 0.7
    assert ((await read_tenant(store, "acme")).changes, await read_scoring_histories(store, [ACME])) == ([], [[]])
