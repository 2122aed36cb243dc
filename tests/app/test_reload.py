import json
import signal

import pytest

from sidecar.app.reloading import LiveConfig
from sidecar.config import Config
from sidecar.telemetry.metrics import Metrics
from tests.support.services import wait_for
from tests.support.sidecar import Sidecar

IMPERFECT = {"answer": "We open at 8 am. We close late (partial)."}


async def test_a_swapped_link_changes_the_temperature_and_calls_no_judge(serve, llm, tmp_path):
    sidecar = await serve()
    await sidecar.post(IMPERFECT)
    await sidecar.ended(1)
    (tmp_path / "new.yaml").write_text(json.dumps(sidecar.defaults | {"temperature": 0.1}))
    (tmp_path / "link").symlink_to("new.yaml")
    (tmp_path / "link").replace(sidecar.path)
    await sidecar.until(lambda: sidecar.metric("tcva_temperature") == 0.1)
    await sidecar.post(IMPERFECT)
    await sidecar.ended(2)
    strict = ((1 + 0.7**-8) / 2) ** (-1 / 8)
    assert sidecar.metric("tcva_score_sum", criterion="faithfulness") == pytest.approx(0.85 + strict)
    assert llm.calls == sidecar.metric("tcva_judge_info", judge="openai/scripted") == 1


@pytest.mark.parametrize("content", ["temperature: 7", "", "token: {env: NOT_SET}", "temperature: 2027-13-45"])
async def test_a_bad_file_leaves_the_old_config_running(serve, content):
    sidecar = await serve(temperature=0.3)
    sidecar.path.write_text(content)
    await sidecar.until(lambda: sidecar.metric("tcva_config_last_reload_successful") == 0)
    await sidecar.post({})
    await sidecar.ended(1)
    assert sidecar.metric("tcva_temperature") == 0.3
    sidecar.write_config(temperature=0.4, listen="127.0.0.1:1")
    await sidecar.until(lambda: sidecar.metric("tcva_temperature") == 0.4)
    assert sidecar.metric("tcva_config_last_reload_successful") == sidecar.metric("tcva_config_restart_needed") == 1


@pytest.mark.parametrize(
    "content",
    [
        "{{a: [b]}: c}",
        "? [[a]]\n: b",
        "a: !!bool maybe",
        "a: !!int x",
        "[" * 1000,
        "domains: &a {b: *a}",
        'token: {file: "\\0"}',
    ],
    ids=range(7),
)
def test_no_file_fails_to_load_unnoticed(tmp_path, content):
    metrics, path = Metrics(), tmp_path / "tcva.yaml"
    live = LiveConfig(Config(), path, metrics)
    path.write_text(content)
    for _ in range(2):
        live.reload()
        assert metrics.registry.get_sample_value("tcva_config_last_reload_successful") == 0


def test_a_process_follows_token_files_and_signals(started, tmp_path, llm):
    token = tmp_path / "token"
    token.write_text("first-secret\n")
    sidecar = started(Sidecar(tmp_path, {"judge": llm.judge, "token": {"file": str(token)}})).ready()

    def status(secret):
        return sidecar.request("/v1/exchanges", b'{"answer": "Hi."}', {"Authorization": f"Bearer {secret}"})[0]

    token.write_text("second-secret\n")
    wait_for(lambda: status("second-secret") == 200)
    assert status("first-secret") == 401
    assert "reloaded" not in sidecar.log()
    sidecar.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "the config was reloaded" in sidecar.log())
    assert sidecar.stop() == 0
    assert "-secret" not in sidecar.log()
