import json

import pytest

from sidecar.core.records import Origin
from sidecar.traces import MAX_RECORD_BYTES
from tcva.exchange import Exchange
from tests.traces.builders import ANSWER, FACT, NOW, QUESTION, plain, reader, row_sample

ROW = {"question": QUESTION, "context": [FACT], "answer": ANSWER}
EXCHANGE = Exchange(question=QUESTION, evidence=(FACT,), answer=ANSWER)


def test_the_documented_form():
    labels = {"id": "a1", "tenant": "acme", "domain": "billing", "conversation": "c7"}
    sample = row_sample(ROW | labels | {"time": "2027-01-02T09:00:00Z", "unknown": {"a": 1}})
    assert sample.exchange == EXCHANGE
    assert {name: getattr(sample, name) for name in labels} == labels
    assert sample.time == 1798880400


@pytest.mark.parametrize(
    ("context", "evidence", "empty"),
    [(None, None, False), ([], (), True), ("", (), True), ([" "], (), True), (FACT, (FACT,), False)],
)
def test_no_retrieval_differs_from_finding_nothing(context, evidence, empty):
    sample = row_sample({"answer": ANSWER, "context": context})
    assert (sample.exchange.evidence, sample.retrieval_empty) == (evidence, empty)


@pytest.mark.parametrize(
    "row",
    [
        {"user_input": QUESTION, "retrieved_contexts": [FACT], "response": ANSWER, "reference": "x"},
        {"question": QUESTION, "contexts": [FACT], "answer": ANSWER, "ground_truth": "x"},
        {"input": QUESTION, "retrieval_context": [FACT], "context": ["the ideal one"], "actual_output": ANSWER},
        {"input": QUESTION, "retrievalContext": [FACT], "actualOutput": ANSWER},
        {"input": QUESTION, "retrieval_context": None, "context": [FACT], "actual_output": ANSWER},
        {"question": QUESTION, "context": [{"page_content": FACT, "metadata": {"source": "a"}}], "answer": ANSWER},
    ],
)
def test_other_tools_names(row):
    assert row_sample(row).exchange == EXCHANGE


def test_a_document_with_data_keeps_it():
    [text] = row_sample({"answer": ANSWER, "context": [{"text": "Day pass", "price": 6}]}).exchange.evidence
    assert json.loads(text) == {"text": "Day pass", "price": 6}


@pytest.mark.parametrize("time", [1798880400, 1798880400_000, 1798880400 * 10**9, "1798880400", "2027-01-02 10:00+01"])
def test_times(time):
    assert row_sample(ROW | {"time": time}).time == 1798880400


@pytest.mark.parametrize("time", [float("nan"), 1e300, -1, True, "soon", "0001-01-01T00:00+14:00", "9999-12-31", []])
def test_a_useless_time_gives_way_to_the_records(time):
    assert row_sample(ROW | {"time": time}).time == NOW


def test_one_bad_line_costs_only_itself():
    good = json.dumps(ROW).encode()
    reading = reader().read(
        [plain(b"\n".join([b'{"answer": "secret', good, b"\xff", b"[1]", b'{"answer": {}}', good]))]
    )
    assert len(reading.samples) == 2
    assert [reject.detail[:6] for reject in reading.rejects] == ["line 1", "line 3", "line 4", "line 5"]
    assert "secret" not in str(reading.rejects)


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (b"", "malformed"),
        (b'{\n "answer": "a",\n "context": [\n', "malformed"),
        (b'{"text": "a"}', "malformed"),
        (b"[" * 100_000, "too_deep"),
        (b" " * (MAX_RECORD_BYTES + 1), "too_large"),
    ],
    ids=range(5),
)
def test_a_bad_record_is_one_reject(value, reason):
    assert [reject.reason for reject in reader().read([plain(value)]).rejects] == [reason]


@pytest.mark.parametrize(
    "extra",
    [{"request": {"ip": "::1"}}, {"input": {"a": 1}}, {"documents": 3}, {"messages": 4}, {"date": "2001-01-01"}],
)
def test_a_key_that_only_shares_a_name_is_ignored(extra):
    sample = row_sample({"answer": ANSWER} | extra)
    assert (sample.exchange, sample.time) == (Exchange(answer=ANSWER), NOW)


def test_a_conversation_label_does_not_mean_that_evidence_is_lost():
    messages = [{"role": "system", "content": FACT}, {"role": "user", "content": QUESTION}]
    sample = row_sample({"messages": messages, "answer": ANSWER, "conversation": "c7"})
    assert (sample.exchange.evidence, sample.exchange.evidence_lost, sample.conversation) == ((FACT,), False, "c7")


def test_a_record_of_nothing_but_junk_is_given_up():
    assert len(reader().read([plain([1] * 100_000)]).rejects) == 1001


def test_half_an_emoji_and_nan_are_taken():
    sample = row_sample(rb'{"answer": "Yes \ud83d\ude00 \ud83d", "tenant": "a\udc00", "question": NaN}')
    assert (sample.exchange.answer, sample.tenant) == ("Yes \U0001f600 \ufffd", "a\ufffd")


def test_keys():
    def keys(rows, **options):
        return [sample.key for sample in reader().read([plain(rows, **options)]).samples]

    kafka = {"origin": Origin("chat", 0, 7)}
    assert len(set(keys([ROW, ROW], **kafka))) == 2
    assert keys([ROW, ROW], **kafka) == keys([ROW, ROW], **kafka)
    assert keys(ROW) != keys(ROW)
    assert keys(ROW | {"id": 1}) == keys(ROW | {"id": "1"}, **kafka)
    assert keys(ROW | {"id": 1}) != keys(ROW | {"id": 1, "tenant": "b"})
    traced = ROW | {"trace_id": "ab", "span_id": "cd"}
    assert keys(traced) == keys(traced) != keys(traced, tenant="b")


def test_a_tokens_tenant_overrides_the_records():
    [sample] = reader().read([plain(ROW | {"tenant": "other"}, tenant="acme")]).samples
    assert sample.tenant == "acme"


def test_each_series_is_sampled_at_its_own_rate():
    rows = [ROW | {"id": n, "domain": domain} for n in range(1000) for domain in ("a", "b")]
    config = {"sample_rate": 0.1, "domains": {"b": {"sample_rate": 1}}}
    reading = reader(**config).read([plain(rows)])
    domains = [sample.domain for sample in reading.samples]
    assert domains.count("b") == 1000
    assert 70 < domains.count("a") == 1000 - reading.unsampled < 130
    assert len(reader(sample=False, **config).read([plain(rows)]).samples) == 2000


def test_all_text_is_masked():
    row = {
        "question": "secret",
        "answer": "secret",
        "context": ["secret", {"text": "secret", "title": "secret"}],
        "history": [{"role": "user", "content": "secret"}],
        "instructions": "secret",
        "tools_called": [{"name": "t", "arguments": {"a": "secret"}, "output": "secret"}],
    }
    [sample] = reader(lambda text: text.replace("secret", "hidden")).read([plain(row)]).samples
    assert "secret" not in repr(sample)
    assert repr(sample).count("hidden") == 9
