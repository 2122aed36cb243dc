"""Reads the config file, and explains a mistake by its key, the problem and the likely fix."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import YAMLError

from sidecar.config.root import Config
from sidecar.core.errors import UserError

S = TypeVar("S", bound=BaseModel)

_UNBUILDABLE: dict[type[Exception], str] = {
    ValueError: "a value looks like a date or a number, but is none; put it in quotes",
    TypeError: "a key is itself a list or a mapping; look for doubled braces",
    RecursionError: "it is nested too deeply",
}


def load_config(path: Path | None) -> Config:
    """The config in a file, or the defaults without one. Raises UserError."""
    if path is None:
        return Config()
    try:
        return parse_config(path.read_bytes(), str(path))
    except OSError as error:
        raise UserError(f"cannot read the config file {path}: {error.strerror}") from None


def parse_config(content: bytes, name: str) -> Config:
    try:
        # YAML 1.2: `off` and `no` stay words, and a key that is given twice is an error.
        document = YAML(typ="safe", pure=True).load(content)
    except YAMLError as error:
        raise UserError(f"{name} is not valid YAML{_place_and_problem(error)}") from None
    except Exception as error:
        # Building the values raises Python's own errors, whose messages may quote a password.
        problem = _UNBUILDABLE.get(type(error), "a value does not fit its tag")
        raise UserError(f"{name} is not valid YAML: {problem}") from None
    return validate_config({} if document is None else document, name)


def validate_config(document: object, name: str) -> Config:
    return validate_section(Config, document, name)


def validate_section(kind: type[S], document: object, name: str) -> S:
    try:
        return kind.model_validate(document)
    except ValidationError as error:
        mistakes = "".join(f"\n  {_explain(kind, details)}" for details in error.errors())
        raise UserError(f"mistakes in {name}:{mistakes}") from None


def _place_and_problem(error: YAMLError) -> str:
    """Leaves out the parser's excerpt of the file, which might hold a password in a URL."""
    mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or "save it as UTF-8"
    if isinstance(error, DuplicateKeyError):
        problem = problem.partition(" with value")[0]
    return f" at line {mark.line + 1}, column {mark.column + 1}: {problem}" if mark else f": {problem}"


def _explain(kind: type[BaseModel], details: ErrorDetails) -> str:
    location = details["loc"]
    if details["type"] == "extra_forbidden":
        known = _keys_at(kind, location[:-1])
        close = get_close_matches(str(location[-1]), known, n=1)
        problem = f"unknown key; did you mean {close[0]}?" if close else f"unknown key; use {', '.join(known)}"
    elif details["type"] == "missing":
        problem = "this key is required; add it"
    elif details["type"] in ("model_type", "dict_type"):
        problem = "should be a mapping, written as `key: value` lines or {key: value}"
    elif details["type"] == "list_type":
        problem = "should be a list; put it in square brackets"
    else:
        problem = details["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return f"{'.'.join(map(str, location))}: {problem}" if location else problem


def _keys_at(section: type[BaseModel], location: Sequence[int | str]) -> list[str]:
    is_name = False
    for step in location:
        field = None if is_name else section.model_fields.get(str(step))
        is_name = field is not None and "dict[" in str(field.annotation)
        if field:
            section = next(_sections(field.annotation), section)
    return list(section.model_fields)


def _sections(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections(argument)
