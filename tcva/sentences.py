"""Splits text into sentences, in any script and through Markdown, in linear time."""

import re
from collections.abc import Iterator

Bounds = tuple[int, int]

MAX_SENTENCE = 1000
"""Characters. A longer stretch without an end, such as JSON or Thai, is cut at a space."""

# A line runs on past a line break that only wraps it: no stop before it, and a small letter after it.
_BLOCK = re.compile(
    r"""[ \t]*+(?:
        (?:>[ \t]*+)*+(?:(?:[-*+]|[0-9]{1,3}[.)])[ \t]++)?
        (?P<fence>```++|~~~++)[ \t]*+[\w+#.:/-]*+[ \t\r]*+(?:(?:\{|[\w-]++=)[^`\n]*+)?\n
        (?P<code>(?s:.*?))(?:^[ \t>]*+(?P=fence)|\Z)
      | (?:>(?![ \t]*+=?[ \t]*+[0-9]++(?![.)][ ]))[ \t]*+)*+(?:
            \#{1,6}[ \t]++(?P<heading>.*+)
          | (?:[-*+•◦▪–][ \t]++(?:\[[ xX]\][ \t]++)?|(?P<number>[0-9]{1,3})[.)][ \t]++(?=\S))?
            (?P<line>.*+(?:(?<=[\w,])(?<=[^\n]{40})\n[ \t]*+(?=[a-zß-öø-ÿа-я][^\n:.)]{2}[^\n:]{0,20}+(?!:)).*+)*+)
        )
    )""",
    re.VERBOSE | re.MULTILINE,
)
_SPACED_STOPS = ".!?…‼⁇⁈⁉\u037e"
_OTHER_STOPS = "。．！？｡।॥؟۔։።፧။។"
_STOPS = _SPACED_STOPS + _OTHER_STOPS
# A citation after a stop, such as [2], (Passage 1) or (Source: faq.pdf, p. 3), belongs to the sentence before it.
_SOURCE = r"(?:passage|source|doc(?:ument)?|context|chunk|ref(?:erence)?|excerpt|page|section|result)s?"
_CITATION = rf"""(?:\[\^?[0-9, –-]{{1,12}}\]|【[^】\n]{{1,60}}】|[*_]?[(\[](?i:(?:see|from|per)[ ])?(?i:{_SOURCE})
    (?::[^()\[\]\n]{{1,80}}|[ _#]{{0,2}}[0-9](?:[0-9,;&: –-]|(?i:and|{_SOURCE})){{0,30}}+)
    [)\]](?:\([^\s()]{{1,200}}\))?\.?)"""
# Inline code is matched only so that the stops inside it are passed over.
_STOP = re.compile(
    rf"""[`{_STOPS}](?:
        (?<=`)[^`\n]{{0,200}}+`
      | (?<!`)[{_STOPS}]*+(?:["'”’»)\]」』）*_\u200f]|[ ](?:»|''|”)|[ ]?{_CITATION})*+
        (?P<gap>(?:\s|</?(?:p|li|ul|ol|br|div)[ ]?/?>)*+)
    )""",
    re.VERBOSE,
)
# Chinese and Japanese need no space after a stop, but a full-width point after a digit is part of a number.
_UNSPACED_END = re.compile(rf"(?!(?<=\d)．)[{_OTHER_STOPS}]|(?<=[ぁ-鿿])[!?]")
_NEXT_WORD = re.compile(r"\W{0,4}(\w{0,12})")
_INITIALS = re.compile(r"(?:[^\W\d]{1,2}\.)*[^\W\d]")
_CONTRACTED = re.compile(r"[B-DF-HJ-NP-TV-Z][b-df-hj-np-tv-xz]{1,4}")
"""A short capitalised word with no vowel, such as Flt or Twp."""
_WORDY = re.compile(r"[^\W_]")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_LEADS_ON = _words(
    "mr mrs ms dr prof sr sra srta dra mme mlle hr rev fr gen gov sen rep capt lt col sgt mt messrs "
    "vs e.g i.e cf viz approx incl excl bzw ca z.b d.h ggf p.ej т.е ул"
)
_BEFORE_NUMBER = _words(
    "no nos nr fig figs vol p pp ch sec art ext tel ref eq est min max rs "
    "apt ste rm fl rte hwy blk lvl para pg pt chap sect ver acct inv qty "
    "jan feb mar apr jun jul aug sep sept oct nov dec"
)
_MAY_END = _words("inc ltd corp co bros jr st ave blvd rd bldg dept univ al ph.d")
_TIMES = _words("a.m p.m")
_AFTER_TIME = re.compile(r"[A-Z]{2,4}|\w+days?|Eastern|Central|Mountain|Pacific")
_OPENERS = _words(
    "A An The This That These Those There It Its He She They We You I His Her Their Our Your My In On At For If "
    "But And So Yet However Also Then When While After Before As What How Why Please No Yes All Each Every Some"
)


