"""Checks opening hours, where the entailment model loses track of which time belongs to which day."""

import re
from collections.abc import Iterable

from tcva.judges.local.words import Wording

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY = "|".join(_DAYS)
_TIME = r"\d[\d:]{0,4}(?: ?[ap]m)?"
_ENTRY = re.compile(rf"(?:^|[,:;] )({_DAY})(?: is|:) ({_TIME} ?(?:-|–|to) ?{_TIME})")
_RANGE = re.compile(rf"({_DAY})s? ?(?:to|through|until|-|–) ?({_DAY})")
_GROUPS = {r"(?:seven|7) days a week|every day|daily": _DAYS, "weekday": _DAYS[:5], "weekend": _DAYS[5:]}

Timetable = dict[str, list[set[str]]]


def read_timetable(texts: Iterable[str]) -> Timetable:
    """For each day that has an entry such as "Monday: 9 am-5 pm", the numbers in each of its entries."""
    timetable: Timetable = {}
    for text in texts:
        for day, hours in _ENTRY.findall(text.lower()):
            timetable.setdefault(day, []).append(set(Wording(hours).numbers))
    return timetable


def misstates_hours(claim: Wording, timetable: Timetable) -> bool:
    """Whether the claim gives both an opening and a closing time for a day, but not that day's."""
    text = claim.text.lower()
    if len(timetable) < 3 or len(re.findall(r"\d ?[ap]\.?m", text)) < 2:
        return False
    days = set(re.findall(_DAY, text))
    for first, last in _RANGE.findall(text):
        start = _DAYS.index(first)
        days.update((_DAYS * 2)[start : start + (_DAYS.index(last) - start) % 7 + 1])
    days.update(day for words, group in _GROUPS.items() if re.search(words, text) for day in group)
    if re.search("closed|except", text):
        days &= timetable.keys()
    return any(all(not hours <= set(claim.numbers) for hours in timetable.get(day, ())) for day in days)
