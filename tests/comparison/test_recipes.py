"""The recipes of docs/releases.md, and their mistakes, with the scripted judge."""

import asyncio
import json
import re
import shlex
import time

import pytest
from click.testing import CliRunner

from sidecar.cli import main
from tcva import Exchange, assert_faithful
from tests.ship.files import ROOT, document
from tests.ship.manual import Page

PAGE = Page(ROOT / "docs/releases.md")
FACT, INVENTION = "We open at 8 am.", "Parking is free."


def recipe(start):
    """The arguments of the page's example that starts with these words."""
    lines = (line for block in PAGE.blocks("sh") for line in block.text.splitlines())
    return shlex.split(next(line for line in lines if line.startswith(start)))[1:]


def rows(count, bad=(), **fields):
    answers = (INVENTION if number in bad else FACT for number in range(count))
    return [
        {"id": f"q{number}", "question": f"When does shop {number} open?", "context": [FACT], "answer": answer} | fields
        for number, answer in enumerate(answers)
    ]


@pytest.fixture
def tcva(tmp_path, llm, monkeypatch):
    """Keyword arguments become JSON Lines files."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tcva.yaml").write_text(json.dumps({"judge": llm.judge}))

    def run(*arguments, **files):
        for name, lines in files.items():
            (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, lines)))
        return CliRunner().invoke(main, arguments, env={"TCVA_CONFIG": "tcva.yaml"}, catch_exceptions=False)

    return run


def last_line(done):
    return json.loads(done.stdout.splitlines()[-1])


def test_the_gate_holds_each_limit(tcva):
    gate = recipe("tcva eval")
    assert tcva(*gate, candidate=rows(20, [3])).exit_code == 0
    for candidate, cause in [
        (rows(20, [3, 4]), "2 of 20 answers (10.0%) are hallucinated, and the limit is 5.0%"),
        (rows(2, answer=f"{FACT} (partial)"), "the mean faithfulness score is"),
        (rows(2, answer=f"{FACT[:-1]} (fully) (relevance minor)."), "the mean relevance score is"),
        (rows(2, answer="Sorry, I cannot say."), "no answer has a faithfulness score"),
        ([*rows(2), {"question": "When?"}], "some exchanges were not judged: 1 "),
    ]:
        done = tcva(*gate, "--json", candidate=candidate)
        assert (done.exit_code, len(done.stdout.splitlines())) == (1, len(candidate))
        assert cause in done.stderr
    assert tcva("eval", "candidate.jsonl", candidate=rows(2, [0, 1])).exit_code == 0
    assert tcva("eval", "candidate.jsonl", "--max-hallucinated", "0").exit_code == 1
    assert "from 0 to 1" in tcva("eval", "candidate.jsonl", "--max-hallucinated", "5").stderr


def test_an_answer_that_the_judge_failed_on_passes_no_gate_and_no_comparison(tcva, llm):
    llm.play(refuses="shop 3 ")
    done = tcva("eval", "candidate.jsonl", "--max-hallucinated", "50%", candidate=rows(5), baseline=rows(3))
    assert done.exit_code == 1
    assert "were not judged" in done.stderr
    found = last_line(tcva("compare", "baseline.jsonl", "candidate.jsonl", "--margin", "1", "--json"))
    assert (found["verdict"], found["note"]) == ("undecided", "1 of the exchanges could not be read or judged.")


@pytest.mark.parametrize(
    ("reason", "verdict"), [("budget", "not_worse"), ("not_drawn", "not_worse"), ("too_costly", "undecided")]
)
def test_the_services_results_may_leave_answers_out_only_at_random(tcva, reason, verdict):
    judged = [
        {"time": "2027-01-02T09:00:00Z", "weight": 10, "criteria": {"faithfulness": {"tally": {"fully": 1}}}}
    ] * 50
    skipped = [judged[0] | {"outcome": "skipped", "reason": reason, "weight": 1, "criteria": {}}] * 450
    done = tcva("compare", "old.jsonl", "new.jsonl", "--margin", "0.3", "--json", old=judged, new=judged + skipped)
    assert last_line(done)["verdict"] == verdict


def test_the_assertion_names_the_claim_at_fault(llm):
    def check(answer, evidence=(FACT,), **options):
        return assert_faithful(Exchange(question="When?", answer=answer, evidence=evidence), llm.judge, **options)

    assert check(FACT).score() == 1
    assert check("Sorry, I cannot say.").score() is None
    with pytest.raises(AssertionError, match=f"hallucinated\n  none: {INVENTION}"):
        check(f"{FACT} {INVENTION}")
    with pytest.raises(AssertionError, match=r"the limit is 0\.9\n  partial"):
        check("We open (partial) early.", min_score=0.9)
    with pytest.raises(AssertionError, match="no_evidence"):
        check(FACT, evidence=None)


def test_the_example_for_pytest_passes():
    names = {}
    exec(PAGE.blocks("python")[0].text, names)
    names["test_opening_hours"]()


def test_two_files_give_each_verdict_with_its_exit_code(tcva):
    compare, baseline = recipe("tcva compare baseline"), rows(40, [0, 1])
    done = tcva(*compare, baseline=baseline, candidate=rows(40, range(1, 12))[::-1])
    assert done.exit_code == 1
    assert "10 of 40 paired questions got worse" in done.stdout
    assert "hallucinated: When does shop 11 open?" in done.stdout
    *questions, found = map(json.loads, tcva(*compare, "--json").stdout.splitlines())
    assert {each["id"] for each in questions} == {f"q{number}" for number in range(2, 12)}
    assert (found["verdict"], found["signals"][0]["difference"]["value"]) == ("worse", 0.225)

    done = tcva(*compare, "--json", candidate=baseline)
    assert (done.exit_code, last_line(done)["verdict"]) == (3, "undecided")
    assert 100 < last_line(done)["answers_needed"] < 300
    assert tcva(*compare, "--margin", "15%").exit_code == 0


def test_results_pair_up_by_id_and_must_be_of_one_judge(tcva, llm):
    judged = (tcva("eval", "rows.jsonl", "--json", rows=rows(30, bad)).stdout for bad in ([], range(9)))
    old, new = (list(map(json.loads, each.splitlines())) for each in judged)
    calls, done = llm.calls, tcva("compare", "old.jsonl", "new.jsonl", "--json", old=old, new=new)
    assert (done.exit_code, last_line(done)["paired"], llm.calls) == (1, 30, calls)
    assert tcva("compare", "old.jsonl", "rows.jsonl").exit_code == 1
    for arguments, cause in [
        (["old.jsonl", "other.jsonl"], "different judges"),
        (["old.jsonl", "missing.jsonl"], "missing.jsonl is not a file"),
        (["old.jsonl", "empty.jsonl"], ""),
        (["v1", "v2"], "the store holds no results"),
        (["v1", "v2", "--since", "soon"], "a duration like 2h"),
    ]:
        done = tcva("compare", *arguments, other=[each | {"judge_version": "x"} for each in new], empty=[])
        assert done.exit_code == 2
        assert cause in done.stderr


async def test_a_rollout_polls_until_its_canary_is_worse(serve, tcva, monkeypatch):
    monkeypatch.setenv("ADMIN", "admin-token")
    monkeypatch.setenv("BIRCH", "birch-token")
    sidecar = await serve(token={"env": "ADMIN"}, tenants={"birch": {"token": {"env": "BIRCH"}}})
    (metric,) = document(PAGE.blocks("yaml")[0].text)["spec"]["metrics"]
    web, args = metric["provider"]["web"], {"baseline": "v1", "candidate": "v2", "token": "admin-token"}
    url, key, value = (
        re.sub(r"{{args\.(\w+)}}", lambda m: args[m[1]], each) for each in (web["url"], *web["headers"][0].values())
    )
    path, admin = url.partition(":8642")[2], {key: value}

    async def ask(path, **headers):
        reply = await sidecar.request(path, **headers or admin)
        return await reply.json() if reply.ok else reply.status

    async def holds(condition):
        return metric[condition] == f'result == "{(await ask(path))[web["jsonPath"].strip("{$.}")]}"'

    async def is_caught():
        return await holds("failureCondition") and sidecar.metric("tcva_alert_info", version="v2", baseline="v1") == 1

    assert not await holds("successCondition") and not await holds("failureCondition")
    now, same = time.time(), {"tenant": "acme", "domain": "support", "question": "When?"}
    for name, bad in ("v1", [7]), ("v2", range(0, 80, 2)):
        own = enumerate(rows(80, bad, prompt_version=name, **same))
        await sidecar.post(*(row | {"id": f"{name}-{n}", "time": now - 5 * n} for n, row in own), **admin)
    await sidecar.until(is_caught)
    assert (await ask(recipe("curl")[0].partition(":8642")[2]))["verdict"] == "worse"
    assert (await asyncio.to_thread(tcva, *recipe("tcva compare v1"))).exit_code == 1
    listed = await ask("/api/versions")
    assert [(pair["candidate"], pair["verdict"]) for pair in listed["pairs"]] == [("v2", "worse")]
    assert [alert["version"] for alert in listed["alerts"]] == ["v2"]

    birch = {"Authorization": "Bearer birch-token"}
    assert await ask("/api/versions", **birch) == {"pairs": [], "total": 0, "alerts": []}
    assert (await ask(path, **birch))["signals"] == []
    assert await ask(f"{path}&tenant=acme", **birch) == 403
    for mistake in "margin=5", "margin=nan", "since=soon", "candidate=v1":
        assert await ask(f"/api/compare?{mistake}&baseline=v1" + "&candidate=v2" * ("=v1" not in mistake)) == 400
