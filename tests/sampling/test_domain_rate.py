from sidecar.judging import pool
from sidecar.sampling.pacing import BudgetPacer
from tests.sampling.rig import MarkerJudge


async def test_the_console_weights_a_domains_rate_over_unevenly_sampled_tenants(serve, monkeypatch):
    monkeypatch.setattr(BudgetPacer, "chance", lambda _, series, *__: 0.2 if "flood" in series else 1)
    monkeypatch.setattr(pool, "make_judge", MarkerJudge)
    sidecar, bad = await serve(), {"answer": "It is bad."}
    await sidecar.post(*({"id": n, "tenant": "flood"} | bad for n in range(160)), *[{"tenant": "quiet"}] * 40)
    await sidecar.ended(200)
    flagged = {}

    async def is_shown():
        reply = await sidecar.request("/api/series?domain=default")
        flagged.update(next(iter((await reply.json()).get("signals", ())), {}))
        scored = sidecar.metric("tcva_score_count", criterion="faithfulness")
        return flagged.get("lately") and flagged["estimate"]["answers"] == scored

    await sidecar.until(is_shown)
    assert 0.7 < flagged["estimate"]["value"] == flagged["lately"]["value"] < 0.9
    assert flagged["estimate"]["answers"] < 100
