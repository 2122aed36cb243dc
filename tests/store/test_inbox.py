"""The inbox's contract, on both back ends."""

import random
from collections import Counter

import pytest

from sidecar.store.inbox import FRESH_FOR, Depth, FinishedJob, Job, Timing

NOW, DAY = 1_800_000_000.0, 86400


def at(seconds=0):
    return Timing(NOW + seconds, horizon=DAY, settle=5, max_wait=30)


def job(key, queue="a", age=0, duplicate_key=""):
    return Job(key, queue, NOW - age, b"\x00\xff" + key.encode(), duplicate_key, NOW - age if duplicate_key else 0)


async def lease_keys(store, limit=100, seconds=0):
    return [each.key for each in await store.lease(limit, NOW + seconds, NOW + seconds + 10)]


async def test_a_job_comes_back_as_it_went_in(store):
    original = job("k", queue='"é t"\nd:1', age=0.125)
    await store.accept([original], [], at())
    assert await store.lease(5, NOW, NOW + 10) == [original]


async def test_a_key_is_queued_and_ended_once(store):
    assert (await store.accept([job("k"), job("k")], [], at())).duplicates == 1
    assert await lease_keys(store) == ["k"]
    assert (await store.accept([job("k")], [], at())).duplicates == 1
    assert await store.finish([FinishedJob("k", b"first"), FinishedJob("k", b"second")], at()) == [True, False]
    await store.sweep(NOW + DAY)
    assert (await store.accept([job("k")], [], at(DAY))).duplicates == 1
    assert (await store.read_journal(10)).entries == [b"first"]
    assert await store.depth() == Depth(0, 0, 0, 0)


async def test_ended_keys_are_forgotten_after_the_horizon(store):
    await store.finish([FinishedJob("k", b"")], at())
    await store.sweep(NOW + 3 * DAY)
    assert (await store.accept([job("k")], [], at(3 * DAY))).duplicates == 0


async def test_a_lease_runs_out_unless_renewed(store):
    await store.accept([job("renewed"), job("dropped")], [], at())
    await lease_keys(store)
    await store.renew(["renewed", "unknown"], NOW + 20)
    assert await lease_keys(store, seconds=9) == []
    assert await lease_keys(store, seconds=11) == ["dropped"]


async def test_a_slow_worker_and_its_successor_end_a_job_once(store):
    await store.accept([job("k")], [], at())
    assert await lease_keys(store) == await lease_keys(store, seconds=11) == ["k"]
    assert await store.finish([FinishedJob("k", b"slow")], at(12)) == [True]
    await store.release(["k"])
    assert await store.finish([FinishedJob("k", b"successor")], at(13)) == [False]
    assert await lease_keys(store, seconds=60) == []


async def test_a_flood_does_not_starve_a_quiet_queue(store):
    await store.accept(
        [job(f"flood{n}", "flood", age=n) for n in range(50)] + [job("quiet", "quiet", age=60)], [], at()
    )
    assert await lease_keys(store, 4) == ["flood0", "quiet", "flood1", "flood2"]


async def test_turns_carry_over_between_leases(store):
    await store.accept([job(f"{queue}{n}", queue, age=n) for queue in "abc" for n in range(2)], [], at())
    assert [(await lease_keys(store, 1))[0] for _ in range(6)] == ["a0", "b0", "c0", "a1", "b1", "c1"]


async def test_fresh_work_goes_before_any_backlog(store):
    old = FRESH_FOR + 10
    await store.accept([job("old1", "a", old), job("old2", "a", old + 1), job("old3", "b", old)], [], at())
    assert await lease_keys(store, 1) == ["old1"]
    await store.accept([job("new1", "c"), job("new2", "c", age=1), job("new3", "a")], [], at())
    keys = await lease_keys(store)
    assert set(keys[:3]) == {"new1", "new2", "new3"}
    assert set(keys[3:]) == {"old2", "old3"}


