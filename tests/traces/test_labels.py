import pytest

from tests.traces.builders import (
    assemble,
    chat,
    otlp,
    reader,
    root,
    row_sample,
    sample_of,
)


@pytest.mark.parametrize(
    "attributes",
    [
        {"tenant_id": "acme"},
        {"traceloop.association.properties.tenantId": "acme"},
        {"ai.settings.context.tenant": "acme"},
        {"metadata": {"tenant": {"id": "acme"}}},
        {"metadata.requester_metadata": "{'tenant.id': 'acme'}", "metadata.user_api_key_team_id": "team-4"},
        {"langfuse.trace.metadata": {"tenant_id": "acme"}},
        {"tenant.id": "", "litellm.team.id": "acme"},
    ],
)
def test_the_tenant_is_found_with_no_config(attributes):
    assert sample_of(root(attributes), chat()).tenant == "acme"


def test_the_nearest_label_wins():
    resource = {"tenant.id": "resource", "service.version": "1.2"}
    assert sample_of(root({"tenant": "root"}), chat(), resource=resource).tenant == "root"
    sample = sample_of(root({"tenant": "root"}), chat(attributes={"tenant": 42}), resource=resource)
    assert (sample.tenant, sample.prompt_version, sample.model) == ("42", "1.2", "small-1")
    assert sample_of(root({"prompt.version": "v7"}), chat(), resource=resource).prompt_version == "v7"


def test_config_names_attributes_headers_and_paths():
    traces = {"tenant": ["header:X-Org", "$.user.orgs[0].name"], "model": "app.model"}
    using = reader(traces=traces)
    record = otlp(root({"app.model": "m2"}), chat(attributes={"tenant.id": "usual"}), headers={"x-org": "acme"})
    [sample] = assemble(record, using=using).samples
    assert (sample.tenant, sample.model) == ("acme", "m2")
    assert row_sample({"answer": "a", "user": {"orgs": [{"name": "acme"}]}}, traces=traces).tenant == "acme"
    assert row_sample({"answer": "a", "tenant": "usual"}, traces=traces).tenant == "usual"


def test_the_first_domain_whose_rules_all_fit_takes_the_exchange():
    domains = {
        "medical": {"match": {"service.name": "clinic-*", "app.area": ["ward", "lab"]}},
        "clinic": {"match": {"service.name": "clinic-*"}},
    }

    def domain(service, area):
        return sample_of(root({"app.area": area}), chat(), resource={"service.name": service}, domains=domains).domain

    assert [domain("clinic-1", "lab"), domain("clinic-1", "shop"), domain("shop", "lab")] == [
        "medical",
        "clinic",
        "shop",
    ]
    row = {"answer": "a", "service.name": "clinic-1", "app": {"area": "ward"}}
    assert row_sample(row, domains=domains).domain == "medical"
    assert row_sample(row | {"domain": "own"}, domains=domains).domain == "own"


@pytest.mark.parametrize(
    ("environment", "domain"),
    [("Production", "pool"), ("prod-eu", "pool"), ("Staging", "pool@staging"), ("preprod", "pool@preprod")],
)
def test_other_environments_get_series_of_their_own(environment, domain):
    assert sample_of(root(), chat(), resource={"deployment.environment.name": environment}).domain == domain
    assert row_sample({"answer": "a", "domain": "pool", "environment": environment}).domain == domain


def test_labels_are_one_bounded_line_and_stay_distinct():
    tenants = [row_sample({"answer": "a", "tenant": "a\n\x00" + "x" * 5000 + end}).tenant for end in "12"]
    assert tenants[0] != tenants[1]
    assert all(len(tenant) <= 256 and tenant.isprintable() for tenant in tenants)


def test_a_tokens_tenant_cannot_touch_anothers_trace():
    spans = [root({"tenant.id": "victim"}), chat()]
    [own], [other] = (assemble(otlp(*spans, tenant=tenant)).samples for tenant in (None, "acme"))
    assert (own.tenant, other.tenant) == ("victim", "acme")
    assert own.key != other.key
    pieces = reader().read([otlp(*spans, tenant=tenant) for tenant in (None, "acme", "other")]).pieces
    assert len({piece.trace for piece in pieces}) == 3
