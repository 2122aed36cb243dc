import asyncio
import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto

import tcva
from tcva.criteria import CONTEXT_RELEVANCE, DEFAULT_CRITERIA, FAITHFULNESS, Criterion
from tcva.exchange import Exchange
from tcva.judges import JudgeFailed, JudgeSettings, JudgeUnavailable, make_judge
from tcva.judges.local.checking import StockChecker, TrainedChecker
from tcva.judges.local.grader import Grader
from tcva.judges.local.judge import MAX_ANSWER
from tcva.judges.local.pairs import PairWriter
from tcva.judges.local.runtime.cores import usable_cores
from tcva.judges.local.runtime.graph import new_graph
from tcva.judges.local.runtime.models import CHECKER, EMBEDDING, ENTAILMENT, Source, fetch, prepare
from tcva.judges.local.runtime.networks import Embedding, open_session
from tcva.judges.local.text.statements import read_statements
from tests.local import cases

ROBERTA = "cross-encoder/nli-MiniLM2-L6-H768"
EXCHANGES = [
    Exchange(answer=answer, question="What does it cost?", evidence=tuple(evidence))
    for evidence, answer in cases.SUPPORTED[:3] + cases.UNSUPPORTED[:3]
]


def download(folder, **environment):
    return subprocess.Popen(
        [sys.executable, "-m", "sidecar", "download", "--json"],
        env={name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
        | {"TCVA_MODEL_DIR": str(folder)}
        | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


# The expected log-odds come from the same models in PyTorch, in float.
@pytest.mark.parametrize(
    ("source", "repeats", "expected"),
    [(ENTAILMENT, 1, (-7.82, 6.0)), (ENTAILMENT, 40, (-7.78, 5.84)), (Source(ROBERTA), 1, (-6.51, 5.58))],
)
def test_converted_models_agree_with_pytorch(source, repeats, expected):
    premise = "The pool opens at 7 am. " * repeats + "Towels are not provided."
    odds = StockChecker(prepare(source), Embedding(prepare(EMBEDDING))).log_odds(premise, "Towels are provided.")
    assert odds == pytest.approx(expected, abs=0.4)


def pairs_of(answer, evidence):
    writer = PairWriter(Exchange(answer=answer, evidence=tuple(evidence)))
    return [writer.write(each) for each in read_statements(answer, "")]


def test_a_model_that_comes_as_onnx_takes_fast_products_only_where_they_are_exact(monkeypatch):
    chosen = Embedding(prepare(EMBEDDING)).embed("Padlocks are supplied.")
    monkeypatch.setattr("tcva.judges.local.runtime.networks._sums_overflow", lambda: True)
    assert list(Embedding(prepare(EMBEDDING)).embed("Padlocks are supplied.")) == list(chosen)


@pytest.mark.parametrize("seed", range(5))
def test_products_in_8_bits_do_not_overflow(tmp_path, seed):
    """Without VNNI, large neighbouring weights of one sign would, beside large inputs."""
    chance = np.random.default_rng(seed)
    weight = (chance.uniform(0.8, 1, (16, 64)) * chance.choice([-1, 1], (16, 1))).astype(np.float32)
    rows = chance.uniform(0.8, 1, (4, 64)).astype(np.float32)
    with new_graph(tmp_path) as graph:
        graph.add_input("rows", TensorProto.FLOAT, 2)
        graph.set_output(graph.linear("rows", weight))
    assert open_session(tmp_path).run(None, {"rows": rows})[0] == pytest.approx(rows @ weight.T, rel=0.01)


def test_statements_checked_together_get_the_chances_that_they_get_alone():
    """The evidence is long enough for each to get its own chunks, and the answer for several batches."""
    evidence = list(dict.fromkeys(text for texts, _ in cases.SUPPORTED for text in texts))
    answer = "\n".join(answer for _, answer in cases.SUPPORTED[:20] + cases.UNSUPPORTED[:20])
    checker, pairs = TrainedChecker(prepare(CHECKER)), pairs_of(answer, evidence)
    assert len({tuple(excerpt.sentences for excerpt in pair.premise.context) for pair in pairs}) > 5
    together = checker.check(pairs)
    for pair, chances in list(zip(pairs, together, strict=True))[::4]:
        # Rounding to 8 bits magnifies the noise that the order of a sum makes.
        assert chances == pytest.approx(checker.check([pair])[0], abs=0.05)


def test_the_version_follows_every_file_that_a_verdict_depends_on(tmp_path):
    shutil.copytree(Path(tcva.__file__).parent, tmp_path / "tcva", ignore=shutil.ignore_patterns("__pycache__"))

    def version():
        program = "from tcva.judges import make_judge; print(make_judge().version)"
        return subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True).strip()

    versions = [version()]
    assert versions == [make_judge().version]
    for name in ("sentences.py", "judges/local/text/words.py", "judges/local/runtime/adapter.safetensors"):
        with (tmp_path / "tcva" / name).open("ab") as file:
            file.write(b"\n")
        versions.append(version())
    assert len(set(versions)) == 4


async def test_verdicts_do_not_depend_on_company():
    judge = make_judge()
    together = await asyncio.gather(*(judge.judge(exchange, DEFAULT_CRITERIA) for exchange in EXCHANGES))
    assert together == [await judge.judge(exchange, DEFAULT_CRITERIA) for exchange in EXCHANGES]


async def test_work_runs_off_the_loop_and_its_errors_quote_nothing(monkeypatch, caplog):
    threads = []

    def fail(self, exchange, criteria):
        threads.append(threading.current_thread())
        raise ValueError(exchange.answer)

    monkeypatch.setattr(Grader, "assess", fail)
    with pytest.raises(JudgeFailed, match=r"^the local judge failed with ValueError$"):
        await make_judge().judge(EXCHANGES[0], [FAITHFULNESS])
    assert "ValueError at" in caplog.text
    assert EXCHANGES[0].answer not in caplog.text
    assert threads != [threading.current_thread()]


async def test_other_criteria_are_unscored():
    judgement = await make_judge().judge(EXCHANGES[0], [CONTEXT_RELEVANCE, Criterion("tone", "It is polite.")])
    assert [each.unscored for each in judgement.assessments.values()] == ["unsupported_criterion"] * 2


@pytest.mark.parametrize(
    ("answer", "limit"), [("a" * (MAX_ANSWER + 1), "50,000 char"), ("Go. " * 1001, "1,000 sent")], ids=len
)
async def test_an_endless_answer_is_refused(answer, limit):
    with pytest.raises(JudgeFailed, match=limit):
        await make_judge().judge(Exchange(answer=answer, evidence=()), [FAITHFULNESS])


async def test_another_model_by_name_or_folder(tmp_path, monkeypatch):
    named = make_judge(JudgeSettings(local_model=ROBERTA))
    expected = await named.judge(EXCHANGES[5], [FAITHFULNESS])
    assert expected.assessments["faithfulness"].tally.hallucinated()

    shutil.copytree(prepare(EMBEDDING), tmp_path / "models" / prepare(EMBEDDING).name)
    monkeypatch.setenv("TCVA_MODEL_DIR", str(tmp_path / "models"))
    (folder := tmp_path / "mine").mkdir()
    for file in ("config.json", "tokenizer.json", "model.safetensors"):
        (folder / file).symlink_to(fetch(Source(ROBERTA), file))
    from_folder = make_judge(JudgeSettings(local_model=str(folder)))
    assert await from_folder.judge(EXCHANGES[5], [FAITHFULNESS]) == expected
    assert len({make_judge().version, named.version, from_folder.version}) == 3


async def test_a_model_that_cannot_serve_is_explained(tmp_path, monkeypatch):
    embedding = prepare(EMBEDDING)
    monkeypatch.setenv("TCVA_MODEL_DIR", str(tmp_path / "models"))
    shutil.copytree(embedding, tmp_path / "models" / embedding.name)
    with pytest.raises(JudgeUnavailable, match="no label `entailment`"):
        await make_judge(JudgeSettings(local_model=str(embedding))).start()
    with pytest.raises(JudgeUnavailable, match=r"config\.json"):
        await make_judge(JudgeSettings(local_model=str(tmp_path))).start()
    with pytest.raises(JudgeUnavailable, match="no such folder"):
        await make_judge(JudgeSettings(local_model=str(tmp_path / "absent"))).start()


def test_processes_prepare_one_folder_which_then_needs_no_network(tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hub"), "HF_HUB_CACHE": str(tmp_path / "hub")}
    refused = download(tmp_path / "models", **offline)
    assert "tcva download" in refused.communicate()[1]
    assert refused.returncode == 1

    for process in [download(tmp_path / "models") for _ in range(2)]:
        output, errors = process.communicate()
        assert process.returncode == 0, errors
        assert json.loads(output)["folder"] == str(tmp_path / "models")
    assert len([path for path in (tmp_path / "models").iterdir() if path.is_dir()]) == 2

    (tmp_path / "models").rename(tmp_path / "copy")
    (home := tmp_path / "home").mkdir()
    copied = download(tmp_path / "copy", HOME=str(home), XDG_CACHE_HOME=str(home), **offline)
    assert (copied.communicate()[1], copied.returncode) == ("", 0)
    # With its telemetry on, ONNX Runtime would have left a device id here.
    assert not list(home.iterdir())
    shutil.rmtree(tmp_path / "copy")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 8),
        ({"cpu.max": "max 100000"}, 8),
        ({"cpu.max": "150000 100000"}, 2),
        ({"cpu.max": "6400000 100000"}, 8),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 8),
    ],
)
def test_a_container_quota_limits_the_cores(tmp_path, monkeypatch, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(8)), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert usable_cores(tmp_path) == expected
