"""Checks opening hours, where the entailment model loses track of which time belongs to which day."""

import re
from collections import Counter
from collections.abc import Iterable

from tcva.judges.local.words import Wording, stem

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY = r"\b(?:mon|tue|wed|thu|fri|sat|sun)(?:s|r|rs|(?:s|nes|rs|ur)?days?)?\b"
_TIME = r"(?:\d\d?(?::\d\d)?(?: ?[ap]\.?m\.?)?|noon|midnight)"
_UNTIL = r" ?(?:to|through|until|till|-|–) ?"
_HOURS = rf"\b({_TIME})(?:{_UNTIL}|,? (?:and )?clos(?:es?|ing)(?: is| at) )({_TIME})"
_ENTRY = re.compile(rf"(?:^|[,:;] |day is )({_DAY})(?: is|:|,) (?:opens? is )?(?:{_HOURS}|closed)|no ({_DAY})")
_GROUPS: dict[str, tuple[str, ...]] = dict.fromkeys(("seven days a week", "7 days a week", "every day", "daily"), _DAYS)
_GROUPS |= {"weekday": _DAYS[:5], "weekend": _DAYS[5:]}
_SOME_DAYS = re.compile(rf"({_DAY})(?:{_UNTIL}({_DAY}))?|{'|'.join(_GROUPS)}")
_MENTION = re.compile(
    rf"(?P<days>(?:{_SOME_DAYS.pattern})s?(?:(?:,|,? and| &) (?:on )?(?:{_SOME_DAYS.pattern})s?)*)|(?P<hours>{_HOURS})"
)
_OF_OPENING = re.compile(rf"\b(?:open|operat|hours|clos)|^\W*{_DAY}")

Hours = tuple[str, ...]
"""The opening and the closing time, on a 12-hour clock."""
Timetable = dict[str, set[Hours]]
"""For each day that is listed, its hours in each place that the evidence covers."""
_CLOSED: Hours = ()


def read_timetable(texts: Iterable[str]) -> Timetable:
    """Reads entries such as "Monday: 9 am-5 pm". Fewer than three days are no timetable."""
    timetable: Timetable = {}
    for text in texts:
        for day, opens, closes, denied in _ENTRY.findall(text.lower()):
            hours = _CLOSED if opens.rstrip(".") == closes.rstrip(".") else (_clock(opens), _clock(closes))
            timetable.setdefault(_DAYS[_place(day or denied)], set()).add(hours)
    return timetable if len(timetable) >= 3 else {}


def misstates_hours(claim: Wording, timetable: Timetable) -> bool:
    """Whether the claim gives a day other hours than its own, or has it open or closed when it is not."""
    text = claim.text.lower()
    if not timetable or not _OF_OPENING.search(text):
        return False
    if (count := re.search(r"(\w+) days a week", text)) and stem(count[1]).isdecimal():
        fewest = sum(_CLOSED not in hours for hours in timetable.values())
        most = len(_DAYS) - sum(hours == {_CLOSED} for hours in timetable.values())
        if not fewest <= int(stem(count[1])) <= most:
            return True
    mentions = list(_MENTION.finditer(text))
    named = Counter(day for mention in mentions for day in _days(mention["days"] or ""))
    for mention, hours in _paired(mentions):
        # A day that is named again is an exception to what was said of it first.
        days = _days(mention["days"])
        days = {day for day in days if named[day] == 1 or len(days) == 1} & timetable.keys()
        if re.search(r"closed(?: on)? $", text[: mention.start()]) or re.match(r"\W*closed", text[mention.end() :]):
            if any(_CLOSED not in timetable[day] for day in days):
                return True
        elif hours and any(hours.isdisjoint(timetable[day]) for day in days):
            return True
    return False


def _paired(mentions: list[re.Match[str]]) -> list[tuple[re.Match[str], set[Hours]]]:
    """Each mention of days, with the hours that may be meant: those beside it, or any if some are left over."""
    pairs: list[tuple[re.Match[str], set[Hours]]] = []
    spare: set[Hours] = set()
    rest = list(mentions)
    while rest:
        first = rest.pop(0)
        if rest and first.lastgroup != rest[0].lastgroup:
            days, hours = (first, rest.pop(0)) if first["days"] else (rest.pop(0), first)
            pairs.append((days, {_hours(hours[0])}))
        elif first["days"]:
            pairs.append((first, set()))
        else:
            spare.add(_hours(first[0]))
    return [(days, hours and hours | spare) for days, hours in pairs]


def _days(text: str) -> set[str]:
    days: set[str] = set()
    for found in _SOME_DAYS.finditer(text):
        if found[1]:
            first, last = _place(found[1]), _place(found[2] or found[1])
            days.update((_DAYS * 2)[first : first + (last - first) % 7 + 1])
        else:
            days.update(_GROUPS[found[0]])
    return days


def _place(day: str) -> int:
    return [name[:3] for name in _DAYS].index(day[:3])


def _hours(text: str) -> Hours:
    return tuple(map(_clock, re.findall(_TIME, text)))


def _clock(time: str) -> str:
    hour, _, minutes = re.sub(r"[^\d:]", "", time).partition(":")
    return f"{int(hour or 0) % 12}:{minutes or '00'}"
