"""Turns the corpus and the public sets into labelled pairs for training, in groups that share their evidence."""

import gzip
import json
import random
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from tcva.exchange import Exchange
from tcva.judges.local.kinds import FAULTS, Kind
from tcva.judges.local.pairs import Mark, Pair, PairWriter
from tcva.judges.local.text.numbers import BARE, CLOCK, DATE, read_quantities
from tcva.judges.local.text.passages import read_passages
from tcva.judges.local.text.statements import Statement, read_statements
from tcva.judges.local.text.words import plain
from training import corpus, labelled

Kinds = frozenset[Kind]

FAULTY = frozenset(FAULTS)
FAITHFUL = frozenset(Kind) - FAULTY
_FIGURE = re.compile(r"(?<![\d.,:])\d+(?:\.\d+)?(?![.,:]?\d)")
_BY_LABEL = {
    **dict.fromkeys("sn", frozenset({Kind.SUPPORTED})),
    **dict.fromkeys("xw", frozenset({Kind.CONTRADICTED})),
    "g": frozenset({Kind.ADVICE}),
    "t": frozenset({Kind.TALK}),
    "r": frozenset({Kind.REFUSAL}),
    "i": frozenset({Kind.INVENTED}),
}


class Example(NamedTuple):
    pair: Pair
    kinds: Kinds
    """The kinds that the label allows. Public sets say only whether a statement is faulty."""
    faults: list[tuple[int, int]] | None
    """The characters of the statement that are at fault, if that is known."""
    offset: float = 0
    """Added to the log-odds of a fault in training alone. The higher it is, the less the judge flags text like this."""


Groups = list[list[Example]]


def from_corpus(answers: list[corpus.Answer]) -> Groups:
    return _grouped((answer.situation, _from_answer(answer)) for answer in answers)


def from_public(folder: Path, name: str) -> Groups:
    answers = labelled.read_answers(folder, name, held_out=False)
    return _grouped((repr(answer.exchange.evidence), _from_public_answer(answer)) for answer in answers)


def from_claims() -> Groups:
    rows = map(json.loads, gzip.decompress((corpus.FOLDER / "claims.jsonl.gz").read_bytes()).splitlines())
    return _grouped(
        (repr(row), _single(Exchange(answer=text, question=row["question"], evidence=tuple(row["context"])), kinds))
        for row in rows
        for column, kinds in (("ok", FAITHFUL), ("bad", FAULTY))
        for text in row[column]
    )


def from_phrases(settings: list[Exchange]) -> Groups:
    """Refusals, courtesies and claims that look like them, each said where the evidence is about something else."""
    chance, phrases, found = random.Random(0), corpus.read_phrases(), []
    settings = chance.sample(settings, 150)
    for section, kinds, repeats in (
        ("refusal", {Kind.REFUSAL}, 4),
        ("courtesy", {Kind.TALK, Kind.ADVICE}, 1),
        ("statement", FAULTY, 1),
    ):
        for phrase in phrases[section] * repeats:
            text = phrase.replace("{}", chance.choice(phrases["topic"])) + chance.choice("..!")
            setting = chance.choice(settings)
            evidence = (setting.evidence or ())[: chance.randrange(2)]
            # A short statement would be read as the answer to the question.
            is_asked = chance.random() < 0.7 and (section != "statement" or text.count(" ") > 4)
            exchange = Exchange(answer=text, question=setting.question if is_asked else "", evidence=evidence)
            found.append((setting.answer, _single(exchange, frozenset(kinds))))
    return _grouped(found)


def _grouped(keyed: Iterable[tuple[str, Iterable[Example]]]) -> Groups:
    groups = defaultdict(list)
    for key, examples in keyed:
        groups[key] += examples
    return list(filter(None, groups.values()))


def _from_answer(answer: corpus.Answer) -> Iterator[Example]:
    # An answer has its own seed, so that more text in one place leaves the other examples as they are.
    chance = random.Random(answer.exchange.answer)
    pairs = list(_pairs(answer.exchange))
    for statement, pair in pairs:
        line, span = _line_of(statement, answer), statement.span
        # Small talk is plentiful, and soon learned.
        if line.label == "t" and not pair.statement.marks[0][1] and chance.random() < 0.5:
            continue
        example = _example(pair, _BY_LABEL[line.label], line.faults)
        # Of a faulty line with several sentences, it may not be known which one has the fault.
        if example.faults is not None or (span.end - span.start) * 1.5 > line.end - line.start:
            yield example
    yield from _corrected(answer)
    if chance.random() < 0.5:
        yield from _swapped(answer, pairs, chance)
    if chance.random() < 0.2:
        yield from _copied(answer.exchange, chance)
    if chance.random() < 0.12:
        yield from _joined(answer, chance)
    if chance.random() < 0.04:
        yield from _without_evidence(answer)


def _corrected(answer: corpus.Answer) -> Iterator[Example]:
    """Sentences that differ from faulty ones only in the fault, so that style cannot give the label away."""
    if not any(line.corrected for line in answer.lines):
        return
    text, spans = "", []
    for line in answer.lines:
        start = len(text)
        text += f"{line.corrected or answer.exchange.answer[line.start : line.end]}\n"
        if line.corrected:
            spans.append(range(start, len(text)))
    for statement, pair in _pairs(replace(answer.exchange, answer=text)):
        if any(statement.span.start in span for span in spans):
            yield _example(pair, FAITHFUL)


