"""Reads the judge's reply. It is lenient about form, and never supplies a verdict that was not given."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any

from msgspec import Struct, field

from tcva.criteria import CONTEXT_RELEVANCE, FAITHFULNESS
from tcva.exchange import Exchange
from tcva.judgement import Claim, Span
from tcva.judges.llm.completion import Completion
from tcva.judges.llm.lines import Line
from tcva.judges.llm.prompt import REFUSAL, SKIP, Request, of_checks, of_sentences
from tcva.judges.llm.reply_json import find_lists
from tcva.verdicts import Verdict

MAX_REASON = 300
MOST_CITED = 12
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
# `S2 <and free> E3 E4 (no price is given) minor fully`, where all but the label and the verdicts may be left out.
_LABEL = re.compile(r"\s*[SPC]?(?P<number>\d{1,9})\b[:.]?")
_PART = re.compile(
    r"""[\s,;:|/]*+(?:<(?P<quote>.*)>(?=[^<>()]*(?:\(|\Z))
      | \((?P<why>(?:[^()]++|\([^()]*+\))*+)\)|\[(?P<aside>[^\[\]]*)\]
      | (?P<cited>E?\d{1,9}(?:[-–]E?\d{1,9})?)\b|(?P<word>[^\s,;:|/()<>\[\]]+))""",
    re.VERBOSE | re.DOTALL,
)
_CITATIONS = re.compile(r"(?:[\s,]*+E?\d++[-–]?)++\s*")
_LONGEST_ROW = 3000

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

    def note(self, name: str, said: str, span: Span, row: Row, cited: Sequence[Span] = ()) -> None:
        claims = self.claims.setdefault(name, [])
        if said == REFUSAL:
            self.refused.add(name)
        elif said != SKIP:
            why = row.get("why") if said in _FAULTS else None
            reason = why[:MAX_REASON].encode(errors="replace").decode().strip() if isinstance(why, str) else ""
            first = cited[0] if cited else None
            claims.append(Claim(span, Verdict(said), first, reason or None, tuple(cited[1:MOST_CITED])))


def read_reply(completion: Completion, request: Request, exchange: Exchange) -> Grades:
    """Raises BadReply unless the reply accounts for everything that was asked, and for nothing more."""
    graded, checks = [each.name for each in of_sentences(request.criteria)], of_checks(request.criteria)
    reply, grades = _lists(completion, "claims" if graded else "checks" if checks else "passages"), Grades()
    if graded:
        groups = _numbered(reply, "claims", range(1, len(request.sentences) + 1), graded)
        for sentence, rows in zip(request.sentences, groups, strict=True):
            _read_sentence(sentence.span, rows, request, exchange, grades)
    evidence, answer = exchange.evidence or (), Span(0, len(exchange.answer))
    wholes = {
        "passages": {at + 1: (CONTEXT_RELEVANCE.name, Span(0, len(evidence[at]), at)) for at in request.passages},
        "checks": {number: (check.name, answer) for number, check in enumerate(checks, 1)},
    }
    for key, items in wholes.items():
        groups = _numbered(reply, key, list(items), ["verdict"]) if items else []
        for (name, span), rows in zip(items.values(), groups, strict=True):
            if len(rows) > 1:
                raise BadReply(f"one of the {key} has more than one row")
            grades.note(name, _verdict(rows[0].get("verdict")), span, rows[0])
    return grades


def _lists(completion: Completion, first: str) -> Row:
    for text in completion.texts:
        if found := find_lists(text, first, completion.cut_off):
            return found
    # Some servers put a reply that was made to fit a schema into the reasoning field, and leave the content empty.
    ended_in_reasoning = not (completion.texts or completion.cut_off)
    if ended_in_reasoning and (found := find_lists(completion.reasoning, first, cut_off=False, must_end=True)):
        return found
    raise BadReply(f'it is not a whole JSON object with a list "{first}"')


def _read_sentence(sentence: Span, rows: Sequence[Row], request: Request, exchange: Exchange, grades: Grades) -> None:
    quotes = [str(row.get("quote") or "").strip() for row in rows]
    if len(set(quotes)) < len(quotes):
        raise BadReply("a sentence has several rows, but not each with a quote of its own")
    for row, quote in zip(rows, quotes, strict=True):
        span = _locate(quote, sentence, exchange.answer) if quote else sentence
        cited = _cited(row.get("evidence"), request.evidence)
        grades.cited.update(cited)
        for criterion in of_sentences(request.criteria):
            evidence = cited if criterion == FAITHFULNESS else ()
            grades.note(criterion.name, _verdict(row.get(criterion.name)), span, row, evidence)


def _cited(listed: object, evidence: Sequence[Line]) -> list[Span]:
    """Takes `[2, 3, 4]`, and without a schema models also write "E2, E3, E4" or "2-4"."""
    parts = (part for item in (listed if isinstance(listed, list) else [listed]) for part in str(item).split(","))
    runs = (match.groups() for part in parts if (match := _CITATION.fullmatch(part)))
    lines = (line for first, last in runs for line in evidence[max(int(first) - 1, 0) : int(last or first)])
    return list(dict.fromkeys(line.span for line in lines))


def _numbered(reply: Row, key: str, numbers: Sequence[int], verdicts: Sequence[str]) -> list[list[Row]]:
    """The rows for each of the numbers. A row is a string as asked, or an object with a field for each of its parts."""
    rows = reply.get(key)
    if not isinstance(rows, list):
        raise BadReply(f'it has no list "{key}"')
    groups: dict[int, list[Row]] = {number: [] for number in numbers}
    for given in rows:
        row = (
            {name.lower(): value for name, value in given.items()} if isinstance(given, dict) else _row(given, verdicts)
        )
        if (number := _number(row.get("s", row.get("n")))) not in groups:
            raise BadReply(f'a row of "{key}" does not begin with one of the labels given')
        groups[number].append(row)
    if missing := [number for number, group in groups.items() if not group]:
        raise BadReply(f'"{key}" has no row for number {missing[0]}')
    return list(groups.values())


def _row(text: object, verdicts: Sequence[str]) -> Row:
    """The fields of a row that is a string. Outside the brackets, every word must be a citation or a verdict."""
    if not isinstance(text, str) or len(text) > _LONGEST_ROW or not (label := _LABEL.match(text)):
        return {}
    row: Row = {"n": int(label["number"]), "evidence": []}
    words, at = [], label.end()
    while part := _PART.match(text, at):
        at, kind = part.end(), part.lastgroup or ""
        if kind == "word":
            # A dash may stand for a part that is left out, and a verdict may follow its criterion's name.
            words += re.findall(r"[^\W_]+", part[kind].lower())
        elif kind == "cited" or (kind != "quote" and _CITATIONS.fullmatch(part[kind])):
            row["evidence"] += part[kind].replace(",", " ").split()
        elif kind == "quote":
            row["quote"] = part[kind]
        else:
            row["why"] = "; ".join(filter(None, (row.get("why"), part[kind])))
    words = [word for word in words if word not in ("supported", "relevant")]
    if sorted(words[::2]) == sorted(verdicts) and len(words) == 2 * len(verdicts):
        return row | dict(zip(words[::2], words[1::2], strict=True))
    if words in ([SKIP], [REFUSAL]):
        # Either of these speaks of the sentence as a whole.
        words *= len(verdicts)
    if len(words) != len(verdicts) or text[at:].strip(" ,;:|/\n"):
        raise BadReply(
            f"a row must end with one word for {' and one for '.join(verdicts)}, and have any fault in brackets"
        )
    return row | dict(zip(verdicts, words, strict=True))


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
