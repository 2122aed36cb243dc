"""What `tcva inspect` says about text that it did not read: where it is, and the mapping to try."""

import json
import shlex
from collections.abc import Collection

from sidecar.traces.mapping import FIELDS
from sidecar.traces.survey import Survey, guess_mapping

_FIELDS_SHOWN = 12
TEXT_ELSEWHERE = (
    "The call's span holds text, but under names that the sidecar does not know. Name them with --map, or with "
    "traces.question, traces.answer and traces.evidence in the config."
)


def mapping_advice(survey: Survey, missing: Collection[str]) -> list[tuple[str, list[str]]]:
    """Findings, each with its lines. `missing` are the fields that some or all exchanges lack."""
    advice = [
        (f"Nothing was found for the {field} under {', '.join(names)}", ["Check the name."])
        for field, names in survey.never_found().items()
    ]
    fields = survey.fields(with_standard="answer" in missing) if missing else []
    if not fields:
        return advice
    lines = [f"{field.name}: about {field.characters // field.count} characters" for field in fields[:_FIELDS_SHOWN]]
    if guess := guess_mapping(fields, [field for field in FIELDS if field in missing or "answer" in missing]):
        options = " ".join(f"--map {shlex.quote(f'{field}={name}')}" for field, name in guess.items())
        lines += ["", f"Try: {options}", f"In the config: traces: {json.dumps(guess, ensure_ascii=False)}"]
    return [*advice, ("These fields hold text that was not read", lines)]
