import pytest
from msgspec.structs import replace

from sidecar.config import Config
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


def test_an_environment_inherits_what_it_does_not_set_from_its_base_domain():
    base = {"temperature": 0.9, "hallucination": "partial", "judge": "openai/x", "guidance": "Be exact."}
    base |= {"budget": {"usd": 1}, "alerts": {"smallest_drop": 0.1}, "retention": {"text": 0}, "grounding": "off"}
    own = {"temperature": 0.7, "budget": {"usd": 2}}

    def policy(tenant, staging):
        config = {"domains": {"chat": base} | staging, "tenants": {"acme": {"domains": {"chat": own} | staging}}}
        return Policies(Config.model_validate(config)).of(tenant, "chat@staging")

    for tenant in "acme", "other":
        assert policy(tenant, {"chat@staging": {"sample_rate": 0.5}}) == replace(policy(tenant, {}), sample_rate=0.5)
    changed = policy("other", {"chat@staging": {"temperature": 1, "budget": {"usd": 3}, "alerts": {"enabled": False}}})
    assert (changed.temperature, changed.alerts.enabled, changed.alerts.smallest_drop) == (1, False, 0.1)
    assert [(scope, each.usd) for scope, each in changed.budgets] == [((None, None), 10), ((None, "chat@staging"), 3)]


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
