"""Providers retire models. The project names only current ones, and warns of a judge that is about to end."""

import asyncio
import json
import logging
import re
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest
from click.testing import CliRunner

from sidecar.cli import main
from tcva.judges import make_judge
from tcva.judges.llm.catalog import Catalog, load_litellm
from tcva.judges.llm.model import retirement_date

ROOT = Path(__file__).parents[2]
SHIPPED = ("README.md", "docs/*.*", "helm/**/*.yaml", "deploy/**/*.y*ml", "tcva/**/*.py", "sidecar/c*/*.py")
MODEL = re.compile(r"(?<![\w/.-])(openai|azure|anthropic|gemini|vertex_ai|bedrock)/([a-z][\w.:-]*\d[\w.:-]*\w)")


def test_no_documented_model_is_unknown_or_past_its_date():
    load_litellm()
    named = {found for pattern in SHIPPED for path in ROOT.glob(pattern) for found in MODEL.findall(path.read_text())}
    assert len(named) >= 4
    for provider, name in named:
        facts = Catalog().facts(provider, name)
        assert facts and (retirement_date(facts) or date.max) >= datetime.now(UTC).date(), f"{provider}/{name}"


@pytest.mark.parametrize(("days", "said"), [(-1, "retired old on"), (30, "retires old on"), (90, None)])
def test_the_start_and_doctor_warn_of_a_near_end(llm, monkeypatch, caplog, tmp_path, days, said):
    ends = datetime.now(UTC).date() + timedelta(days)
    monkeypatch.setitem(load_litellm().model_cost, "openai/old", {"deprecation_date": str(ends)})
    judge = llm.judge | {"model": "openai/old"}
    (tmp_path / "tcva.yaml").write_text(json.dumps({"judge": judge}))
    done = CliRunner().invoke(main, ["doctor", "--json", "--config", tmp_path / "tcva.yaml"], catch_exceptions=False)
    warnings = [each["message"] for each in map(json.loads, done.stdout.splitlines()) if each["status"] == "warning"]
    caplog.set_level(logging.WARNING, "tcva")
    caplog.clear()
    asyncio.run(make_judge(judge).start())
    for messages in (warnings, caplog.messages):
        assert [f"{said} {ends}" in message for message in messages] == [True] * bool(said)