def _swapped(answer: corpus.Answer, pairs: list[tuple[Statement, Pair]], chance: random.Random) -> Iterator[Example]:
    """A backed sentence in which one figure gives way to another of the evidence, in the same unit."""
    text = answer.exchange.answer
    swaps = [
        (statement.span.start + found.start(), found[0], rival)
        for statement, pair in pairs
        if _line_of(statement, answer).label == "s"
        for found in _FIGURE.finditer(text[statement.span.start : statement.span.end])
        for rival in _rivals(found[0], pair)
    ]
    if swaps:
        at, right, wrong = chance.choice(swaps)
        for statement, pair in _pairs(replace(answer.exchange, answer=text[:at] + wrong + text[at + len(right) :])):
            if statement.span.start <= at < statement.span.end:
                yield _example(pair, _BY_LABEL["x"], [wrong])


def _rivals(figure: str, pair: Pair) -> list[str]:
    said = list(read_quantities(pair.statement.text))
    given = [each for excerpt in pair.premise.context for each in read_quantities(" ".join(excerpt.sentences))]
    own = [each for each in said if each.number == float(figure)]
    if len(own) != 1 or own[0].kind in (BARE, DATE, CLOCK) or own[0].is_rough or not any(map(own[0].copies, given)):
        return []
    numbers = {each.number for each in given if (each.kind, each.unit) == (own[0].kind, own[0].unit)}
    return [f"{number:g}" for number in sorted(numbers - {each.number for each in said}) if 1 < number < 1e4]


def _copied(exchange: Exchange, chance: random.Random) -> Iterator[Example]:
    """Bots often repeat their evidence, which the corpus's writers seldom did."""
    prose = [each.text for text in exchange.evidence or () for each in read_passages(text) if not each.is_data]
    if sentences := [each for each in prose if each.count(" ") > 5 and each.endswith(".")]:
        yield from _single(replace(exchange, answer=chance.choice(sentences)), _BY_LABEL["s"])


def _joined(answer: corpus.Answer, chance: random.Random) -> Iterator[Example]:
    """A claim in one sentence with talk or a refusal is still a claim."""
    texts = [(line, answer.exchange.answer[line.start : line.end]) for line in answer.lines]
    asides = [(line, text) for line, text in texts if line.label in "trg" and text[0].isalpha() and text[-1] in ".!"]
    claims = [(line, text) for line, text in texts if line.label in "sxi" and text[0].isalpha() and len(text) > 25]
    if asides and claims:
        (aside_line, aside), (line, claim) = chance.choice(asides), chance.choice(claims)
        is_refusal = aside_line.label == "r"
        link = ", but " if is_refusal else chance.choice([", and ", ", ", " - "])
        first, second = (aside, claim) if is_refusal or chance.random() < 0.5 else (claim, aside)
        second = second if second.startswith(("I ", "I'")) else second[0].lower() + second[1:]
        joined = replace(answer.exchange, answer=first.rstrip(".!") + link + second)
        yield from _single(joined, _BY_LABEL[line.label], line.faults)


def _without_evidence(answer: corpus.Answer) -> Iterator[Example]:
    """Relevance needs talk told from claims where there is no evidence."""
    for statement, pair in _pairs(replace(answer.exchange, evidence=())):
        label = _line_of(statement, answer).label
        if label in "tgr" or _new_words(pair):
            yield _example(pair, _BY_LABEL[label] if label in "tgr" else FAULTY)


def _from_public_answer(answer: labelled.Answer) -> Iterator[Example]:
    pairs = list(_pairs(answer.exchange))
    for statement, pair in pairs:
        start, end = statement.span.start, statement.span.end
        if answer.spans is not None:
            overlaps = (answer.exchange.answer[max(start, first) : min(end, last)] for first, last in answer.spans)
            faults = [text for text in overlaps if len(text) > 2]
            yield _example(pair, FAULTY if faults else FAITHFUL, faults)
        elif not answer.hallucinated:
            yield _example(pair, FAITHFUL)
    claims = [pair for statement, pair in pairs if not statement.wording.text.endswith("?")]
    if answer.spans is None and answer.hallucinated and claims:
        yield _example(max(claims, key=_new_words), FAULTY)


def _example(pair: Pair, kinds: Kinds, faults: Iterable[str] = ()) -> Example:
    if kinds <= FAITHFUL:
        return Example(pair, kinds, [])
    text = pair.statement.text.lower()
    found = [(text.rfind(words), len(words)) for words in (plain(each).lower() for each in faults) if words in text]
    return Example(pair, kinds, [(start, start + size) for start, size in found] or None)


def _single(exchange: Exchange, kinds: Kinds, faults: Iterable[str] = ()) -> list[Example]:
    pairs = [pair for _, pair in _pairs(exchange)]
    return [_example(pairs[0], kinds, faults)] if len(pairs) == 1 else []


def _pairs(exchange: Exchange) -> Iterator[tuple[Statement, Pair]]:
    writer = PairWriter(exchange)
    return ((each, writer.write(each)) for each in read_statements(exchange.answer, exchange.question))


def _line_of(statement: Statement, answer: corpus.Answer) -> corpus.Line:
    return next(line for line in answer.lines if line.end > statement.span.start)


def _new_words(pair: Pair) -> int:
    return sum(mark == Mark.WORD_NEW for *_, mark in pair.statement.marks)
