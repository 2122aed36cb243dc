"""Finds the amounts, durations, dates and times of day in plain text."""

import re
from collections.abc import Iterator
from datetime import date, timedelta
from typing import NamedTuple

from tcva.judges.local.text.words import MONTHS, SPELLED

MONEY, PERCENT, DATE, CLOCK, MINUTES, MONTH_COUNT, BARE = "money", "percent", "date", "clock", "minutes", "months", ""
DAY = 1440

# The spellings of each unit, its kind, and its size in the first unit of that kind.
_UNITS = (
    (r"dollars?|euros?|usd|eur|gbp", MONEY, 1),
    (r"cents?|pence|p|¢", MONEY, 0.01),
    (r"%|percent|per cent", PERCENT, 1),
    (r"minutes?|mins?", MINUTES, 1),
    (r"ms|milliseconds?", MINUTES, 1 / 60_000),
    (r"seconds?|secs?|s", MINUTES, 1 / 60),
    (r"hours?|hrs?|h", MINUTES, 60),
    (r"(?:(?:business|working|calendar|more|extra|full) )?(?:days?|nights?)", MINUTES, DAY),
    (r"weeks?", MINUTES, 7 * DAY),
    (r"fortnight", MINUTES, 14 * DAY),
    (r"(?:(?:more|extra|full) )?months?", MONTH_COUNT, 1),
    (r"years?", MONTH_COUNT, 12),
    (r"g|grams?", "mass", 1),
    (r"mg", "mass", 0.001),
    (r"kg|kilo(?:gram)?s?", "mass", 1000),
    (r"tonnes?", "mass", 1e6),
    (r"lbs?", "mass", 453.6),
    (r"oz|ounces?", "mass", 28.35),
    (r"met(?:er|re)s?", "length", 1),
    (r"mm", "length", 0.001),
    (r"cm|centimet(?:er|re)s?", "length", 0.01),
    (r"km|kilomet(?:er|re)s?", "length", 1000),
    (r"inch(?:es)?", "length", 0.0254),
    (r"ft|feet|foot", "length", 0.3048),
    (r"miles?", "length", 1609),
    (r"ml", "volume", 1),
    (r"l|lit(?:er|re)s?", "volume", 1000),
    (r"mi?b", "bytes", 1),
    (r"ki?b", "bytes", 1e-3),
    (r"gi?b", "bytes", 1e3),
    (r"ti?b", "bytes", 1e6),
    (r"(?:°|degrees) ?c(?:elsius)?", "celsius", 1),
    (r"(?:°|degrees) ?f(?:ahrenheit)?", "fahrenheit", 1),
)
_SCALES = {"k": 1e3, "thousand": 1e3, "hundred": 100, "dozen": 12, "million": 1e6, "billion": 1e9, "bn": 1e9}
_WORDS: dict[str, float] = {**SPELLED, "half a": 0.5, "half an": 0.5, "a": 1, "an": 1}
_MONTH = "|".join(f"{name}|{name[:3]}t?" for name in MONTHS)
_DAY_NUMBER = r"(?:[12]\d|3[01]|0?[1-9])"
_NUMBER_WORD = "|".join(sorted(_WORDS, key=len, reverse=True)).replace(" ", "[ ]")
_UNIT = "|".join(f"(?P<unit{place}>{unit[0]})" for place, unit in enumerate(_UNITS)).replace(" ", "[ ]")
_QUANTITY = re.compile(
    rf"""\b(?P<month>{_MONTH})\.?\ (?P<day>{_DAY_NUMBER})(?:st|nd|rd|th)?\b
      | \b(?P<day_first>{_DAY_NUMBER})(?:st|nd|rd|th)?\ (?:of\ )?(?P<month_last>(?!(?-i:may)){_MONTH})\b
      | \b(?P<hour>1[0-2]|[1-9])(?=:[0-5]\d|\ ?[ap]\.?m\b)(?::(?P<minute>[0-5]\d))?(?:\ ?(?P<half>[ap])\.?m\b)?
      | \b(?P<named_time>noon|midday|midnight)\b
      | (?P<dollar>\$\ ?)?
        (?:(?<![\d.])(?P<digits>\d{{1,12}}(?:,\d{{3}})*(?:\.\d{{1,6}})?)(?!\d)
          | \b(?P<word>{_NUMBER_WORD})\b)
        (?:\ ?(?P<scale>{"|".join(_SCALES)})\b)?
        (?:[ -]?(?:{_UNIT})(?!\w))?""",
    re.IGNORECASE | re.VERBOSE,
)
_ROUGH = re.compile(r"(?:about|around|roughly|approximately|nearly|almost|just over|just under|~|≈) ?\Z", re.IGNORECASE)
_BEFORE_DURATION = re.compile(
    r"\b(?:within|for|after|about|around|than|to|takes?|lasts?|over|under|least|have) \Z", re.I
)


