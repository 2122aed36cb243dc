import json
from pathlib import Path

import pytest

HARD_CASES = [
    json.loads(line) for line in (Path(__file__).parents[1] / "data/hard-cases.jsonl").read_bytes().splitlines()
]


def outcome(assessment):
    if assessment.unscored:
        return "unscored"
    return "unsupported" if assessment.tally.hallucinated() else "supported"


@pytest.mark.parametrize("case", HARD_CASES, ids=lambda case: case["id"])
async def test_hard_cases(assess, case):
    assessment = await assess(case["answer"], case.get("context"), question=case["question"])
    assert outcome(assessment) in case["faithfulness"]
