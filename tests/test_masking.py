import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidecar.traces.masking import Masker

mask = Masker(b"salt")
RANDOM = "a1B2c3D4e5F6g7H8i9J0"

SECRETS = {
    "phone": [
        ["(415) 555-0132", "415-555-0132", "+1 415 555 0132", "1-415-555-0132", "+14155550132", "415.555.0132"],
        ["(515) 555-0132"],
        ["020 7946 0958", "+44 (0)20 7946 0958", "0044 20 7946 0958", "(020) 7946 0958", "02079460958"],
        ["01 23 45 67 89", "+33 1 23 45 67 89", "01.23.45.67.89"],
        ["+86 138 0013 8000", "138-0013-8000"],
        ["555-0142"],
    ],
    "card": [
        ["4111 1111 1111 1111", "4111111111111111", "4111-1111-1111-1111"],
        ["3782 822463 10005", "378282246310005"],
    ],
    "email": [["Jo.Doe+x@Example.co.uk", "jo.doe+x@example.co.uk"], ["o'neil@example.com"], ["josé@example.es"]],
    "key": [
        [f"sk-proj-{RANDOM}"],
        [f"ghp_{RANDOM}"],
        ["AKIAIOSFODNN7EXAMPLE"],
        [f"eyJhbGciOiJIUzI1NiJ9.{RANDOM}.{RANDOM}"],
        [f"-----BEGIN RSA PRIVATE KEY-----\n{RANDOM}\n-----END RSA PRIVATE KEY-----"],
    ],
}
SPELLINGS = [spelling for values in SECRETS.values() for spellings in values for spelling in spellings]
HARMLESS = [
    "It costs $1,234,567.89, or 1 234 567 €, or 500-1000 euros, up +12.3456789%.",
    "On 2027-01-02 10:30:00, 01.02.2027 10:30 or 01/02/2027 1030, in 1999-2004.",
    "Order 4155550132, order #415-555-0132, ORD-415-555-0132, 112-1234567-1234567 and A-4471.",
    "Version 10.15.7.1234 at 192.168.100.200 or 37.7749295, -122.4194155 (+37.7749295 +122.4194155).",
    '{"created": 1798885886, "ms": 1798885886123, "count": 12345678, "pi": 0.4111111111111111}',
    "4111 1111 1111 1112, ISBN 978-0-306-40615-7, ZIP 02134-1234, 550e8400-e29b-41d4-a716-446655440000",
    "Use lodash@4.17.21, logo@2x.png, @handle, sk-learn-compatible-estimators and task-1234567890123456.",
    "The token is case-insensitive-always. We reach 10000000 users. Tool call find(12345678).",
]


@pytest.mark.parametrize("kind", SECRETS)
def test_a_value_has_one_placeholder_of_its_own(kind):
    placeholders = [{mask(f"Use {spelling}.") for spelling in spellings} for spellings in SECRETS[kind]]
    assert [len(each) for each in placeholders] == [1] * len(placeholders)
    assert len(set().union(*placeholders)) == len(placeholders)
    assert all(re.fullmatch(rf"Use \[{kind}-[0-9a-f]{{6}}\]\.", each.pop()) for each in placeholders)


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("Call us at 4155550132 or 4155550133.", "Call us at [phone] or [phone]."),
        ("电话：13800138000。", "电话：[phone]。"),
        ("Tel. 612 345 678", "Tel. [phone]"),
        ("In 2024 415-555-0132 415-555-0133 (+44 20 7946 0958) 9am", "In 2024 [phone] [phone] ([phone]) 9am"),
        ("2024 4111 1111 1111 1111 12/27", "2024 [card] 12/27"),
        (f"Authorization: Bearer {RANDOM}==, API_KEY='{RANDOM}'", "Authorization: Bearer [key], API_KEY='[key]'"),
        ("postgres://app:hunter2@db.example.com/x", "postgres://app:[key]@db.example.com/x"),
        ("<mailto:jo@example.com>, 'al@example.com'", "<mailto:[email]>, '[email]'"),
    ],
)
def test_secrets_in_context(text, shape):
    assert re.sub(r"-[0-9a-f]{6}\]", "]", mask(text)) == shape


@pytest.mark.parametrize("text", HARMLESS)
def test_other_numbers_and_names_stay(text):
    assert mask(text) == text


def test_the_salt_keys_the_placeholder():
    assert Masker(b"pepper")("jo@example.com") != mask("jo@example.com")


def test_a_json_number_becomes_a_string():
    inner = json.dumps({"phone": 4155550132, "card": 4111111111111111})
    expected = {"phone": mask("415-555-0132"), "card": mask("4111111111111111")}
    assert json.loads(mask(inner)) == expected
    assert json.loads(json.loads(mask(json.dumps({"result": inner})))["result"]) == expected


texts = st.lists(
    st.tuples(
        st.sampled_from([*SPELLINGS, *HARMLESS, "phone", "token:"]), st.sampled_from([", ", "\n", '"', "打", "\\ "])
    )
).map(lambda pairs: "".join(map("".join, pairs)))
values = st.recursive(
    texts | st.sampled_from([4155550132, 4111111111111111, -4111111111111111, 0.5]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["phone", "token", "a"]), inner),
    max_leaves=8,
)


@given(texts)
def test_no_secret_is_left_and_masking_again_changes_nothing(text):
    masked = mask(text)
    assert mask(masked) == masked
    assert not any(secret in masked for secret in (RANDOM, "@example", "7946", "3782", "EXAMPLE"))


@given(st.lists(values), st.sampled_from([None, 2]))
def test_json_stays_json(value, indent):
    masked = mask(json.dumps(value, indent=indent))
    assert len(json.loads(masked)) == len(value)
    assert not any(secret in masked for secret in (RANDOM, "7946", "3782"))


@pytest.mark.parametrize("unit", ["1", "1 ", "@", "a@", "a.", "sk-", "eyJ-", "-----BEGIN PRIVATE KEY-", "\\", "+1"])
def test_huge_runs_end(unit):
    text = unit * (100_000 // len(unit))
    assert mask(text + " jo@example.com").endswith(mask("jo@example.com"))
