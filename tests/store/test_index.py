import random
import time
from collections import Counter

from sidecar.store.index import OWNER_BYTES, IndexedRecord


async def test_the_index_agrees_with_a_dictionary(store):
    rng, now, model, limit = random.Random(1), time.time(), {}, 12_000
    terms = [bytes([byte]) * 8 for byte in (0, 40, 91, 255)]
    for _ in range(150):
        now += rng.uniform(0, 10)
        owners = [bytes([rng.choice((0, 0, 7, 255))]) * OWNER_BYTES for _ in range(rng.randrange(4))]
        keys = [owner + bytes([rng.choice((0, 255)), rng.randrange(9)]) for owner in owners]
        records = [
            IndexedRecord(key, b"".join(rng.sample(terms, 2)), rng.randbytes(300), now + rng.uniform(60, 300))
            for key in keys
        ]
        await store.index("group", records, limit, now)
        model = {
            key: each for key, each in (model | {each.key: each for each in records}).items() if each.expires > now
        }
        while sum(each.size for each in model.values()) > limit:
            counts = Counter(key[0] for key in model)
            del model[min(model, key=lambda key: (-counts[key[0]], -key[0], key))]
        if rng.random() < 0.05:
            assert await store.unindex("group", b"\xff") == sum(key[0] == 255 for key in model)
            model = {key: each for key, each in model.items() if key[0] != 255}
        term, start = rng.choice(terms), rng.choice((b"", b"\0", b"\xff"))
        fitting = [each for key, each in sorted(model.items(), reverse=True) if key.startswith(start)]
        expected = [each.value for each in fitting if term in (each.terms[:8], each.terms[8:])][:5]
        assert await store.search("group", [term + start], 5, now) == [expected]
    assert await store.search("group", terms, 5, now + 301) == await store.search("other", terms, 5, now) == [[]] * 4


async def test_a_document_is_written_only_if_it_is_as_expected(store):
    place, other = ("folder", "one"), ("folder", "two")
    assert await store.write_if(place, None, {place: b"", other: b"2"})
    assert not await store.write_if(place, None, {other: b"lost"})
    assert not await store.write_if(place, b"1", {other: b"lost"})
    assert await store.write_if(place, b"", {place: None})
    assert await store.read([place, other]) == [None, b"2"]
