"""Lets a claim say "21 days" or "$0.20" where the evidence says "three weeks" or "20 cents"."""

import re
from collections.abc import Iterable
from decimal import Decimal

from tcva.judges.local.words import stem

# Each unit in the smallest of its kind.
_UNITS = {
    "minute": ("minute", 1),
    "hour": ("minute", 60),
    "day": ("minute", 1440),
    "week": ("minute", 10080),
    "month": ("month", 1),
    "year": ("month", 12),
    "cent": ("cent", 1),
    "dollar": ("cent", 100),
}
_NUMBER = r"\d{1,12}(?:,\d{3})*(?:\.\d+)?"
_QUANTITY = re.compile(
    rf"\$(?P<price>{_NUMBER})|(?<![\w.,])(?P<count>{_NUMBER}|[a-z]{{3,9}})[ -](?P<unit>{'|'.join(_UNITS)})s?\b"
    rf"|(?<![\w.,])(?P<bare>\d{{1,3}}(?:,\d{{3}})+(?:\.\d+)?|\d{{4,12}}(?:\.\d+)?)"
)

Value = tuple[str, Decimal]


def read_quantities(texts: Iterable[str]) -> dict[Value, str]:
    """How the texts write each value."""
    return {value: found[0] for text in texts for found in _QUANTITY.finditer(text) if (value := _value(found))}


def restate(text: str, spellings: dict[Value, str]) -> str:
    """The text with its quantities as the evidence writes them. The entailment model cannot convert."""

    def respell(found: re.Match[str]) -> str:
        if not (value := _value(found)):
            return found[0]
        if value not in spellings and found["price"] and (bare := spellings.get(("", value[1] / 100))):
            return f"${bare}"
        spelling = spellings.get(value, found[0])
        # "A 30-day trial" stays as it is beside "30 days".
        return found[0] if found["unit"] and found["unit"] in spelling else spelling

    return _QUANTITY.sub(respell, text)


def _value(found: re.Match[str]) -> Value | None:
    number = stem(found["price"] or found["count"] or found["bare"])
    if not number[0].isdigit():
        return None
    kind, size = _UNITS["dollar"] if found["price"] else _UNITS.get(found["unit"], ("", 1))
    return kind, Decimal(number) * size
