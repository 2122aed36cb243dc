"""Lets a claim say "21 days" or "$0.20" where the evidence says "three weeks" or "20 cents"."""

import math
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
_ASIDE = re.compile(rf"(?<![\w.,])(-?{_NUMBER})([^\d()]{{1,20}}?) ?\((?:about )?(-?{_NUMBER})([^\d()]{{1,20}})\)")
# The two units, and what the first is multiplied by and then increased by to give the second.
_CONVERSIONS = (
    ("c|celsius", "f|fahrenheit", 1.8, 32),
    ("miles?|mph", "km|kilomet(?:er|re)s?|kph", 1.609, 0),
    ("kg|kilo(?:gram)?s?", "lbs?|pounds?", 2.205, 0),
    ("inch(?:es)?", "cm|centimet(?:er|re)s?", 2.54, 0),
    ("m|met(?:er|re)s?", "ft|feet", 3.281, 0),
    ("oz|ounces?", "g|grams?", 28.35, 0),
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

    return _QUANTITY.sub(respell, _ASIDE.sub(_without_true_conversion, text))


def _without_true_conversion(found: re.Match[str]) -> str:
    """Makes "350°F" of "350°F (175°C)"."""
    both = [(float(found[at].replace(",", "")), found[at + 1].lower()) for at in (1, 3)]
    for (number, unit), (converted, other_unit) in both, both[::-1]:
        for first, second, factor, offset in _CONVERSIONS:
            fits = re.search(rf"\b(?:{first})\b", unit) and re.search(rf"\b(?:{second})\b", other_unit)
            if fits and math.isclose(number * factor + offset, converted, rel_tol=0.04):
                return found[1] + found[2]
    return found[0]


def _value(found: re.Match[str]) -> Value | None:
    number = stem(found["price"] or found["count"] or found["bare"])
    if not number[0].isdigit():
        return None
    kind, size = _UNITS["dollar"] if found["price"] else _UNITS.get(found["unit"], ("", 1))
    return kind, Decimal(number) * size
