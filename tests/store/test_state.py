"""Expiring collections, counters, groups and documents, on both back ends."""

import pytest

from sidecar.config import Config
from sidecar.core.errors import StoreUnavailable
from sidecar.store import open_store
from sidecar.store.expiring import ExpiringValue
from sidecar.store.inbox import FinishedJob, Timing

NOW = 1_800_000_000.0


async def test_a_collection_is_bounded_and_expires(store):
    await store.put([ExpiringValue("s", f"n{n}", bytes([n]), NOW + 100 + n, 3) for n in range(5)], NOW)
    assert await store.fetch("s", ["n4", "n1", "n2"], NOW) == [b"\4", None, b"\2"]
    assert await store.list_latest("s", 2, NOW) == [("n4", b"\4"), ("n3", b"\3")]
    assert await store.fetch("s", ["n3", "n4"], NOW + 103) == [None, b"\4"]
    assert await store.list_latest("s", 9, NOW + 103) == [("n4", b"\4")]
    await store.sweep(NOW + 200)
    assert await store.list_latest("s", 9, NOW) == []


async def test_keeping_a_name_again_replaces_it(store):
    await store.put([ExpiringValue("s", "a", b"0", NOW + 50, 2)], NOW)
    for value in (b"1", b"2", b"3"):
        await store.put([ExpiringValue("s", "b", value, NOW + 99, 2)], NOW)
    assert await store.list_latest("s", 9, NOW) == [("b", b"3"), ("a", b"0")]


async def test_discarding_takes_prefixes_literally(store):
    places = [("a%*", "x1"), ("a%*", "y1"), ("a%*b", "x2"), ("ab", "x3"), ("A%*", "x4"), ("a", "%*x1")]
    await store.put([ExpiringValue(collection, name, b"v", NOW + 99, 9) for collection, name in places], NOW)
    assert await store.discard("a%*", "x") == 2
    left = [place for place in places if await store.fetch(place[0], [place[1]], NOW) == [b"v"]]
    assert left == [("a%*", "y1"), ("ab", "x3"), ("A%*", "x4"), ("a", "%*x1")]


async def test_counters_add_up(store):
    assert await store.increment("g", {"a": 5, "b": 10**12}, NOW, NOW + 99) == {"a": 5, "b": 10**12}
    assert await store.increment("g", {"a": -2}, NOW, NOW + 99) == {"a": 3}
    assert await store.counters("g") == {"a": 3, "b": 10**12}
    assert await store.counters("other") == {}


async def test_a_group_reserves_labels_up_to_its_capacity_and_frees_idle_places(store):
    assert await store.reserve_labels("g", ["a", "b", "c", "a"], 2, NOW, 100) == [True, True, False, True]
    assert await store.reserve_labels("g", ["c", "a"], 2, NOW + 60, 100) == [False, True]
    assert await store.reserve_labels("g", ["c", "b"], 2, NOW + 120, 100) == [True, False]
    await store.release_labels("g", "a")
    assert await store.reserve_labels("g", ["b"], 2, NOW + 120, 100) == [True]


async def test_one_replica_leads_at_a_time(store):
    assert await store.acquire_leader_lease("one", NOW, NOW + 10)
    assert not await store.acquire_leader_lease("two", NOW + 9, NOW + 19)
    assert await store.acquire_leader_lease("two", NOW + 10, NOW + 20)
    assert await store.acquire_leader_lease("two", NOW + 11, 0)
    assert await store.acquire_leader_lease("one", NOW + 11, NOW + 21)


async def test_only_the_first_of_two_commits_counts(store):
    await store.finish([FinishedJob(key, key.encode()) for key in "abc"], Timing(NOW, 60))
    journal = await store.read_journal(2)
    assert journal.entries == [b"a", b"b"]
    revision = await store.commit(journal, {("f", "kept"): b"1", ("f", "empty"): b"", ("g", "gone"): b"2"})
    assert await store.commit(journal, {("f", "kept"): b"stale"}) is None
    nothing = await store.read_journal(0)
    assert nothing.revision == revision
    assert await store.commit(nothing, {("g", "gone"): None})
    assert (await store.read_journal(9)).entries == [b"c"]
    assert await store.read([("g", "gone"), ("f", "kept")]) == [None, b"1"]
    assert await store.read_folder("f") == {"kept": b"1", "empty": b""}
    assert sorted(await store.names("f")) == ["empty", "kept"]


async def test_replicas_share_the_salt(redis_config):
    for section in ({}, {"redis": redis_config}):
        config = Config.model_validate(section)
        async with open_store(config) as one, open_store(config) as two:
            assert await one.open() == await two.open() != b""


async def test_the_embedded_store_is_private(data_dir):
    async with open_store(Config()):
        assert {path.stat().st_mode & 0o077 for path in [data_dir, *data_dir.iterdir()]} == {0}


async def test_a_file_that_is_no_database_is_named(data_dir):
    data_dir.mkdir()
    (data_dir / "tcva.sqlite3").write_text("notes " * 100)
    with pytest.raises(StoreUnavailable, match=r"tcva\.sqlite3: file is not a database"):
        async with open_store(Config()):
            pass
