"""Reads the judge's reply. It is lenient about form, and never supplies a verdict that was not given."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any

import msgspec
from msgspec import Struct, field

from tcva.criteria import CONTEXT_RELEVANCE, FAITHFULNESS
from tcva.exchange import Exchange
from tcva.judgement import Claim, Span
from tcva.judges.llm.prompt import REFUSAL, SKIP, Line, Request, of_checks, of_sentences
from tcva.verdicts import Verdict

MAX_REASON = 300
_FAULTS = (Verdict.PARTIAL, Verdict.MINOR, Verdict.NONE)
_SPELLINGS = {word: str(word) for word in (*Verdict, SKIP, REFUSAL)} | {
    "full": "fully",
    "partially": "partial",
    "partly": "partial",
    "minorly": "minor",
    "skipped": SKIP,
    "refused": REFUSAL,
}
_VERDICT = re.compile(r"\W*([a-z]+)(?:[ _-](?:supported|support|relevant|faithful|met))?\W*")
_NUMBER = re.compile(r"[A-Za-z]?(\d{1,9})")
_CITATION = re.compile(r" *E?(\d{1,9})(?: *[-–] *E?(\d{1,9}))? *", re.IGNORECASE)
_LISTS = ("claims", "passages", "checks")
_MARK = re.compile(
    rf'\{{(?=\s*")|(?P<key>"(?:{"|".join(_LISTS)})"\s*:)|[<\[](?P<closing>/?)(?i:think|thinking|thought|reasoning)[>\]]'
)
_MOST_MARKS = 1000

Row = dict[str, Any]


class BadReply(Exception):
    """The message says what is wrong in fixed words, quoting nothing."""


class Grades(Struct):
    """What one reply, or several added up, said."""

    claims: dict[str, list[Claim]] = field(default_factory=dict)
    """By criterion name."""
    refused: set[str] = field(default_factory=set)
    """The criteria under which some sentence was a refusal."""
    cited: set[Span] = field(default_factory=set)

    def add(self, other: "Grades") -> None:
        for name, claims in other.claims.items():
            self.claims.setdefault(name, []).extend(claims)
        self.refused |= other.refused
        self.cited |= other.cited

    def note(self, name: str, said: str, span: Span, row: Row, evidence: Span | None = None) -> None:
        claims = self.claims.setdefault(name, [])
        if said == REFUSAL:
            self.refused.add(name)
        elif said != SKIP:
            why = row.get("why") if said in _FAULTS else None
            reason = why[:MAX_REASON].encode(errors="replace").decode().strip() if isinstance(why, str) else ""
            claims.append(Claim(span, Verdict(said), evidence, reason or None))


def read_reply(text: str, request: Request, exchange: Exchange, cut_off: bool = False) -> Grades:
    """Raises BadReply unless the reply accounts for everything that was asked, and for nothing more."""
    reply, grades = _json_object(text, cut_off), Grades()
    if of_sentences(request.criteria):
        groups = _numbered(reply, "claims", "s", len(request.sentences))
        for sentence, rows in zip(request.sentences, groups, strict=True):
            _read_sentence(sentence.span, rows, request, exchange, grades)
    passages = [Span(0, len((exchange.evidence or ())[source]), source) for source in request.passages]
    wholes = {
        "passages": [(CONTEXT_RELEVANCE.name, passage) for passage in passages],
        "checks": [(check.name, Span(0, len(exchange.answer))) for check in of_checks(request.criteria)],
    }
    for key, items in wholes.items():
        for (name, span), rows in zip(items, _numbered(reply, key, "n", len(items)) if items else (), strict=True):
            if len(rows) > 1:
                raise BadReply(f"one of the {key} has more than one row")
            grades.note(name, _verdict(rows[0].get("verdict")), span, rows[0])
    return grades


def _read_sentence(sentence: Span, rows: Sequence[Row], request: Request, exchange: Exchange, grades: Grades) -> None:
    quotes = [str(row.get("quote") or "").strip() for row in rows]
    if len(set(quotes)) < len(quotes):
        raise BadReply("a sentence has several rows, but not each with a quote of its own")
    for row, quote in zip(rows, quotes, strict=True):
        span = _locate(quote, sentence, exchange.answer) if quote else sentence
        cited = _cited(row.get("evidence"), request.evidence)
        grades.cited.update(cited)
        for criterion in of_sentences(request.criteria):
            evidence = cited[0] if cited and criterion == FAITHFULNESS else None
            grades.note(criterion.name, _verdict(row.get(criterion.name)), span, row, evidence)


def _cited(listed: object, evidence: Sequence[Line]) -> list[Span]:
    """Takes `[2, 3, 4]`, and without a schema models also write "E2, E3, E4" or "2-4"."""
    parts = (part for item in (listed if isinstance(listed, list) else [listed]) for part in str(item).split(","))
    runs = (match.groups() for part in parts if (match := _CITATION.fullmatch(part)))
    return [line.span for first, last in runs for line in evidence[max(int(first) - 1, 0) : int(last or first)]]


def _json_object(text: str, cut_off: bool) -> Row:
    try:
        return msgspec.json.decode(text, type=Row)
    except (ValueError, RecursionError):
        pass
    # Some models reason with no tags, so an object amid text that was cut off may be a draft.
    if cut_off or (found := _last_object(text)) is None:
        raise BadReply("it is not a whole JSON object")
    return found


def _last_object(text: str) -> Row | None:
    """What follows any reasoning counts, and of that the last object: an earlier one may be a draft or a quotation."""
    found, reasoning, at = None, False, 0
    for _ in range(_MOST_MARKS):
        if not (mark := _MARK.search(text, at)):
            return None if reasoning else found
        at = mark.end()
        if mark["closing"] is not None:
            found, reasoning = None, not mark["closing"]
        elif mark["key"]:
            # It stands in an object that could not be read, and that replaces any before it.
            found = None
        else:
            with suppress(ValueError, RecursionError):
                value, end = json.JSONDecoder(strict=False).raw_decode(text, mark.start())
                if value.keys() & _LISTS:
                    found, at = value, end
    return None


def _numbered(reply: Row, key: str, number_key: str, count: int) -> list[list[Row]]:
    """The rows for each of the numbers 1 to `count`."""
    rows = reply.get(key)
    if not isinstance(rows, list):
        raise BadReply(f'it has no list "{key}"')
    groups: list[list[Row]] = [[] for _ in range(count)]
    for row in rows:
        number = _number(row.get(number_key)) if isinstance(row, dict) else 0
        if not 0 < number <= count:
            raise BadReply(f'a row of "{key}" has no {number_key} from 1 to {count}')
        groups[number - 1].append(row)
    if [] in groups:
        raise BadReply(f'"{key}" has no row for number {groups.index([]) + 1}')
    return groups


def _number(value: object) -> int:
    """3, "3" and "S3" are 3. Anything else is 0."""
    if type(value) is int:
        return value
    return int(match[1]) if (match := _NUMBER.fullmatch(str(value))) else 0


def _verdict(value: object) -> str:
    # Only a string: JSON's null must not turn into the verdict `none`.
    if isinstance(value, str):
        word = match[1] if value not in _SPELLINGS and (match := _VERDICT.fullmatch(value.lower())) else value
        if word in _SPELLINGS:
            return _SPELLINGS[word]
    raise BadReply("a verdict is missing or is not one of those listed")


def _locate(quote: str, sentence: Span, answer: str) -> Span:
    """Where the quote stands in the sentence. Models misquote, so the nearest stretch of words will do."""
    text = answer[sentence.start : sentence.end]
    if (at := text.find(quote)) >= 0:
        return Span(sentence.start + at, sentence.start + at + len(quote))
    words = list(re.finditer(r"\w+", text))
    quoted = re.findall(r"\w+", quote[: 2 * len(text)].casefold())
    matcher = SequenceMatcher(None, [word[0].casefold() for word in words], quoted, autojunk=False)
    blocks = [block for block in matcher.get_matching_blocks() if block.size]
    if 2 * sum(block.size for block in blocks) <= len(quoted):
        return sentence
    first, last = words[blocks[0].a], words[blocks[-1].a + blocks[-1].size - 1]
    return Span(sentence.start + first.start(), sentence.start + last.end())
