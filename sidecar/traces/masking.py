"""Replaces keys, card numbers, e-mail addresses and phone numbers with placeholders such as `[phone-3fa2c1]`.

The same value gets the same placeholder however it is spelt, so a judge can still tell a quoted number from an
invented one. Patterns run only around cheap clues, which keeps ordinary text fast.
"""

import hmac
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from tcva.exchange import Exchange, Turn


class _Secret(NamedTuple):
    start: int
    end: int
    kind: str
    value: str
    """What is left when the spelling is taken away."""


_PLACEHOLDER = re.compile(r"\[(?:key|card|email|phone)-[0-9a-f]{6}\]")
# In JSON a value may follow an escape such as \n, whose letters are no part of it.
_AFTER_ESCAPE = r"(?<=\\[nrt])|(?<=\\u[0-9a-fA-F]{4})"

_LOCAL_PART = re.compile(r"(?:\\u[0-9a-fA-F]{4}|\\.|(?P<name>[A-Za-z0-9À-ɏ][A-Za-z0-9À-ɏ._%+'-]*+))")
_DOMAIN = re.compile(r"@(?:[A-Za-z0-9À-ɏ-]{1,63}+\.){1,8}(?!(?:png|jpe?g|svg|gif|webp)\b)[A-Za-z]{2,24}")
_URL_PASSWORD = re.compile(r"://[^\s:/@\"\\]{0,64}+:([^\s/@\"\\]++)\Z")

_KEY = re.compile(
    rf"(?:(?<![\w\\])|{_AFTER_ESCAPE})"
    r"""(?:
        (?:sk|pk|rk|xai|pplx|glpat|xox[a-z]|xapp|pypi)-(?=[\w-]{0,80}?[0-9A-Z])[\w-]{16,}+
      | (?:[sr]k_(?:live|test)|whsec|gh[pousr]|github_pat|hf|gsk|npm|r8|shpat|dop_v1)_(?=\w{0,80}?[0-9A-Z])\w{16,}+
      | (?:AKIA|ASIA)[A-Z0-9]{16}\b | AIza[\w-]{30,}+ | ya29\.[\w.-]{20,}+ | SG\.[\w-]{16,64}+\.[\w-]{16,}+
      | eyJ[\w-]{8,2000}+\.[\w-]{8,}+\.[\w-]*+
    )""",
    re.VERBOSE | re.ASCII,
)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[A-Za-z0-9+/=\s]|\\[nr/])*+(?:-----END [A-Z ]{0,20}PRIVATE KEY-----)?"
)
_KEY_LABEL = re.compile(
    r"""(?:(?:api|access|secret|private|license|subscription)[ _-]?key|token|secret|authorization)
        [\\"'*` ]{0,4}(?:[:=]|[ ]is:?)[\\"'*` ]{0,4}(?:basic[ ])?\Z|bearer[ ]\Z""",
    re.VERBOSE | re.IGNORECASE,
)
_TOKEN = re.compile(r"(?<!\\)(?=[\w+/~.-]*?\d)[\w+/~-]++(?:\.[\w+/~-]++)*+={0,2}", re.ASCII)
_LONG_TOKEN = b"x" * 16
_AS_TOKEN = bytes(b" x"[re.fullmatch(rb"[\w+/~.-]", bytes([byte])) is not None] for byte in range(256))