class Quantity(NamedTuple):
    number: float
    """As it is written. For a date it is the day of the year, and for a time of day the minute."""
    kind: str = BARE
    unit: float = 1
    start: int = 0
    end: int = 0
    is_rough: bool = False
    """Said to be approximate, or a time of day without "am" or "pm"."""

    @property
    def value(self) -> float:
        """In the first unit of its kind, so that three weeks equal 21 days."""
        return round(self.number * self.unit, 6)

    def copies(self, other: "Quantity") -> bool:
        """Whether the two have one number, and no units that differ, as "2 hours" and "2 days" have."""
        if BARE in (self.kind, other.kind):
            return self.number == other.number and not {self.kind, other.kind} & {DATE, CLOCK}
        return (self.number, self.kind, self.unit) == (other.number, other.kind, other.unit)


def read_quantities(text: str) -> Iterator[Quantity]:
    for found in _QUANTITY.finditer(text):
        if quantity := _quantity(found):
            is_rough = quantity.is_rough or _follows(_ROUGH, found)
            yield quantity._replace(start=found.start(), end=found.end(), is_rough=is_rough)


def _follows(words: re.Pattern[str], found: re.Match[str]) -> bool:
    return bool(words.search(found.string, max(found.start() - 15, 0), found.start()))


def day_of_year(month: int, day: int) -> int:
    """In a year of 365 days. Months past December wrap around."""
    return date(2001, (month - 1) % 12 + 1, 1).timetuple().tm_yday + day - 1


def months_later(day: int, months: int) -> int:
    """The day of the year with the same number in a later month."""
    start = date(2001, 1, 1) + timedelta(day - 1)
    return day_of_year(start.month + months, start.day)


def _quantity(found: re.Match[str]) -> Quantity | None:
    if month := found["month"] or found["month_last"]:
        number = [name[:3] for name in MONTHS].index(month[:3].title()) + 1
        return Quantity(day_of_year(number, int(found["day"] or found["day_first"])), DATE)
    if found["hour"]:
        hour = int(found["hour"]) % 12
        is_afternoon = found["half"].lower() == "p" if found["half"] else hour < 7
        return Quantity((hour + 12 * is_afternoon) * 60 + int(found["minute"] or 0), CLOCK, is_rough=not found["half"])
    if found["named_time"]:
        return Quantity(0 if found["named_time"].lower() == "midnight" else 720, CLOCK)
    last = found.lastgroup or ""
    _, kind, unit = _UNITS[int(last[4:])] if last.startswith("unit") else ("", BARE, 1)
    word = (found["word"] or "").lower()
    # Without a unit, these are seldom numbers.
    if word in ("a", "an", "one", "half a", "half an") and not (kind or found["scale"]):
        return None
    # "Within a week" is a duration, and "$5 a week" is not.
    if word in ("a", "an") and not (found["scale"] or _follows(_BEFORE_DURATION, found)):
        return None
    amount = _WORDS.get(word, 0) if word else float(found["digits"].replace(",", ""))
    amount *= _SCALES.get((found["scale"] or "").lower(), 1)
    return Quantity(amount, MONEY) if found["dollar"] else Quantity(amount, kind, unit)