async def test_a_paused_queue_gives_nothing(store):
    await store.accept([job("a1")], [], at())
    await store.release(await lease_keys(store), paused_until=NOW + 5)
    await store.accept([job("a2", age=1), job("b1", "b")], [], at())
    assert await lease_keys(store, seconds=4) == ["b1"]
    assert await lease_keys(store, seconds=5) == ["a1", "a2"]


async def test_jobs_can_be_leased_at_random(store):
    lengths = {"long": 300, "middle": 120, "short": 5}
    await store.accept([job(f"{queue}{n}", queue, n) for queue, size in lengths.items() for n in range(size)], [], at())
    leased = await store.lease_at_random({"long": 200, "short": 9, "unknown": 1}, NOW + 10)
    assert Counter(each.queue for each in leased) == {"long": 200, "short": 5}
    assert 70 < sum(each.queue == "long" and each.priority > NOW - 150 for each in leased) < 130
    assert len(await lease_keys(store, 1000)) == 220


async def test_sizes_follow_leases_and_rewritten_bodies(store):
    await store.accept([job("a1"), job("a2", age=1), job("b1", "b")], [], at())
    assert await lease_keys(store, 2) == ["a1", "b1"]
    await store.rewrite([Job("a1", "a", NOW, b"0123456789"), job("gone")])
    assert await store.queue_sizes() == {"a": (1, 14), "b": (0, 4)}
    assert await store.depth() == Depth(3, 18, 0, 0)
    await store.release(["a1"])
    assert await store.lease(1, NOW, NOW + 10) == [Job("a1", "a", NOW, b"0123456789")]


async def test_equal_duplicate_keys_merge_only_when_close_in_time(store):
    receipt = await store.accept(
        [job("a", duplicate_key="x"), job("b", age=2, duplicate_key="x"), job("c", age=99, duplicate_key="x")], [], at()
    )
    assert receipt.duplicates == 1
    assert await lease_keys(store) == ["a", "c"]


async def test_each_writer_has_a_serial(store):
    assert [(await store.accept([], [], at(), writer)).serial for writer in "aaba"] == [1, 2, 1, 3]


async def test_dropped_queues_leave_no_entry(store):
    await store.accept([job("leased", "x1")], [], at())
    await lease_keys(store)
    await store.accept([job("waiting", "x2"), job("other", "yx")], [], at())
    assert await store.drop_queues("x", at()) == 2
    assert await store.ended(["leased", "other", "unknown"], at()) == ["leased"]
    assert await store.finish([FinishedJob("leased", b"entry")], at()) == [False]
    assert await lease_keys(store, seconds=60) == ["other"]


@pytest.mark.parametrize("seed", range(4))
async def test_whatever_happens_every_key_ends_once(store, seed):
    rng, sent, held, clock = random.Random(seed), set(), [], 0
    for _ in range(250):
        clock += rng.random() * 2
        some = [key for key in held if rng.random() < 0.4]
        match rng.randrange(6):
            case 0 | 1:
                jobs = [job(f"k{rng.randrange(200)}", rng.choice("abc"), rng.random() * 400) for _ in range(4)]
                sent |= {each.key for each in jobs}
                await store.accept(jobs, [], at(clock))
            case 2:
                held += await lease_keys(store, rng.randint(1, 5), clock)
            case 3:
                held += [each.key for each in await store.lease_at_random({rng.choice("abc"): 2}, NOW + clock + 10)]
            case 4:
                await store.release(some, rng.choice([0, NOW + clock + 3]))
            case 5:
                await store.finish([FinishedJob(key, key.encode()) for key in some[-4:]], at(clock))
    await store.finish(
        [FinishedJob(key, key.encode()) for key in await lease_keys(store, 999, clock + 60)], at(clock + 60)
    )
    assert sorted((await store.read_journal(999)).entries) == sorted(key.encode() for key in sent)
    assert await store.queue_sizes() == {}
    assert await store.depth() == Depth(0, 0, 0, 0)
