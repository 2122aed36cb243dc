"""The contract for traces that wait in the inbox, on every back end."""

from sidecar.core.records import TracePiece
from sidecar.store.inbox import Depth
from sidecar.store.traces import LEASED_BYTES, Checkpoint, Closing
from tests.store.test_inbox import NOW, at, job, lease_keys


def piece(name, trace="t", time=NOW):
    return TracePiece(trace, name, name.encode(), time)


async def lease(store, seconds, lasts=3):
    return await store.lease_traces(9, at(seconds), NOW + seconds + lasts)


async def close(store, closing, seconds=5):
    _, [applied] = await store.close_traces([closing], at(seconds))
    return applied


async def test_a_trace_settles_after_its_last_piece_up_to_the_cap(store):
    for second in range(0, 30, 4):
        await store.accept([], [piece(f"p{second}", time=NOW + second - 1)], at(second))
        assert await lease(store, min(second + 4.9, 29.9)) == []
    [trace] = await lease(store, 30)
    assert (trace.id, len(trace.pieces), trace.continued) == ("t", 8, False)
    assert (trace.first_seen, trace.last_seen, trace.last_record_time) == (NOW, NOW + 28, NOW + 27)
    assert await lease(store, 32) == []
    assert len(await lease(store, 33)) == 1


async def test_a_closed_trace_opens_again_and_its_ended_keys_stay_ended(store):
    await store.accept([], [piece("p"), piece("p")], at())
    [trace] = await lease(store, 5)
    assert trace.pieces == {"p": b"p"}
    assert await close(store, Closing(trace, [job("k")], ["draft", trace.key]))
    await store.accept([], [piece("later")], at(6))
    assert not await close(store, Closing(trace, [job("stale")]))
    [trace] = await lease(store, 11)
    assert (trace.pieces, trace.continued) == ({"later": b"later"}, True)
    receipt, _ = await store.close_traces([Closing(trace, [job("draft"), job("k"), job("n")])], at(11))
    assert (receipt.duplicates, receipt.depth) == (2, Depth(2, 6, 0, 0))


async def test_a_piece_that_arrives_during_assembly_keeps_the_trace_open(store):
    await store.accept([], [piece("one")], at())
    [trace] = await lease(store, 5)
    await store.accept([], [piece("two")], at(5))
    assert not await close(store, Closing(trace, [job("half")]))
    assert await lease_keys(store) == []
    [trace] = await lease(store, 10)
    assert sorted(trace.pieces) == ["one", "two"]


async def test_a_checkpoint_takes_effect_once_even_on_a_busy_trace(store):
    await store.accept([], [piece("old"), piece("kept")], at(0.123456))
    [trace] = await lease(store, 31)
    await store.accept([], [piece("new")], at(31))
    closing = Closing(trace, [job("k")], checkpoint=Checkpoint(["old"], NOW + 50))
    assert [await close(store, closing, 31) for _ in range(2)] == [True, False]
    assert await store.depth() == Depth(1, 3, 1, len("keptnew"))
    [trace] = await lease(store, 35)
    assert (sorted(trace.pieces), trace.first_seen, trace.last_seen) == (["kept", "new"], NOW + 20, NOW + 31)
    assert await close(store, Closing(trace, checkpoint=Checkpoint([], NOW + 60)), 35)
    assert await lease(store, 59) == []
    [trace] = await lease(store, 60)
    assert await close(store, Closing(trace, checkpoint=Checkpoint(["kept", "new"], NOW + 90)), 60)
    assert await store.depth() == Depth(1, 3, 0, 0)


async def test_a_deferred_trace_waits_for_its_next_piece_or_its_cap(store):
    await store.accept([], [piece("p", trace) for trace in ("capped", "joined before", "joined after")], at())
    leased = await lease(store, 5)
    await store.accept([], [piece("q", "joined before")], at(5))
    await store.defer_traces(leased, max_wait=30)
    await store.accept([], [piece("q", "joined after")], at(6))
    assert {trace.id for trace in await lease(store, 29, lasts=99)} == {"joined before", "joined after"}
    assert [trace.id for trace in await lease(store, 30)] == ["capped"]


async def test_large_traces_are_leased_a_few_at_a_time(store):
    await store.accept([], [TracePiece(trace, "p", bytes(LEASED_BYTES // 2), NOW) for trace in "abc"], at())
    assert [len(await lease(store, 5)) for _ in range(3)] == [2, 1, 0]