_GAP = "[ .\u00a0\u202f\u2010\u2011\u2013-]"
_DIGIT_RUN = re.compile(rf"[0-9０-９٠-٩۰-۹०-९](?:(?:{_GAP}|[()/]){{0,3}}+\d){{6,}}+")
_OPEN_ESCAPE = re.compile(r"\\u[0-9a-fA-F]{0,3}\Z")
# Not a part of a longer word, number, time or id.
_NUMBER_START = (
    r"(?=[(+\d])(?:(?<![A-Za-z_\d])(?<![A-Za-z\d]-)(?<!\d[.:])(?<!\b\d\d/)|(?<=\\[nrt])|(?<=\\u[0-9a-fA-F]{4}))"
)
_NUMBER_END = r"(?![A-Za-wyz_\d%€]|x(?!\d)|[.:-]\d|-[A-Z])"
_NUMBER = re.compile(
    rf"""{_NUMBER_START}(?:
        (?P<card>(?=[2-6])(?:\d{{13,19}} | \d{{4}}(?:{_GAP}\d{{4}}){{3}} | \d{{4}}{_GAP}\d{{6}}{_GAP}\d{{4,5}}))
      | (?P<abroad>(?:\(?\+[ ]?|00(?=[1-9]\d{{0,2}}[ ]))
            (?:1(?:(?:{_GAP}|[()]){{0,2}}\d){{10}} | [2-9](?:(?:{_GAP}|[()/]){{0,3}}\d){{7,14}}))
      | (?P<home>(?:1{_GAP}?)?(?:\(\d{{3}}\){_GAP}?|[2-9]\d\d{_GAP})\d{{3}}{_GAP}\d{{4}}
          | \(\d\d\)[ ]?\d{{4,5}}{_GAP}\d{{4}} | 1[3-9]\d{_GAP}\d{{4}}{_GAP}\d{{4}} | [2-9]\d\d-\d\d(?!00|50)\d\d)
      | (?P<trunk>\(?0[1-9]\d{{0,3}}(?:\)?(?:{_GAP}|[ ]?[/-][ ]?)\d{{2,8}}){{1,4}} | 0[1-9]\d{{8,9}})
      | (?P<plain>\d(?:{_GAP}?\d){{6,11}})
    ){_NUMBER_END}""",
    re.VERBOSE,
)
_CARD = re.compile(r"4\d{12}(?:\d{3}){0,2}|(?:5[0-8]|2[2-7]|6\d|35)\d{14}(?:\d{3})?|3[47]\d{13}|3[0689]\d{12}")
_DATE_OR_DECIMAL = re.compile(
    r"(?:\d{4}[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-](?:19|20)\d\d)(?: .*)?|\+?\d+\.\d+(?: .*)?|0\d\d(?:\.\d{3}){3}"
)
_PHONE_WORD = re.compile(
    r"""(?:phone|mobile|(?<![a-z])(?:t[eé]l|tel[eé]fono?|cell|fax|whatsapp|hotline|contact)|电话|電話|手机|телефон
        | (?<![a-z])(?:call|dial|ring|(?:call|text|reach|contact)[ ]\w{2,12}(?:[ ](?:at|on))?|(?:my|our)[ ]number))
        (?:[ _]?(?:numbers?|no|号码?))?(?:[ ]is|是)?[\\"'*:：=.\[ ]{0,8}(?:[\d -]{7,15}(?:or|and|,)[ ])?\Z""",
    re.VERBOSE | re.IGNORECASE,
)
_ID_WORD = re.compile(
    r"""(?:(?<![a-z])(?:order|invoice|tracking|ticket|ref|reference|sku|isbn|imei|serial|version|part)
        [ _]?(?:number|no\.?|id)?(?:[ ]is)?[\\"'*:=\# ]{0,6} | [$€£¥₹][ ]?)\Z""",
    re.VERBOSE | re.IGNORECASE,
)
_COUNTRY_CODE = re.compile(r"[17]|2[07]|3[0-469]|4[013-9]|5[1-8]|6[0-6]|8[1246]|9[0-58]|\d{3}")
_ESCAPE = re.compile(r"\\.")
_ESCAPED_KEY = re.compile(r'(\\+"): ?\Z')
_JSON_BEFORE = re.compile(r"[:,\[]\s*\Z")
_JSON_AFTER = re.compile(r"\s*(?:[,}\]]|\\n)")


class Masker:
    """Text to masked text. Masking twice changes nothing more, and JSON stays JSON."""

    def __init__(self, salt: bytes) -> None:
        self._salt = salt

    def __call__(self, text: str) -> str:
        return self._hide(text, [*_keys(text), *_addresses(text), *_numbers(text, _evident_number)])

    def throughout(self, exchange: Exchange) -> Exchange:
        """Masks a number in all of an exchange's masked texts where one of them showed what it is.

        Bare digits are a phone number only by the words around them. Masked in the answer and not in the evidence, a
        quoted number would look invented.
        """
        texts = [exchange.answer, exchange.question, exchange.instructions, *(exchange.evidence or ())]
        known = set(_PLACEHOLDER.findall("\n".join([*texts, *(turn.text for turn in exchange.history)])))
        if not known:
            return exchange

        def known_number(text: str, number: re.Match[str]) -> _Secret | None:
            readings = (_read_number(number, abroad) for abroad in (False, True))
            return next((secret for secret in readings if secret and self._placeholder(secret) in known), None)

        def hidden(text: str) -> str:
            return self._hide(text, _numbers(text, known_number))

        answer, question, instructions, *evidence = map(hidden, texts)
        return replace(
            exchange,
            answer=answer,
            question=question,
            instructions=instructions,
            evidence=exchange.evidence and tuple(evidence),
            history=tuple(Turn(turn.role, hidden(turn.text)) for turn in exchange.history),
        )

    def _placeholder(self, secret: _Secret) -> str:
        digest = hmac.digest(self._salt, f"{secret.kind}:{secret.value}".encode(errors="replace"), "sha256")
        return f"[{secret.kind}-{digest[:3].hex()}]"

    def _hide(self, text: str, found: Iterable[_Secret]) -> str:
        parts, done, quotes, brackets = [], 0, 0, False
        for secret in sorted(found, key=lambda each: (each.start, -each.end)):
            if secret.start < done:
                continue
            before = text[done : secret.start]
            quotes += _ESCAPE.sub("", before).count('"')
            brackets = brackets or "{" in before or "[" in before
            quote = _json_quote(text, secret, in_string=quotes % 2 == 1) if brackets else ""
            parts += [before, quote, self._placeholder(secret), quote]
            done = secret.end
        return "".join([*parts, text[done:]])


