import random
from itertools import combinations
from types import SimpleNamespace

import numpy as np

from sidecar.commands.erasure import erase_tenant
from sidecar.config import Config
from sidecar.console.causes import topics
from sidecar.console.causes.clustering import average_linkage
from tests.console.exchanges import FACT, exchange, invented
from tests.tenants.client import Client
from tests.tenants.questions import ALONE, FOREIGN, TOPICS


def test_average_linkage_agrees_with_merging_the_closest_pair_each_time():
    rng = np.random.default_rng(0)
    for size in (1, 2, 7, 25):
        vectors = rng.normal(size=(size, 4))
        similarity, groups = vectors @ vectors.T, [[place] for place in range(size)]
        while len(groups) > 1:
            mean, one, other = max((similarity[np.ix_(a, b)].mean(), a, b) for a, b in combinations(groups, 2))
            if mean < 0.5:
                break
            groups = [each for each in groups if each not in (one, other)] + [one + other]
        assert sorted(map(sorted, average_linkage(similarity, 0.5))) == sorted(map(sorted, groups))


def grouped(questions):
    found = topics.topics_of(questions)
    return {frozenset(questions[place] for place in group) for group in found.groups}, found.has_model


def test_questions_are_grouped_by_meaning_and_other_languages_by_words():
    from tcva.judges.local.runtime.models import EMBEDDING, prepare

    prepare(EMBEDDING)
    expected = [*TOPICS.values(), *FOREIGN.values(), *([each] for each in ALONE)]
    assert grouped([each for group in expected for each in group]) == (set(map(frozenset, expected)), True)


def test_a_caller_that_does_not_wait_gets_words_until_the_model_has_read_the_questions(monkeypatch):
    read = []
    model = SimpleNamespace(embed=lambda question: read.append(question) or np.ones(1))
    monkeypatch.setattr(topics, "_is_on_disk", lambda: True)
    monkeypatch.setattr(topics, "_load", lambda: model)
    monkeypatch.setattr(topics, "_vectors", {})
    questions = [f"Where is the parcel with the number {n}?" for n in range(100)]
    steps = [(50, False), (50, True), (55, False), (100, False)]
    found = [topics.topics_of(questions[:count], wait) for count, wait in steps]
    assert [each.pending for each in found] == [not each.has_model for each in found] == [True, False, False, True]
    assert read == questions[:55]


async def test_a_gap_reads_as_one_topic_and_the_culprit_outranks_a_page_that_is_everywhere(
    serve, tmp_path, monkeypatch
):
    monkeypatch.setenv("TCVA_MODEL_DIR", str(tmp_path / "models"))
    api, rng = Client(await serve()), random.Random(0)

    def given(*names):
        return [{"id": name, "text": FACT} for name in (*names, *["terms.md"] * (rng.random() < 0.8))]

    sent = [exchange(context=given(f"page-{n % 9}.md")) for n in range(120)]
    sent += [invented(question="Can I extend my warranty?", context=given("old-warranty.md")) for _ in range(8)]
    for n in range(24):
        question = f"{('Do you offer', 'How much is', 'I would like')[n % 3]} gift wrapping for order {n}?"
        sent += [exchange("Sorry, no.", question=question, context=given("page-1.md") if n % 2 else [])]
    sent += [invented(question=each, context=given(f"page-{n}.md")) for n, each in enumerate(ALONE * 3)][:7]
    await api.send(*rng.sample(sent, len(sent)))

    page = await api.get("fixes", tenant="acme", domain="billing")
    wrapping, warranty, *_ = page["topics"]
    assert (wrapping["answers"], wrapping["kinds"]) == (24, {"refused": 12, "retrieval_empty": 12})
    assert (warranty["example"], warranty["kinds"]) == ("Can I extend my warranty?", {"hallucinated": 8})
    assert [(each["name"], each["answers"]) for each in page["sources"]] == [("old-warranty.md", 8)]
    assert (await api.get("fixes", domain="billing"))["topics"] == page["topics"]
    assert page["grouped_by"] == "words" and not (tmp_path / "models").exists()

    await erase_tenant(api.store, Config(), "acme")
    assert (await api.get("fixes", tenant="acme", domain="billing"))["failures"] == 0
