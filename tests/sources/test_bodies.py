import asyncio
import gzip

from sidecar.pipeline.intake import Intake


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
