import pytest

from tcva.criteria import FAITHFULNESS, obstacle
from tcva.exchange import Exchange
from tcva.judgement import Assessment
from tcva.judges import make_judge


@pytest.fixture
async def assess():
    """Judges an exchange on one criterion with the real local judge."""
    judge = make_judge()

    async def assess(answer, evidence=None, criterion=FAITHFULNESS, **fields):
        exchange = Exchange(answer=answer, evidence=None if evidence is None else tuple(evidence), **fields)
        if reason := obstacle(exchange, criterion):
            return Assessment(unscored=reason)
        return (await judge.judge(exchange, [criterion])).assessments[criterion.name]

    yield assess
    await judge.aclose()
