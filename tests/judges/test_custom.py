"""Judges that users bring, as an instance and by entry point."""

import asyncio
import json
import re
import sys
import time
import traceback
from pathlib import Path

import pytest
from click.testing import CliRunner

import tcva
from sidecar.cli import main
from tcva.criteria import FAITHFULNESS
from tcva.judges import make_judge

EXCHANGE = tcva.Exchange(question="Is it?", evidence=["Zanzibar is free."], answer="Zanzibar is free. So is lunch.")
MANUAL = (Path(__file__).parents[2] / "docs/library.md").read_text()
[EXAMPLE] = [code for code in re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL) if "(tcva.Judge)" in code]
SLOW = """
class Slow(Verbatim):
    def __init__(self, seconds):
        self.seconds = seconds

    async def judge(self, exchange, criteria):
        import asyncio
        await asyncio.sleep(self.seconds)
"""


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """The manual's example, as an installed package."""
    (tmp_path / "my_package.py").write_text(EXAMPLE + SLOW)
    (info := tmp_path / "my_package-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: my-package\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[tcva.judges]\nmy-checker = my_package:Verbatim\nslow = my_package:Slow\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("my_package", None)


def judge_that(does):
    class Own(tcva.Judge):
        def judge(self, exchange, criteria):
            return does(exchange)

    return Own()


def claiming(*claims):
    return lambda _: tcva.Judgement({"faithfulness": tcva.Assessment(claims)})


def test_an_installed_judge_is_found_by_its_name(installed, tmp_path):
    row = {"question": EXCHANGE.question, "context": EXCHANGE.evidence, "answer": EXCHANGE.answer}
    (tmp_path / "in.jsonl").write_text(json.dumps(row))
    run = CliRunner().invoke(main, ["eval", "--json", "--judge", "my-checker", str(tmp_path / "in.jsonl")])
    result = json.loads(run.stdout)
    assert [claim["verdict"] for claim in result["criteria"]["faithfulness"]["claims"]] == ["fully", "none"]
    assert result["criteria"]["relevance"]["reason"] == "unsupported_criterion"


async def test_params_make_the_judge_and_its_version(installed):
    slow, slower = (make_judge({"model": "slow", "params": {"seconds": each}, "timeout": 0.01}) for each in (5, 6))
    assert slow.name == "slow" and slow.version != slower.version
    with pytest.raises(tcva.JudgeUnavailable, match="in time"):
        await slow.judge(EXCHANGE, [FAITHFULNESS])
    with pytest.raises(tcva.JudgeUnavailable, match=r"cannot be made from my_package:Slow.*seconds"):
        await make_judge("slow").start()


@pytest.mark.parametrize(
    ("does", "said"),
    [
        (lambda exchange: int(exchange.answer), "raised ValueError at .*test_custom.py"),
        (lambda exchange: exchange.answer, "no valid Judgement"),
        (claiming(tcva.Claim(tcva.Span(0, 5), EXCHANGE.answer)), "no valid Judgement"),
        (claiming(tcva.Claim(tcva.Span(0, 500), "fully")), "outside its text"),
        (claiming(tcva.Claim(tcva.Span(0, 5), "fully", tcva.Span(0, 5, 1))), "outside its text"),
    ],
)
def test_a_faulty_judge_gives_no_score_and_quotes_nothing(does, said):
    with pytest.raises(tcva.JudgeFailed, match=said) as failure:
        tcva.evaluate(EXCHANGE, judge_that(does))
    assert "Zanzibar" not in "".join(traceback.format_exception(failure.value))


async def test_it_starts_once_and_keeps_to_its_concurrency():
    class Counting(tcva.Judge):
        concurrency, starts, running, most = 1, 0, 0, 0

        def start(self):
            self.starts += 1

        def judge(self, exchange, criteria):
            self.running += 1
            time.sleep(0.01)
            self.most, self.running = max(self.most, self.running), self.running - 1
            return claiming()(exchange)

    judge = Counting()
    evaluations = await asyncio.gather(*(tcva.aevaluate(EXCHANGE, judge) for _ in range(4)))
    assert (judge.starts, judge.most) == (1, 1)
    assert evaluations[0].assessments["faithfulness"].unscored == "no_claims"
    with pytest.raises(TypeError, match="an instance"):
        tcva.evaluate(EXCHANGE, Counting)
