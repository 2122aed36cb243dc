"""Finds the question, answer and evidence under the names that the config gives: columns, attributes or JSON paths."""

import re
from collections.abc import Iterator
from typing import Any

from sidecar.config.traces import TracesConfig
from sidecar.traces.plain.columns import plain_name
from sidecar.traces.reprs import structured
from sidecar.traces.values import Cut, FieldMap

FIELDS = ("question", "answer", "evidence")
_INDEX = re.compile(r"-?\d{1,9}")


class FieldMapping:
    def __init__(self, config: TracesConfig) -> None:
        listed = {field: getattr(config, field) for field in FIELDS}
        self.names = {field: [names] if isinstance(names, str) else names for field, names in listed.items() if names}
        self._paths = {field: list(map(_path, names)) for field, names in self.names.items()}

    def find(self, source: FieldMap) -> dict[str, Any]:
        """The first value found for the question and the answer, and a list of all that are found for the evidence."""
        found = {}
        for field, paths in self._paths.items():
            if values := [value for path in paths for value in _follow(source, path)]:
                found[field] = values if field == "evidence" else values[0]
        return found

    def starts_at(self, field: str, column: str) -> bool:
        """Whether one of the field's names is this column or leads into it."""
        return any(_rest(column, path) is not None for path in self._paths.get(field, ()))


def _path(name: str) -> list[str]:
    return re.sub(r"\[(-?\d+|\*)\]", r".\1", name.removeprefix("$.")).split(".")


def _follow(value: Any, path: list[str]) -> Iterator[Any]:
    if not path:
        yield from () if value is None else (value,)
        return
    value = structured(value)
    if isinstance(value, Cut):
        yield Cut("")
    elif isinstance(value, list):
        if path[0] == "*" or not _INDEX.fullmatch(path[0]):
            found = [each for item in value for each in _follow(item, path[1:] if path[0] == "*" else path)]
            yield from found if value else [[]]  # An empty list of documents is a search that found nothing.
        elif -len(value) <= int(path[0]) < len(value):
            yield from _follow(value[int(path[0])], path[1:])
    elif isinstance(value, dict):
        for key, inner in value.items():
            if (rest := _rest(key, path)) is not None:
                yield from _follow(inner, rest)


def _rest(key: str, path: list[str]) -> list[str] | None:
    """What is left of the path after this key, which may have dots of its own. None if the path does not go there."""
    steps = key.split(".")
    fits = len(steps) <= len(path) and all(
        wanted in (step, "*") or (len(steps) == 1 and plain_name(wanted) == plain_name(step) != "")
        for step, wanted in zip(steps, path, strict=False)
    )
    return path[len(steps) :] if fits else None
