"""Finds what an answer states, sentence by sentence."""

import re
from typing import NamedTuple

from tcva.judgement import Span, Unscored
from tcva.judges.base import JudgeFailed
from tcva.judges.local.facts import Passage, read_passages
from tcva.judges.local.networks import Embedding
from tcva.judges.local.phrasing import SOURCES
from tcva.judges.local.talk import Talk, statement_in
from tcva.judges.local.words import Wording, plain_question

_CODE = re.compile(r"(```|~~~).*?(?:\1|\Z)", re.DOTALL)
_NUMBERED = r"(?:passages?|documents?|docs?|sources?|context) #?\d\d?\b(?:(?:,| and|, and| &) (?:passage )?\d+)*"
_SOURCE = (
    rf"(?:{_NUMBERED}|(?:the|our|my|this|these)(?: \w+){{0,2}}? {SOURCES}(?: (?:provided|given|available|I have))?)"
)
_SAYS = r"(?:state|say|mention|note|suggest|explain|indicate|show|report|recommend|highlight|describe|advise)s?"
_CITATION = re.compile(
    rf"""\ ?\[\^?\d{{1,2}}(?:,\ ?\d+)*\]|\ ?【[^】]{{0,40}}】|^step\ \d+[:.]\ ?|^sources?:.*
      | \ ?[(\[](?:[a-z]+:?\ ){{0,3}}{_NUMBERED.replace(" ", "[ ]").replace("#", "[#]")}[)\]]""",
    re.IGNORECASE | re.VERBOSE,
)
_ATTRIBUTION = re.compile(
    rf"(?:,? )?\b(?:according to|based on|as (?:per|\w+ed in)) {_SOURCE}\b,?"
    rf"|\b{_SOURCE}(?: also)? {_SAYS} that\b|\b{_NUMBERED}(?: also)? {_SAYS}\b"
    rf"|\b(?:(?:in|from) )?{_NUMBERED}[,:]?"
    r"|^(?:in (?:summary|short|conclusion|addition)|overall|additionally|however|therefore|unfortunately),"
    r"|^I(?:'ve| have)? (?:just )?(?:checked|looked)(?: [\w'-]+){0,5}?,? and\b"
    r"|^I (?:can see|see|found|can confirm) that\b"
    r"|\b(?:it(?:'s| is) (?:important to|worth) |please )(?:note|noting|remember) that\b"
    r"|^(?:note|keep in mind|be aware) that\b",
    re.IGNORECASE,
)
# The numbers of an answer's own steps are not the evidence's to confirm.
_STEP_NUMBERS = re.compile(r"(?<=\b[Ss]teps) \d\d?(?:(?:-|–|, | and | to | through )\d\d?)+\b")
_ECHO = re.compile(r"(?:since|as|because|given that|now that) you[^,]*, ", re.IGNORECASE)
_ANNOUNCES = re.compile(r"\b(?:here|below|follow(?:ing|s)?|steps|summary|answer)\b", re.IGNORECASE)
_SHORT_ITEM = 3
MAX_SENTENCES = 1000


class Statement(NamedTuple):
    span: Span
    wording: Wording


def read_statements(answer: str, question: str, embedding: Embedding) -> list[Statement] | Unscored:
    """The answer's statements, or why it has none."""
    statements = []
    refused = False
    lead_in = ""
    code = [block.span() for block in _CODE.finditer(answer)]
    passages = list(read_passages(answer))
    if len(passages) > MAX_SENTENCES:
        raise JudgeFailed("too_long", f"the local judge reads answers of up to {MAX_SENTENCES:,} sentences")
    for passage in passages:
        in_code = any(start <= passage.start < end for start, end in code)
        text = passage.text if passage.is_data else _without_sources(passage.text)
        if not passage.is_data and (in_code or _is_title(answer, passage, text)):
            lead_in = text if text.endswith(":") and not _ANNOUNCES.search(text) and not in_code else ""
            continue
        said = text if passage.is_data else statement_in(_without_echo(text, question), embedding)
        if isinstance(said, Talk):
            refused |= said is Talk.REFUSAL
            continue
        if not re.search(r"[-*+•.)] +\Z", _line_before(answer, passage)):
            lead_in = ""
        wording = Wording(said[0].upper() + said[1:] if passage.text[:1].isupper() else said)
        if lead_in and len(wording.content) <= _SHORT_ITEM and ":" not in said:
            wording = Wording(f"{lead_in} {said}")
        statements.append(Statement(Span(passage.start, passage.end), wording))
    return statements or (Unscored.REFUSAL if refused else Unscored.NO_CLAIMS)


def _without_sources(text: str) -> str:
    """Drops citations, references to steps, and phrases such as "According to the documents"."""
    for _ in range(2):
        text = " ".join(_ATTRIBUTION.sub("", _CITATION.sub("", text)).split())
    return _STEP_NUMBERS.sub("", text)


def _line_before(answer: str, passage: Passage) -> str:
    return answer[max(passage.start - 12, 0) : passage.start].rpartition("\n")[2]


def _is_title(answer: str, passage: Passage, text: str) -> bool:
    """Whether the passage only introduces what follows."""
    if not answer[passage.end : passage.end + 200].strip():
        return False
    if text.endswith(":") and _ANNOUNCES.search(text):
        return True
    before, raw = _line_before(answer, passage), answer[passage.start : passage.end]
    in_bold = re.fullmatch(r"(\*\*|__)[^*_.!]+\1", raw) and not before and answer.startswith("\n", passage.end)
    wording = Wording(text)
    return bool(text.endswith(":") or before.startswith("#") or in_bold) and not (
        wording.numbers or len(wording.content) > 7
    )


def _without_echo(text: str, question: str) -> str:
    """Drops an opening such as "Since you paid by card," where that is what the user said."""
    if echo := _ECHO.match(text):
        repeated = Wording(echo[0]).content.keys()
        if len(repeated & set(Wording(plain_question(question)).stems)) * 2 >= len(repeated):
            return text[echo.end() :]
    return text
