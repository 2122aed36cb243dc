"""What real instrumentation libraries wrote."""

import json
from pathlib import Path

import pytest

from sidecar.sources.files.reader import read_files
from tests.traces.builders import reader

CAPTURES = Path(__file__).parent / "captures"
CASES = [json.loads(line) for line in (CAPTURES / "expected.jsonl").read_text().splitlines()]
FORMS = [
    pytest.param(case, form, id=f"{case['id']}-{form}")
    for case in CASES
    for form in case["files"]
    if "logs" not in form
]


def files_of(case, form):
    logs = case["files"].get(form.replace("traces", "logs"), []) if "traces" in form else []
    return [CAPTURES / name for name in case["files"][form]], [CAPTURES / name for name in logs]


@pytest.mark.parametrize(("case", "form"), FORMS)
def test_a_capture_gives_what_it_should(case, form):
    samples = list(read_files(*files_of(case, form), reader()))

    assert {(sample.tenant, sample.domain) for sample in samples} == {
        (case["tenant"], case["service_name"] or "default")
    }
    if not case["answers"]:
        assert [sample.skip for sample in samples] == [case["nothing_to_judge"]["reason"]]
    exchanges = [sample.exchange for sample in samples if sample.exchange]
    for exchange, expected in zip(exchanges, case["answers"], strict=True):
        evidence = "\n".join(exchange.evidence or ())
        assert (exchange.question, exchange.answer) == (expected["question"], expected["answer"])
        assert [text for text in expected["evidence_contains"] if evidence.count(text) != 1] == []
        assert exchange.question not in evidence and "unnamed" not in evidence
        assert exchange.evidence_lost == ("evidence_lost" in expected)
        if "history" in expected:
            assert [{"role": turn.role, "text": turn.text} for turn in exchange.history] == expected["history"]