def split_sentences(text: str) -> list[Bounds]:
    """The start and end of each sentence, in order.

    A heading, list item, table row or code block is a sentence too, or several. Left out are only white space, the
    marks that open a Markdown block, and stretches with no letter or digit.
    """
    found: list[Bounds] = []
    numbers = {-1, 0}
    for block in _BLOCK.finditer(text):
        kind = block.lastgroup or "line"
        start, end = block.span(kind)
        if block["number"]:
            # "42. That is the total." begins with a fact, not with a list's number.
            if int(block["number"]) - 1 in numbers:
                numbers.add(int(block["number"]))
            else:
                start = block.start("number")
        whole = kind == "code" or text.startswith("|", start)
        for piece in [(start, end)] if whole else _split_line(text, start, end):
            found.extend(_trimmed(text, *piece))
    return found


def _split_line(text: str, start: int, end: int) -> Iterator[Bounds]:
    cased = not text[start:end].islower()
    for stop in _STOP.finditer(text, start, end):
        gap = stop["gap"]
        if gap is None or stop.end() == end:
            continue
        if _UNSPACED_END.match(text, stop.start()) or (gap and _ends_sentence(text, start, stop, cased)):
            yield start, stop.start("gap")
            start = stop.end()
    yield start, end


def _ends_sentence(text: str, start: int, stop: re.Match[str], cased: bool) -> bool:
    at = stop.start()
    word = text[max(start, at - 12) : at].rpartition(" ")[2].lstrip("([\"'“‘*_")
    following = match[1] if (match := _NEXT_WORD.match(text, stop.end())) else ""
    if not word and at > start:
        # Tokenised text sets its stops apart, those of titles too.
        return text[max(start, at - 12) : at - 1].rpartition(" ")[2].lower() not in _LEADS_ON
    # Georgian's letters count as small ones, but its sentences begin with them.
    if cased and following.islower() and following != following.title():
        return False
    if text[at] != ".":
        return True
    short = word.lower()
    if following[:1].isdigit() and (short in _BEFORE_NUMBER or _CONTRACTED.fullmatch(word)):
        return False
    if short in _TIMES:
        return following[:1].isupper() and not _AFTER_TIME.fullmatch(following)
    if short in _LEADS_ON or short in _MAY_END or _INITIALS.fullmatch(word):
        return following in _OPENERS and (short not in _LEADS_ON or word in ("ms", "MS", "CA"))
    return not (word.isdigit() and len(word) < 3 and at - start == len(word))


def _trimmed(text: str, start: int, end: int) -> Iterator[Bounds]:
    while start < end:
        cut = end
        if end - start > MAX_SENTENCE:
            reach = start + MAX_SENTENCE
            cut = max(text.rfind(space, start + MAX_SENTENCE // 2, reach) for space in " \n") + 1 or reach
        piece = text[start:cut]
        if _WORDY.search(piece):
            yield cut - len(piece.lstrip()), start + len(piece.rstrip())
        start = cut
