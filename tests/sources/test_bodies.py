import asyncio
import gzip
import tracemalloc

from sidecar.pipeline.intake import Intake
from sidecar.sources.files.tables import read_csv
from tests.traces.builders import reader


async def test_large_bodies_take_turns_and_small_ones_pass_them(serve, monkeypatch):
    sidecar, go_on, reading, read = await serve(), asyncio.Event(), [], Intake.read
    write = Intake.write

    async def write_late(intake, found, writer=""):
        if found.samples[0].tenant == "large":
            await go_on.wait()
        return await write(intake, found, writer)

    monkeypatch.setattr(Intake, "read", lambda intake, records: reading.append(1) or read(intake, records))
    monkeypatch.setattr(Intake, "write", write_late)
    body = gzip.compress(b'{"tenant": "large", "answer": "Hi."}'.ljust(5 * 2**20))
    large = asyncio.gather(*(sidecar.request("/v1/exchanges", body, Content_Encoding="gzip") for _ in range(12)))
    await sidecar.until(lambda: reading)
    await asyncio.sleep(0.2)
    assert (await sidecar.post({})).status == 200
    assert len(reading) == 2
    go_on.set()
    assert [reply.status for reply in await large] == [200] * 12


async def test_a_body_of_too_many_rows_is_refused_whole(serve):
    reply = await (await serve()).request("/v1/exchanges", b'{"answer": "Hi."}\n' * 200_001)
    assert (reply.status, (await reply.json())["message"]) == (413, "the record has more than 200,000 lines")


def test_a_table_takes_little_more_memory_than_its_file():
    data = ("question,answer\n" + f"When? 😀,{'At 7 am. ' * 100}\n" * 10_000).encode()
    tracemalloc.start()
    try:
        assert sum(1 for _ in read_csv(data, "big.csv", reader().mapping).rows(reader().mapping)) == 10_000
        assert tracemalloc.get_traced_memory()[1] < 2 * len(data)
    finally:
        tracemalloc.stop()
