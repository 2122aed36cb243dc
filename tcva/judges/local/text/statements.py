"""Cuts an answer into statements that can each be read alone."""

import re
from typing import NamedTuple

from tcva.judgement import Span
from tcva.judges.base import JudgeFailed
from tcva.judges.local.text.passages import Passage, read_passages
from tcva.judges.local.text.words import Wording, plain_question
from tcva.sentences import split_sentences

MAX_SENTENCES = 1000

_CODE = re.compile(r"(```|~~~).*?(?:\1|\Z)", re.DOTALL)
_SIGNATURE = re.compile(
    r"""(?i:^[\w ]{0,20}\b(?:regards|wishes|sincerely|best|cheers|thanks|warmly),)[ \r]*+
        (?P<name>(?:\n++(?:\**+(?:[A-Z][^\W\d]*+|team|support|at|from)[ ,&'*\r-]*+){1,6}){1,2})\s*+\Z""",
    re.MULTILINE | re.VERBOSE,
)
_SOURCE = r"(?:passage|doc(?:ument)?|source|context|ref(?:erence)?|chunk|snippet|citation|kb)s?"
_NUMBERED = rf"\b{_SOURCE}[ _-]?\#?\d\d?\b(?:(?:,|,?[ ]and|[ ]&)[ ]?(?:{_SOURCE}[ ]?)?\d\d?\b)*"
_FILE = r"[\w/-]\.(?:pdf|md|txt|docx?|html?|pptx?|xlsx?|rst)\b"
_CITATION = re.compile(
    rf"""[ ]?(?: \[\^?\d{{1,2}}(?:[,–-][ ]?\d+)*\](?:[ ]\(http\S+\))? | 【[^】]{{0,80}}】
               | [(\[](?:[a-z]+:?[ ]){{0,3}}{_NUMBERED}[^()\[\]]{{0,30}}[)\]]
               | [(\[](?:{_SOURCE}|cite|from):[^()\[\]]{{0,120}}[)\]]
               | \[[^\[\]]{{0,80}}{_FILE}[^\[\]]{{0,40}}\]
               | \((?:see[ ])?\S{{0,80}}{_FILE}(?:[,\#][^()]{{0,30}})?\)
               | [(\[](?:[^()\[\]]{{1,60}},[ ]|see[ ])?(?:pp?\.|page)[ ]?\d[\d, –-]*[)\]] )
      | ^step[ ]\d+[:.][ ]? | ^(?:sources?|references?|citations?):.*""",
    re.IGNORECASE | re.VERBOSE,
)
_SOURCE_BY_NUMBER = re.compile(_NUMBERED, re.IGNORECASE)
_LIST_MARK = re.compile(r"(?:[-*+•]|\d[.)]) +\Z")
_YES_OR_NO = re.compile(r"\W*(?:yes|yep|yeah|no|nope)\b(?:\W*$|[,:;!—–-]| [—–-])", re.IGNORECASE)
# Sizes in words.
_SHORT_ANSWER, _SHORT_ITEM, _LEAD_IN, _TITLE, _QUESTION = 5, 8, 14, 4, 25


class Statement(NamedTuple):
    span: Span
    wording: Wording
    lead_in: str = ""
    """What a fragment cannot be understood without: the question that it answers, or the line above its list."""


def read_statements(answer: str, question: str) -> list[Statement]:
    """Every sentence, list item and table row but code, titles, citations and a signature."""
    passages = list(read_passages(answer))
    if len(passages) > MAX_SENTENCES:
        raise JudgeFailed("too_long", f"the local judge reads answers of up to {MAX_SENTENCES:,} sentences")
    skipped = [block.span() for block in _CODE.finditer(answer)]
    skipped += [found.span("name") for found in _SIGNATURE.finditer(answer)]
    statements: list[Statement] = []
    heading = ""
    for passage in passages:
        if not passage.is_data and any(start <= passage.start < end for start, end in skipped):
            continue
        wording = Wording(passage.text if passage.is_data else _without_citations(passage.text))
        if not wording.tokens:
            continue
        size = len(wording.tokens)
        line_start = answer[max(passage.start - 12, 0) : passage.start].rpartition("\n")[2]
        is_item = bool(_LIST_MARK.search(line_start))
        lead_in = heading if is_item and size <= _SHORT_ITEM else ""
        if _introduces(answer, passage, wording.text, line_start):
            heading = f"{wording.text.rstrip(':')}:" if size <= _LEAD_IN else ""
            if len(wording.content) <= _TITLE and not re.search(r"\d", wording.text):
                continue
        elif not (is_item or line_start):
            heading = ""
        is_short = size <= _SHORT_ANSWER and len(statements) <= 1 and not is_item and not passage.is_data
        if not lead_in and (is_short or (len(statements) <= 1 and _YES_OR_NO.match(wording.text))):
            lead_in = _what_is_asked(question)
        statements.append(Statement(Span(passage.start, passage.end), wording, lead_in))
    return statements


def _without_citations(text: str) -> str:
    return " ".join(_SOURCE_BY_NUMBER.sub("the text", _CITATION.sub("", text)).split())


def _introduces(answer: str, passage: Passage, text: str, line_start: str) -> bool:
    """Whether the passage is a heading, or ends in a colon, with more to follow."""
    if passage.is_data or not answer[passage.end : passage.end + 200].strip():
        return False
    in_bold = re.fullmatch(r"(\*\*|__)[^*_.!]+\1", answer[passage.start : passage.end])
    is_whole_line = not line_start and answer.startswith("\n", passage.end)
    return text.endswith(":") or line_start.startswith("#") or bool(in_bold and is_whole_line)


def _what_is_asked(question: str) -> str:
    """The last sentence that asks, or the end of a message that has none."""
    text = plain_question(question)
    sentences = [text[start:end] for start, end in split_sentences(text)]
    asked = next((each for each in reversed(sentences) if each.endswith("?")), text)
    words = asked.rstrip("?.! ").split()[-_QUESTION:]
    return f"{' '.join(words)}?" if words else ""