def _json_quote(text: str, secret: _Secret, in_string: bool) -> str:
    """What turns a bare number of JSON into a string, also where that JSON is itself inside a string."""
    if not (text[secret.start : secret.end].isdecimal() and _JSON_AFTER.match(text, secret.end)):
        return ""
    if in_string:
        return key[1] if (key := _just_before(_ESCAPED_KEY, text, secret.start)) else ""
    return '"' if _just_before(_JSON_BEFORE, text, secret.start, 200) else ""


def _keys(text: str) -> Iterator[_Secret]:
    if "PRIVATE KEY-" in text:
        for block in _PRIVATE_KEY.finditer(text):
            yield _Secret(*block.span(), "key", re.sub(r"\s|\\[nr]", "", block[0]))
    # One byte a character, so that offsets carry over.
    shape, end = text.encode("ascii", "replace").translate(_AS_TOKEN) + b" ", 0
    while (start := shape.find(_LONG_TOKEN, end)) >= 0:
        end = shape.find(b" ", start)
        for key in _KEY.finditer(text, start, end):
            yield _Secret(*key.span(), "key", key[0])
        token = _TOKEN.match(text, start)
        if token and _just_before(_KEY_LABEL, text, start) and not re.fullmatch(r"[\d.e+-]+", token[0]):
            yield _Secret(*token.span(), "key", token[0])


def _addresses(text: str) -> Iterator[_Secret]:
    floor = 0
    while (at := text.find("@", floor)) >= 0:
        if password := _URL_PASSWORD.search(text, max(floor, at - 200), at):
            if not _PLACEHOLDER.fullmatch(password[1]):
                yield _Secret(*password.span(1), "key", password[1])
        elif domain := _DOMAIN.match(text, at):
            for name in _LOCAL_PART.finditer(text, max(floor, at - 80), at):
                if name.end("name") == at:
                    yield _Secret(name.start(), domain.end(), "email", (name[0] + domain[0]).lower())
        floor = at + 1


def _numbers(text: str, read: Callable[[str, re.Match[str]], _Secret | None]) -> Iterator[_Secret]:
    for run in _DIGIT_RUN.finditer(text):
        escape = _just_before(_OPEN_ESCAPE, text, run.start(), 5)
        at = escape.start() + 6 if escape else max(0, run.start() - 3)
        while (number := _NUMBER.search(text, at, run.end() + 2)) and number.end() <= run.end():
            if secret := read(text, number):
                yield secret
            # Where these digits were no secret, one may begin at a later group of them.
            at = number.end() if secret else number.start() + 1


def _evident_number(text: str, number: re.Match[str]) -> _Secret | None:
    """A card or phone number, where its form or the words before it say so."""
    form, start = number.lastgroup, number.start()
    doubtful = form == "plain" or (form == "trunk" and not 10 <= sum(map(str.isdecimal, number[0])) <= 12)
    if doubtful and not _just_before(_PHONE_WORD, text, start, 48):
        return None
    if _DATE_OR_DECIMAL.fullmatch(number[0].lstrip("(")) or (number[0].isdecimal() and text[start - 1 : start] == "-"):
        return None
    if form != "abroad" and _just_before(_ID_WORD, text, start):
        return None
    return _read_number(number, abroad=form == "abroad")


def _read_number(number: re.Match[str], abroad: bool) -> _Secret | None:
    start, end = number.span()
    start += number[0].startswith("(") and ")" not in number[0]
    digits = "".join(str(int(digit)) for digit in number[0] if digit.isdecimal())
    if number.lastgroup == "card":
        return _Secret(start, end, "card", digits) if _CARD.fullmatch(digits) and _luhn(digits) else None
    if abroad:
        digits = _COUNTRY_CODE.sub("", digits.lstrip("0"), count=1)
    # The number within its country is what all of its spellings share.
    digits = digits.lstrip("0")
    return _Secret(start, end, "phone", digits.removeprefix("1") if len(digits) == 11 else digits)


def _luhn(digits: str) -> bool:
    return sum(sum(divmod(int(digit) * (1 + place % 2), 10)) for place, digit in enumerate(digits[::-1])) % 10 == 0


def _just_before(pattern: re.Pattern[str], text: str, at: int, reach: int = 32) -> re.Match[str] | None:
    return pattern.search(text, max(0, at - reach), at)
