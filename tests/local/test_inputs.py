import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tcva.exchange import Exchange
from tcva.judges.local.inputs import Batch, Link
from tcva.judges.local.pairs import PairWriter
from tcva.judges.local.runtime.models import ENTAILMENT, fetch
from tcva.judges.local.runtime.networks import load_tokenizer
from tcva.judges.local.text.statements import read_statements

WORDS = ["refund", "parcel", "$25", "the", "is", "not", "Lisbon", "within", "14", "days", "[SEP]", "🙂", "x" * 30]
SENTENCES = st.lists(st.sampled_from(WORDS), min_size=1, max_size=60).map(lambda words: f"We {' '.join(words)}.")
TEXTS = st.lists(SENTENCES, min_size=1, max_size=8).map(" ".join)


@pytest.fixture(scope="module")
def tokenizer():
    return load_tokenizer(fetch(ENTAILMENT, "tokenizer.json"))


def batch_of(tokenizer, exchange):
    batch = Batch(tokenizer)
    pairs = list(map(PairWriter(exchange).write, read_statements(exchange.answer, exchange.question)))
    for pair in pairs:
        batch.add(pair)
    return batch, pairs


@settings(max_examples=25, derandomize=True, deadline=None)
@given(TEXTS, st.lists(TEXTS, max_size=6), st.just("") | SENTENCES)
def test_a_statement_is_packed_whole_and_sees_just_its_own_chunks(tokenizer, answer, evidence, question):
    batch, pairs = batch_of(tokenizer, Exchange(answer=answer, evidence=tuple(evidence), question=question))
    inputs, outputs = batch.inputs()
    for pair, rows in zip(pairs, outputs, strict=True):
        assert list(inputs.statements.ravel()[rows]) == tokenizer.encode(pair.statement.text).ids[1:]
        chunks = {" ".join(excerpt.sentences) for excerpt in pair.premise.context}
        expected = [*tokenizer.encode(pair.user_text).ids]
        expected += [token for chunk in chunks for token in tokenizer.encode(chunk).ids[1:-1]]
        (is_hidden,) = np.unique(inputs.links[Link.HIDDEN, rows], axis=0)
        assert sorted(inputs.evidence.ravel()[is_hidden == 0]) == sorted(expected)


def test_evidence_is_read_once_however_many_statements_need_it(tokenizer):
    evidence = ("Parcels arrive within 14 days. Refunds take a week.", "Our warehouse is in Lisbon.")
    sizes = {
        batch_of(tokenizer, Exchange(answer=answer, evidence=evidence))[0].evidence_tokens
        for answer in ("Refunds take a week.", "Refunds take a week. Parcels come from Lisbon. They need two weeks.")
    }
    assert len(sizes) == 1


def test_of_long_evidence_a_statement_gets_the_part_that_bears_on_it_under_its_title():
    filler = [f"Shelf {number} holds spare cables, plugs and fuses for the workshop." for number in range(400)]
    manual = " ".join(["Kettle K2 manual:\n", *filler[:200], "Descale it with citric acid.", *filler[200:]])
    (statement,) = read_statements("Use citric acid to descale the kettle.", "")
    context = PairWriter(Exchange(answer="", evidence=(manual,))).write(statement).premise.context
    (chunk,) = (each.sentences for each in context if "Descale it with citric acid." in each.sentences)
    assert chunk[0] == "Kettle K2 manual:"
    assert sum(len(" ".join(each.sentences).split()) for each in context) < 650
