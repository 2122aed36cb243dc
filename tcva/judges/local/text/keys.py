"""Puts the keys of JSON, and the names of tools, into words that the entailment model knows."""

import re

from tcva.judges.local.text.words import MONTHS, plain


def _table(entries: str) -> dict[str, str]:
    return {short: full.replace("_", " ") for short, full in (entry.split("=") for entry in entries.split())}


_BREAK = re.compile(r"[_.-]+|(?<=[a-z]{3})(?=[A-Z])|(?<=[a-z])(?=[A-Z][a-z]{2})")
_SHORT = _table("""
    acct=account addr=address amt=amount appt=appointment appts=appointments arr=arrival avail=available avg=average
    bal=balance ccy=currency chg=charge cnt=count cust=customer dep=departure dept=department desc=description
    dest=destination dob=date_of_birth dt=date dur=duration est=estimated eta=expected_arrival flt=flight
    freq=frequency hrs=hours incl=included lang=language loc=location mgr=manager mins=minutes msg=message nm=name
    nr=number num=number org=organization pax=passengers pct=percent pkg=package pmt=payment prev=previous
    qty=quantity rcvd=received ref=reference req=required secs=seconds svc=service tel=phone tot=total ts=time
    txn=transaction txns=transactions wt=weight yr=year yrs=years
""")
# Elsewhere in a key these mean something else, as in "no_smoking".
_SHORT_AT_END = _table("no=number sec=seconds")
_SHORT_ALONE = _table("""
    mon=monday tue=tuesday wed=wednesday thu=thursday fri=friday sat=saturday sun=sunday cur=currency st=status
""")
_WITH_UNIT = re.compile(
    r"(.+) (minutes|seconds|hours|days|percent|kg|km|kph|mph|gb|usd|eur|gbp|cents|pence)"
    r"|(.*(?:delay|wait|duration|time|arrival)) min"
)
_FLAGS = {"true": True, "yes": True, "false": False, "no": False, "null": None, "none": None}
_QUALITY = re.compile(r"\w+(?:[^e]ed|[ai]ble)|paid|sent|active|open|valid|(?:over)?due|ready|in \w+")


def name_in_words(name: str) -> str:
    """A key or a tool's name, in snake or camel case, as words."""
    words = [_SHORT.get(word, word) for word in plain(_BREAK.sub(" ", name[:100])).lower().split()]
    spelled = " ".join(words[:-1] + [_SHORT_AT_END.get(word, word) for word in words[-1:]])
    return _SHORT_ALONE.get(spelled, spelled)


def fact(key: str, value: str) -> str:
    """Names a month, and moves a unit from the key to its number: "delay is 45 minutes"."""
    if value.lower() in _FLAGS:
        return _flag_fact(key, _FLAGS[value.lower()])
    if month := re.fullmatch(r"(20\d\d)-(0[1-9]|1[0-2])", value):
        return f"{key} is {MONTHS[int(month[2]) - 1]} {month[1]}"
    if value[-1].isdigit() and (measure := _WITH_UNIT.fullmatch(key)):
        return f"{measure[1] or measure[3]} is {value} {measure[2] or 'minutes'}"
    return f"{key} is {value}"


def _flag_fact(key: str, value: bool | None) -> str:
    if value is False:
        quality = key.removeprefix("is ")
        return f"not {quality}" if quality != key or _QUALITY.fullmatch(key) else f"no {key.removeprefix('has ')}"
    return f"{key} is {'true' if value else 'unknown'}"
