"""Turns the corpus and the public sets into labelled pairs for training."""

import gzip
import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from tcva.exchange import Exchange
from tcva.judges.local.kinds import Kind
from tcva.judges.local.pairs import Mark, Pair, PairWriter
from tcva.judges.local.runtime.networks import Embedding
from tcva.judges.local.text.statements import Statement, read_statements
from training import corpus, labelled

Kinds = frozenset[Kind]

FAULTY = frozenset({Kind.CONTRADICTED, Kind.INVENTED})
FAITHFUL = frozenset(Kind) - FAULTY
_BY_LABEL = {
    **dict.fromkeys("sn", frozenset({Kind.SUPPORTED})),
    **dict.fromkeys("xw", frozenset({Kind.CONTRADICTED})),
    "g": frozenset({Kind.ADVICE}),
    "t": frozenset({Kind.TALK}),
    "r": frozenset({Kind.REFUSAL}),
    "i": frozenset({Kind.INVENTED}),
}
# How many faithful and faulty statements to take from each public set. Most of their statements are easy.
_QUOTAS = {
    "ragtruth-qa": (1400, 600),
    "ragtruth-summary": (1300, 500),
    "ragtruth-data2txt": (500, 400),
    "begin": (700, 700),
}


class Example(NamedTuple):
    pair: Pair
    kinds: Kinds
    """The kinds that the label allows. Public sets say only whether a statement is faulty."""


class ExampleWriter:
    """Each method has its own seed, so that more text in one place leaves the other examples as they are."""

    def __init__(self, embedding: Embedding) -> None:
        self._embedding = embedding

    def from_corpus(self, answers: list[corpus.Answer]) -> Iterator[Example]:
        for answer in answers:
            chance = random.Random(answer.exchange.answer)
            for statement, pair in self._pairs(answer.exchange):
                line = next(line for line in answer.lines if line.end > statement.span.start)
                # Of a faulty line with several sentences, it is not known which one has the fault.
                if (
                    line.label not in corpus.FAULTS
                    or (statement.span.end - statement.span.start) * 1.5 > line.end - line.start
                ):
                    yield Example(pair, _BY_LABEL[line.label])
            if chance.random() < 0.15:
                yield from self._joined(answer, chance)
            if chance.random() < 0.06:
                yield from self._without_evidence(answer)

    def _joined(self, answer: corpus.Answer, chance: random.Random) -> Iterator[Example]:
        """A claim in one sentence with talk or a refusal is still a claim."""
        texts = [(line.label, answer.exchange.answer[line.start : line.end]) for line in answer.lines]
        asides = [(label, text) for label, text in texts if label in "trg" and text[0].isalpha() and text[-1] in ".!"]
        claims = [(label, text) for label, text in texts if label in "sxi" and text[0].isalpha() and len(text) > 25]
        if asides and claims:
            (kind, aside), (label, claim) = chance.choice(asides), chance.choice(claims)
            link = ", but " if kind == "r" else chance.choice([", and ", ", ", " - "])
            first, second = (aside, claim) if kind == "r" or chance.random() < 0.5 else (claim, aside)
            text = (
                first.rstrip(".!")
                + link
                + (second if second.startswith(("I ", "I'")) else second[0].lower() + second[1:])
            )
            yield from self._single(replace(answer.exchange, answer=text), _BY_LABEL[label])

    def _without_evidence(self, answer: corpus.Answer) -> Iterator[Example]:
        """Relevance needs talk told from claims where there is no evidence."""
        for statement, pair in self._pairs(replace(answer.exchange, evidence=())):
            label = next(line.label for line in answer.lines if line.end > statement.span.start)
            if label in "tgr" or Mark.WORD_NEW in _marks(pair):
                yield Example(pair, _BY_LABEL[label] if label in "tgr" else FAULTY)

    def from_claims(self) -> Iterator[Example]:
        for row in map(json.loads, gzip.decompress((corpus.FOLDER / "claims.jsonl.gz").read_bytes()).splitlines()):
            for column, kinds in ("ok", FAITHFUL), ("bad", FAULTY):
                for text in row[column]:
                    exchange = Exchange(answer=text, question=row["question"], evidence=tuple(row["context"]))
                    yield from self._single(exchange, kinds)

    def from_phrases(self, settings: list[Exchange]) -> Iterator[Example]:
        """Refusals, courtesies and claims that look like them, each said where the evidence is about something else."""
        chance, phrases = random.Random(0), corpus.read_phrases()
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
                question = setting.question if is_asked else ""
                yield from self._single(Exchange(answer=text, question=question, evidence=evidence), frozenset(kinds))

    def from_public(self, folder: Path, name: str) -> Iterator[Example]:
        found = [
            each for answer in labelled.read_answers(folder, name, held_out=False) for each in self._public(answer)
        ]
        chance = random.Random(name)
        for kinds, quota in zip((FAITHFUL, FAULTY), _QUOTAS[name], strict=True):
            # A weighted draw without replacement, in favour of statements that are not copies.
            drawn = sorted(
                (each for each in found if each.kinds == kinds),
                key=lambda each: chance.expovariate(1 + min(_marks(each.pair).count(Mark.WORD_NEW), 2)),
            )
            yield from drawn[:quota]

    def _public(self, answer: labelled.Answer) -> Iterator[Example]:
        pairs = list(self._pairs(answer.exchange))
        for statement, pair in pairs:
            start, end = statement.span.start, statement.span.end
            if answer.spans is not None:
                is_faulty = any(min(end, last) - max(start, first) > 2 for first, last in answer.spans)
                yield Example(pair, FAULTY if is_faulty else FAITHFUL)
            elif not answer.hallucinated:
                yield Example(pair, FAITHFUL)
        claims = [pair for statement, pair in pairs if not statement.wording.text.endswith("?")]
        if answer.spans is None and answer.hallucinated and claims:
            yield Example(max(claims, key=lambda pair: _marks(pair).count(Mark.WORD_NEW)), FAULTY)

    def _single(self, exchange: Exchange, kinds: Kinds) -> Iterator[Example]:
        pairs = [pair for _, pair in self._pairs(exchange)]
        if len(pairs) == 1:
            yield Example(pairs[0], kinds)

    def _pairs(self, exchange: Exchange) -> Iterator[tuple[Statement, Pair]]:
        writer = PairWriter(exchange, self._embedding)
        return ((each, writer.write(each)) for each in read_statements(exchange.answer, exchange.question))


def _marks(pair: Pair) -> list[int]:
    return [mark for *_, mark in pair.statement.marks]
