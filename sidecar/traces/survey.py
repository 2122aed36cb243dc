"""Notes the fields that hold long text and were not read, so that `tcva inspect` can suggest a mapping."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from sidecar.traces.dialects import read_step
from sidecar.traces.mapping import FieldMapping
from sidecar.traces.otlp import OtlpSpan
from sidecar.traces.plain.columns import find_columns
from sidecar.traces.reprs import structured
from sidecar.traces.steps import StepKind
from sidecar.traces.values import FieldMap

_MOST_SOURCES, _MOST_FIELDS, _DEEPEST, _ITEMS = 5000, 200, 4, 3
_SHORTEST = 16
_STANDARD = re.compile(
    r"(?:gen_ai|llm|input|output|ai|tool|retrieval|reranker|traceloop|mlflow|haystack|gcp|genkit)[.:]|"
    r"langfuse\.\w+\.(?:in|out)put"
)
_NEVER_CONVERSATION = re.compile(
    r"(?:db|http|url|exception|user_agent|code|process|telemetry|embedding|logfire)\.|.*(?:tools|description|schema)\b"
)
_HINTS = {
    "evidence": re.compile("context|doc|passage|chunk|source|evidence|retriev|knowledge|snippet|hits", re.IGNORECASE),
    "answer": re.compile("answer|output|response|completion|generat|reply|result|predict|bot|assistant", re.IGNORECASE),
    "question": re.compile("question|query|input|prompt|user|ask|request", re.IGNORECASE),
}
_IDEAL = re.compile("expected|ground|truth|gold|ideal|reference|comment|note|reason|feedback", re.IGNORECASE)


class TextField(Struct):
    name: str
    count: int = 0
    characters: int = 0
    questions: int = 0
    """How many of its texts end with a question mark."""
    in_call: bool = False
    """It is on the span of a model call whose text was not found."""
    standard: bool = False
    """It is a library's record of a chain's input or output, which is never judged unless it is named."""


class Survey:
    """It looks at the first few thousand spans and rows."""

    def __init__(self, mapping: FieldMapping) -> None:
        self._mapping, self._seen = mapping, 0
        self._found: set[str] = set()
        self._fields: dict[str, TextField] = {}

    def add_span(self, span: OtlpSpan) -> None:
        if span.is_event or not self._takes(span.attributes):
            return
        step = read_step(replace(span), self._mapping)
        was_read = step is not None and any(part.text for part in (*step.prompt, *step.reply))
        is_call = step is not None and step.kind is StepKind.CALL
        for key, value in span.attributes.items():
            standard = step is not None and _STANDARD.match(key) is not None
            if not (standard and was_read):
                self._add(key, value, in_call=is_call and not was_read, standard=standard and not is_call)

    def add_row(self, row: Any, was_read: bool) -> None:
        if isinstance(row, dict) and self._takes(row):
            known = {key for _, key in find_columns(tuple(row))} if was_read else ()
            for key, value in row.items():
                if key not in known:
                    self._add(key, value)

    def fields(self, with_standard: bool) -> list[TextField]:
        """The commonest first."""
        fields = [field for field in self._fields.values() if with_standard or not field.standard]
        return sorted(fields, key=lambda field: -field.count)

    def never_found(self) -> dict[str, list[str]]:
        """The config's names for each field that none of them gave."""
        return {field: names for field, names in self._mapping.names.items() if self._seen and field not in self._found}

    def _takes(self, source: FieldMap) -> bool:
        self._seen += 1
        if len(self._found) < len(self._mapping.names):
            self._found.update(self._mapping.find(source))
        return self._seen <= _MOST_SOURCES

    def _add(self, key: str, value: Any, in_call: bool = False, standard: bool = False) -> None:
        if any(self._mapping.starts_at(field, key) for field in self._found):
            return
        for name, text in _texts(re.sub(r"\.\d+(?=\.|$)", ".*", key), value, _DEEPEST):
            if not _NEVER_CONVERSATION.match(name) and (name in self._fields or len(self._fields) < _MOST_FIELDS):
                field = self._fields.setdefault(name, TextField(name, standard=standard))
                field.count, field.characters = field.count + 1, field.characters + len(text)
                field.questions += text.rstrip().endswith(("?", "？"))
                field.in_call = field.in_call or in_call


def _texts(name: str, value: Any, depth: int) -> Iterator[tuple[str, str]]:
    value = structured(value)
    if isinstance(value, str):
        # Ids and addresses are long too, but are one word of ASCII.
        if len(value) >= _SHORTEST and (value.count(" ") > 1 or not value.isascii()):
            yield name, value
    elif isinstance(value, dict) and depth:
        for key, inner in value.items():
            yield from _texts(f"{name}.{key}", inner, depth - 1)
    elif isinstance(value, list) and depth:
        for item in value[:_ITEMS]:
            yield from _texts(f"{name}[*]" if isinstance(item, dict) else name, item, depth - 1)


def guess_mapping(fields: Iterable[TextField], wanted: list[str]) -> dict[str, str]:
    """A name for each wanted field where one fits: by the words in it, or else by what its texts look like."""
    guess: dict[str, str] = {}
    unclear = []
    for field in (field for field in fields if not _IDEAL.search(field.name)):
        # The end of a name says most: `output.context` is evidence.
        kinds = [kind for step in reversed(field.name.split(".")) for kind, hint in _HINTS.items() if hint.search(step)]
        if field.questions * 2 > field.count:
            guess.setdefault("question", field.name)
        elif kinds:
            guess.setdefault(kinds[0], field.name)
        elif field.count:
            unclear.append(field)
    unclear.sort(key=lambda field: field.characters / field.count)
    if unclear and "answer" in wanted and "answer" not in guess:
        guess["answer"] = unclear.pop(0).name
    if unclear:
        guess.setdefault("evidence", unclear[-1].name)
    return {field: guess[field] for field in wanted if field in guess}
