import json
import random

import pytest
from click.testing import CliRunner

from benchmarks import paper
from sidecar.cli import main
from tcva import Verdict, score
from tests.support.scripted_llm import ScriptedLLM


@pytest.fixture
def llm(tmp_path):
    with ScriptedLLM() as server:
        (tmp_path / "config.yaml").write_text(json.dumps({"judge": server.judge}))
        server.options = ["--config", str(tmp_path / "config.yaml")]
        yield server


def row(verdicts, **more):
    answer = " ".join(f"Fact {number} holds ({verdict})." for number, verdict in enumerate(verdicts))
    return {"question": "Which?", "context": ["Some facts."], "answer": answer} | more


def write(path, rows):
    path.write_text("".join(json.dumps(each) + "\n" for each in rows))
    return str(path)


def graded(count):
    chance = random.Random(1)
    return [chance.choices(list(Verdict), [9, 2, 3, 2, 1], k=chance.randint(2, 6)) for _ in range(count)]


def test_it_names_the_temperature_and_pays_only_for_labelled_answers(llm, tmp_path):
    rows = [row(verdicts, human=round(score(verdicts, 0.9), 2)) for verdicts in graded(120)]
    file = write(tmp_path / "labels.jsonl", [*rows, row(["none"] * 7), row(["refusal"], human=1)])
    report = json.loads(CliRunner().invoke(main, ["calibrate", file, "--json", *llm.options]).stdout)
    assert (report["answers"], report["left_out"]) == (120, {"no_label": 1, "refusal": 1})
    assert 0.9 in report["as_good"] and report["temperature"] >= 0.8
    assert report["agreements"][8]["spearman"]["low"] > 0.98
    assert report["hallucinated"]["recall"]["value"] == 1
    assert not any("Fact 6" in answer for answer in llm.graded)
    calls = llm.calls
    shown = CliRunner().invoke(main, ["calibrate", file, *llm.options]).stdout
    assert f"Use temperature {report['temperature']}." in shown and llm.calls == calls


def test_few_labels_cannot_tell_and_none_is_an_error(llm, tmp_path):
    few = write(tmp_path / "few.jsonl", [row(["fully"], human=5), row(["none"], human=1), row(["fully"], human=2)])
    shown = CliRunner().invoke(main, ["calibrate", few, *llm.options]).stdout
    assert "cannot tell" in shown and "Precision 1.000" in shown and "recall 0.500" in shown
    result = CliRunner().invoke(main, ["calibrate", write(tmp_path / "none.jsonl", [row(["minor"])]), *llm.options])
    assert result.exit_code == 1 and "`human` column" in result.stderr


def test_the_paper_table_has_a_row_for_the_judge_and_notices_other_figures(llm, tmp_path):
    stored = {"ragas": 1, "deepeval": None}
    rows = [row(each, human=score(each, 0.9), paper=stored | {"verdicts": each}) for each in graded(20)]
    for sample in paper.SAMPLES:
        write(tmp_path / f"{sample.file}.jsonl", rows)
    result = CliRunner().invoke(paper.main, ["--data", str(tmp_path), *llm.options])
    assert "| USR dialogue, T 0.9 | **openai/scripted** | 20 | 1.000" in result.stdout
    assert result.exit_code == 1 and "Not reproduced" in result.output


def test_a_value_that_is_no_label_is_named(tmp_path):
    (tmp_path / "labels.csv").write_text("id,answer,human\na1,Hello.,n/a\na2,Hello.,so-so\n")
    result = CliRunner().invoke(main, ["calibrate", str(tmp_path / "labels.csv")])
    assert result.exit_code == 1
    assert "the `human` value of exchange a2 is no label" in result.stderr


def test_an_unreadable_row_is_named_by_its_line(llm, tmp_path):
    file = tmp_path / "labels.csv"
    file.write_text("context,answer,human\nIt is red.,It is red.,1\nIt is red.,It is red, and big.,0\n")
    result = CliRunner().invoke(main, ["calibrate", str(file), "--json", *llm.options])
    assert json.loads(result.stdout)["left_out"] == {"malformed": 1}
    assert result.stderr.startswith(f"Skipped {file}, line 3: it has 4 cells and the header 3")
