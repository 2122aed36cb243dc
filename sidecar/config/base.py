"""What the sections of the config file share."""

import os
import re
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema, model_validator

from sidecar.core.errors import UserError
from sidecar.core.time import DAY, HOUR, MINUTE
from tcva.temperature import HIGHEST, LOWEST, NAMED, parse_temperature

_UNITS = {"ms": 0.001, "s": 1, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}
_DURATION = re.compile(rf"(\d+(?:\.\d+)?) ?({'|'.join(_UNITS)})")


class Section(BaseModel):
    """A key's docstring is its entry in the JSON Schema and in the reference."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, coerce_numbers_to_str=True)


def parse_duration(value: object) -> object:
    if not isinstance(value, str | bool):
        return value
    if not (match := _DURATION.fullmatch(str(value).strip())):
        raise ValueError(f"{value!r} is not a duration: write it like 30s, 15m, 12h or 7d")
    return float(match[1]) * _UNITS[match[2]]


Duration = Annotated[
    float,
    Field(ge=0),
    BeforeValidator(parse_duration),
    WithJsonSchema(
        {"title": "duration", "type": ["number", "string"], "minimum": 0, "pattern": f"^{_DURATION.pattern}$"}
    ),
]
"""Seconds, or a number with a unit."""

Temperature = Annotated[
    float,
    BeforeValidator(parse_temperature),
    WithJsonSchema(
        {
            "title": "temperature",
            "anyOf": [{"type": "number", "minimum": LOWEST, "maximum": HIGHEST}, {"enum": list(NAMED)}],
        }
    ),
]


class Secret(Section):
    """Where a secret is kept. The config file never holds one."""

    env: str | None = None
    """The environment variable that holds it."""
    file: Path | None = None
    """The file that holds it."""

    @model_validator(mode="before")
    @classmethod
    def _not_inline(cls, value: object) -> object:
        if not isinstance(value, dict | Secret):
            raise ValueError("secrets stay out of the config file: write {env: NAME} or {file: PATH}")
        return value

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.env is None) == (self.file is None):
            raise ValueError("give either env or file")
        return self

    def read(self) -> str:
        try:
            value = self.file.read_text() if self.file else os.environ.get(self.env or "", "")
        except OSError as error:
            raise UserError(f"cannot read the secret in {self.file}: {error.strerror}") from None
        if not value.strip():
            raise UserError(f"the secret in {self.file or f'the environment variable {self.env}'} is missing or empty")
        return value.strip()
