import json

import pytest
from click.testing import CliRunner

from sidecar.cli import main
from sidecar.judging import pool

ROWS = [
    {"id": f"a{n}", "tenant": "acme", "question": "When?", "context": ["We open at 8 am."]}
    | {"answer": f"We open at 8 am. Room \x1b[31m[red]{n} is blue."}
    for n in range(30)
]


@pytest.fixture
def tcva(tmp_path, llm):
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    (tmp_path / "tcva.yaml").write_text(json.dumps({"judge": llm.judge, "tenants": {"acme": {"temperature": 0.5}}}))

    def run(*arguments):
        words = [str(tmp_path / "rows.jsonl") if word == "ROWS" else word for word in arguments]
        return CliRunner().invoke(main, [*words, "--config", str(tmp_path / "tcva.yaml")], catch_exceptions=False)

    return run


def test_results_come_in_order_and_another_temperature_calls_no_judge(tcva, llm):
    first = [json.loads(line) for line in tcva("eval", "ROWS", "--json").stdout.splitlines()]
    assert [result["id"] for result in first] == [row["id"] for row in ROWS]
    faithfulness = first[0]["criteria"]["faithfulness"]
    assert (faithfulness["score"], faithfulness["tally"]) == (0.25, {"fully": 1, "none": 1})
    assert faithfulness["claims"][0] == {"text": "We open at 8 am.", "verdict": "fully", "evidence": "We open at 8 am."}

    output = tcva("eval", "ROWS", "--json", "--temperature", "lenient", "--criteria", "faithfulness").stdout
    second = json.loads(output.splitlines()[0])
    assert (second["cached"], second["temperature"], llm.calls) == (True, 0.9, 30)
    assert second["criteria"] == {"faithfulness": faithfulness | {"score": pytest.approx(0.5**0.1 * 0.5**0.6)}}


def test_the_summary_shows_scores_and_keeps_text_as_text(tcva):
    output = tcva("eval", "ROWS").stdout
    assert "acme default 0.5 30 0.250 1.000 100.0%" in " ".join(output.split())
    assert "86.5% to 100.0% of 30 of 30 of 30" in " ".join(output.split())
    assert "[red]" in output
    assert "\x1b" not in output


def test_mistakes_end_with_the_cause(tcva, llm, monkeypatch):
    monkeypatch.setattr(pool, "_SHORTEST_BACKOFF", 0.01)
    llm.play(always=401)
    for arguments, cause in (([], "key for openai/scripted"), (["--temperature", "3"], "not a temperature")):
        result = tcva("eval", "ROWS", *arguments)
        assert result.exit_code == 1
        assert cause in result.stderr


def test_erase_empties_a_tenants_cache(tcva, llm):
    tcva("eval", "ROWS")
    assert json.loads(tcva("erase", "acme", "--yes", "--json").stdout)["verdicts"] == 60
    tcva("eval", "ROWS")
    assert llm.calls == 60
