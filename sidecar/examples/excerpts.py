"""Short forms of an exchange's texts."""

from sidecar.core.records import Sample


def evidence_name(sample: Sample, place: int) -> str:
    return sample.evidence_names[place] if place < len(sample.evidence_names) else ""


def excerpt(text: str, length: int = 300) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"
