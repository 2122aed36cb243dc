import pytest

from sidecar.config.loading import parse_config
from sidecar.config.policy import Policies
from sidecar.core.errors import UserError

LEVELS = """
temperature: 0.6
criteria: [faithfulness]
retention: {text: 1d}
checks: {polite: {check: The answer is polite.}}
domains:
  medical: {temperature: strict, criteria: [faithfulness, polite], grounding: off, retention: {ledger: 30d}}
  chat: {temperature: 0.9, sample_rate: 0.1}
tenants:
  acme: {temperature: 0.3, sample_rate: 0.5, domains: {chat: {temperature: 0.7}}}
  plain:
  42: {judge: openai/gpt-4.1-mini, retention: {text: 0}}
"""


@pytest.fixture(scope="module")
def policies():
    return Policies(parse_config(LEVELS.encode(), "tcva.yaml"))


@pytest.mark.parametrize(
    ("tenant", "domain", "temperature"),
    [
        ("acme", "chat", 0.7),
        ("acme", "medical", 0.2),
        ("acme", "billing", 0.3),
        ("plain", "chat", 0.9),
        ("unlisted", "medical@staging", 0.2),
        ("unlisted", "unlisted", 0.6),
        (None, "chat", 0.9),
    ],
)
def test_temperatures(policies, tenant, domain, temperature):
    assert policies.of(tenant, domain).temperature == temperature


def test_other_settings_come_from_the_nearest_level(policies):
    assert policies.of("acme", "chat").sample_rate == 0.5
    policy = policies.of("42", "medical")
    assert [criterion.check for criterion in policy.criteria] == [None, "The answer is polite."]
    assert (policy.judge.model, policy.grounding) == ("openai/gpt-4.1-mini", "off")
    assert (policy.text_retention, policy.ledger_retention) == (0, 30 * 86400)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("temprature: 0.3", "temprature: unknown key; did you mean temperature?"),
        ("tenants: {token: {domains: {chat: {judge: {modle: x}}}}}", "judge.modle: unknown key; did you mean model?"),
        ("domains: {medical: {temperature: 2}}", "domains.medical.temperature: 2 is not a temperature: use a number"),
        ("kafka: {topics: {a: json}}", "kafka.brokers: this key is required"),
        ("criteria: faithfulness", "criteria: should be a list"),
        ("tenants: {a: {criteria: [kind]}}", "tenants.a.criteria: 'kind' is unknown"),
        ("cache: {ttl: soon}", "cache.ttl: 'soon' is not a duration"),
        ("listen: 8642", "listen: '8642' is not an address"),
        ("token: hunter2", "token: secrets stay out of the config file"),
        ("redis: http://:hunter2@host", "redis.url: write it like redis://"),
        ("redis: redis://:hunter2@host:port", "redis.url: write it like redis://"),
        ("redis: redis://:hunter2@a\nredis: b", 'line 2, column 1: found duplicate key "redis"'),
        ("redis: [redis://:hunter2@a\nb: c", "not valid YAML at line 2"),
        ("- a", "should be a mapping"),
    ],
)
def test_a_mistake_names_the_key_the_problem_and_the_fix(content, message):
    with pytest.raises(UserError) as error:
        parse_config(content.encode(), "tcva.yaml")
    assert message in str(error.value)
    assert "hunter2" not in str(error.value)
