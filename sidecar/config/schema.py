"""The config file's JSON Schema, for editors, CI and the Helm chart."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from sidecar.config.otlp import OtlpConfig
from sidecar.config.redis import RedisConfig
from sidecar.config.root import Config
from sidecar.config.rules import Domain, Tenant
from sidecar.config.tracing_tools import PhoenixConfig
from tcva.judges.settings import JudgeSettings

# What the sections' own validators take in place of a mapping, which pydantic cannot see.
_SHORT_FORMS: dict[type, str] = {
    JudgeSettings: "string",
    OtlpConfig: "string",
    PhoenixConfig: "string",
    RedisConfig: "string",
    Domain: "null",
    Tenant: "null",
}


class _Generator(GenerateJsonSchema):
    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        described = super().model_schema(schema)
        if short := _SHORT_FORMS.get(schema["cls"]):
            described["type"] = ["object", short]
        return described

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        """The loader takes `200` for the text "200"."""
        described = super().str_schema(schema)
        return described if "pattern" in described else described | {"type": ["string", "number"]}

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def config_schema() -> dict[str, Any]:
    """Checks keys, types and ranges. Rules that span keys are left to the loader."""
    return {"$schema": _Generator.schema_dialect} | Config.model_json_schema(schema_generator=_Generator)
