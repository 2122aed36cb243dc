import asyncio
import subprocess
import sys

import pytest

import tcva
from tests.support.scripted_llm import ScriptedLLM

EXCHANGE = tcva.Exchange(question="When?", evidence=["We open at 8 am."], answer="We open at 8 am. Tea is free.")


async def test_sync_and_async_calls_give_verdicts_to_score_at_any_temperature(started):
    llm = started(ScriptedLLM())
    judge = tcva.JudgeSettings(**llm.judge)
    evaluations = [
        tcva.evaluate(EXCHANGE, judge),
        *await asyncio.gather(*(tcva.aevaluate(EXCHANGE, judge) for _ in "ab")),
    ]
    for evaluation in evaluations:
        assert evaluation.hallucinated
        assert evaluation.score() == 0.25
        assert evaluation.score("faithfulness", "lenient") == tcva.score(["fully", "none"], 0.9)
    assert llm.calls == 3


def test_what_cannot_be_graded_needs_no_judge():
    evaluation = tcva.evaluate(tcva.Exchange(answer="Lima."), judge="no/such-model")
    assert evaluation.score() is None
    assert evaluation.assessments["faithfulness"].unscored == "no_evidence"


def test_misuse_is_explained():
    with pytest.raises(ValueError, match="unknown criterion 'kind'"):
        tcva.evaluate(EXCHANGE, criteria=["kind"])
    with pytest.raises(TypeError, match="put the one text in a list"):
        tcva.evaluate(tcva.Exchange(answer="A.", evidence="One text."))


def test_the_library_knows_nothing_of_the_service():
    code = "import sys, tcva; [getattr(tcva, name) for name in tcva.__all__]; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "tcva.evaluation" in loaded
    assert not {"sidecar", "kafka", "redis", "prometheus_client", "aiohttp", "litellm", "torch"} & set(loaded)
