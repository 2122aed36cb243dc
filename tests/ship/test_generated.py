"""The references, the schemas and the list of metrics follow the code."""

import json

import pytest
from click.testing import CliRunner
from jsonschema import Draft202012Validator

from scripts.generate import generated_files
from scripts.generate.metrics_reference import metrics_by_part
from sidecar.cli import main
from sidecar.config.loading import parse_config
from sidecar.config.schema import config_schema
from sidecar.core.errors import UserError
from tests.ship.files import CHART, ROOT, document

SCHEMA = config_schema()


def test_generated_files_are_fresh():
    stale = [path.name for path, content in generated_files().items() if path.read_text() != content]
    assert stale == [], "run `make docs`"


def test_metric_names_and_labels_are_the_published_ones():
    """Users depend on metrics.txt. Add to it freely, but change a line only with a changelog entry."""
    metrics = [metric for part in metrics_by_part().values() for metric in part]
    lines = {" ".join([metric.name, metric.type, *sorted(metric.labels)]) for metric in metrics}
    assert lines == set((ROOT / "tests/ship/metrics.txt").read_text().splitlines())


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_the_command_prints_the_schema(options):
    printed = json.loads(CliRunner().invoke(main, ["schema", *options]).output)
    Draft202012Validator.check_schema(printed)
    assert printed == SCHEMA


def loads(text):
    try:
        return bool(parse_config(text.encode(), "test"))
    except UserError:
        return False


@pytest.mark.parametrize(
    "text",
    [
        "{}",
        "judge: local",
        "judge: {model: openai/gpt-4.1-mini, params: {stop: [a]}}",
        "redis: redis://localhost:6379",
        "otlp: http://localhost:4318",
        "{shutdown_grace: 1.5m, inbox: {horizon: 3600}, retention: {text: 0}}",
        "{temperature: strict, domains: {chat: {temperature: 0.9, judge: local, grounding: off}}}",
        "{tenants: {acme: , birch: {}}, domains: {chat: }}",
        "domains: {ok: {match: {http.status_code: 200, service.name: [a, b]}}}",
        "kafka: {brokers: [k], tls: true, start: 2h}",
        "{budget: {}, token: {env: TOKEN}}",
    ],
)
def test_the_schema_takes_what_the_loader_takes(text):
    assert loads(text)
    Draft202012Validator(SCHEMA).validate(document(text))


@pytest.mark.parametrize(
    "text",
    [
        "temprature: 0.5",
        "temperature: 1.1",
        "temperature: harsh",
        "shutdown_grace: 5 minutes",
        "shutdown_grace: -1",
        "retention: {text: true}",
        "judge: [local]",
        "judge: {modle: local}",
        "token: hunter2",
        "kafka: {}",
        "kafka: {brokers: [k], topics: {spans: protobuf}}",
        "tenants: {acme: {sample_rate: 2}}",
    ],
)
def test_the_schema_refuses_what_the_loader_refuses(text):
    assert not loads(text)
    assert not Draft202012Validator(SCHEMA).is_valid(document(text))


@pytest.mark.parametrize("key", SCHEMA["properties"])
def test_no_short_form_is_missing_from_the_schema(key):
    for value in ("local", "redis://localhost", "http://localhost", None):
        if loads(json.dumps({key: value})):
            Draft202012Validator(SCHEMA).validate({key: value})


def test_the_values_schema_names_exactly_the_values():
    def keys(values, schema):
        assert values.keys() == schema["properties"].keys() - {"global"} - ({"enabled"} - values.keys())
        for key, value in values.items():
            if key != "config" and "properties" in schema["properties"][key]:
                keys(value, schema["properties"][key])

    keys(document(CHART / "values.yaml"), json.loads((CHART / "values.schema.json").read_text()))
