"""The tables of docs/configuration.md, from the config's JSON Schema."""

import json
import re
from typing import Any

from scripts.generate.markdown import table
from sidecar.config.schema import config_schema
from sidecar.core.time import DAY, HOUR, MINUTE

Schema = dict[str, Any]

_WORDS = {"string": "text", "integer": "whole number", "number": "number", "boolean": "`true` or `false`"}
_BOUNDS = {"minimum": "from", "exclusiveMinimum": "above", "maximum": "up to", "exclusiveMaximum": "below"}


def config_reference() -> str:
    return _Reference(config_schema()).page()


class _Reference:
    def __init__(self, schema: Schema) -> None:
        self._root, self._definitions = schema, schema["$defs"]
        self._rules = self._definitions["Rules"]["properties"]
        self._linked = ["Rules"]
        """Sections in the order in which they are first named."""

    def page(self) -> str:
        parts = [self._section("Top level", self._root)]
        # Writing one section can add others to the list.
        for name in self._linked:
            parts.append(self._section(_heading(name), self._definitions[name]))
        return "\n".join(parts)

    def _section(self, heading: str, section: Schema) -> str:
        keys, about = section["properties"], " ".join(section["description"].split())
        if keys is not self._rules and keys.keys() >= self._rules.keys():
            keys = {key: value for key, value in keys.items() if value != self._rules.get(key)}
            about += " It also takes every key of [Rules](#rules)."
        rows = [
            (f"`{key}`", self._type(value), "required" if key in section.get("required", ()) else _default(value))
            for key, value in keys.items()
        ]
        meanings = [value.get("description") or self._borrowed_meaning(value) for value in keys.values()]
        lines = [(*row, meaning) for row, meaning in zip(rows, meanings, strict=True)]
        return f"## {heading}\n\n{about}\n\n{table(('Key', 'Type', 'Default', 'Meaning'), lines)}"

    def _borrowed_meaning(self, value: Schema) -> str:
        """A key with no docstring is explained by its section's."""
        reference = next(each["$ref"] for each in value.get("anyOf", [value]) if "$ref" in each)
        return str(self._definitions[reference.rpartition("/")[2]]["description"])

    def _type(self, value: Schema) -> str:
        if value.get("title") in ("duration", "temperature"):
            return str(value["title"])
        if "$ref" in value:
            return self._named_type(value["$ref"].rpartition("/")[2])
        if "anyOf" in value:
            return " or ".join(self._type(each) for each in value["anyOf"] if each.get("type") != "null")
        if "enum" in value or "const" in value:
            return ", ".join(f"`{choice}`" for choice in value.get("enum") or [value["const"]])
        if value.get("type") == "array":
            return f"list of {self._type(value['items'])}"
        if value.get("type") == "object":
            return f"mapping to {self._type(value['additionalProperties'])}"
        if "type" not in value:
            return "any value"
        kind = value["type"][0] if isinstance(value["type"], list) else value["type"]
        bounds = [f"{word} {value[key]:g}" for key, word in _BOUNDS.items() if key in value]
        return " ".join([_WORDS[kind], *bounds])

    def _named_type(self, name: str) -> str:
        if "properties" not in self._definitions[name]:
            return self._type(self._definitions[name])
        if name not in self._linked:
            self._linked.append(name)
        return f"[{_heading(name)}](#{_heading(name).lower().replace(' ', '-')})"


def _heading(name: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub("(Config|Settings)$", "", name))
    return words.upper() if words in ("Tls", "Sasl", "Otlp") else words.capitalize()


def _default(value: Schema) -> str:
    default = value.get("default")
    if "$ref" in value and isinstance(default, dict):
        # A section's own table has its defaults. Only a key that explains itself departs from them.
        default = {key: each for key, each in default.items() if each is not None} if "description" in value else None
    if default in (None, [], {}):
        return ""
    if value.get("title") == "duration":
        units = {"d": DAY, "h": HOUR, "m": MINUTE}
        unit = next((unit for unit, seconds in units.items() if default and not default % seconds), "s")
        return f"`{default / units.get(unit, 1):g}{unit}`"
    return "`" + json.dumps(default).replace('"', "") + "`"
