"""Grades one exchange on the caller's thread."""

from collections.abc import Sequence
from pathlib import Path

from tcva.criteria import FAITHFULNESS, RELEVANCE, Criterion
from tcva.exchange import Exchange
from tcva.judgement import Assessment, Unscored
from tcva.judges.local.checking import Checker, Reading, StockChecker, TrainedChecker
from tcva.judges.local.faithfulness import assess_faithfulness
from tcva.judges.local.kinds import Kind
from tcva.judges.local.pairs import PairWriter
from tcva.judges.local.relevance import assess_relevance
from tcva.judges.local.runtime.networks import Embedding
from tcva.judges.local.text.language import is_foreign, load_languages
from tcva.judges.local.text.statements import read_statements


class Grader:
    def __init__(self, checker_folder: Path, embedding_folder: Path, *, is_trained: bool) -> None:
        self._embedding = embedding = Embedding(embedding_folder)
        self._checker: Checker = (
            TrainedChecker(checker_folder) if is_trained else StockChecker(checker_folder, embedding)
        )
        load_languages()

    def assess(self, exchange: Exchange, criteria: Sequence[Criterion]) -> dict[str, Assessment]:
        assessments = {each.name: Assessment(unscored=Unscored.UNSUPPORTED_CRITERION) for each in criteria}
        if supported := [each for each in criteria if each in (FAITHFULNESS, RELEVANCE)]:
            writer = PairWriter(exchange)
            readings = self._read(exchange, writer)
            assessments |= {each.name: self._assess(each, exchange, writer, readings) for each in supported}
        return assessments

    def _read(self, exchange: Exchange, writer: PairWriter) -> list[Reading] | None:
        """None if the answer is not in English."""
        statements = read_statements(exchange.answer, exchange.question)
        english = [each for each in statements if len(each.wording.tokens) < 4 or not is_foreign(each.wording.text)]
        if (statements and not english) or is_foreign(" ".join(each.wording.text for each in statements)):
            return None
        pairs = [writer.write(each) for each in english]
        return list(map(Reading, english, pairs, self._checker.check(pairs)))

    def _assess(
        self, criterion: Criterion, exchange: Exchange, writer: PairWriter, readings: list[Reading] | None
    ) -> Assessment:
        if readings is None or (criterion == FAITHFULNESS and writer.evidence.is_foreign()):
            return Assessment(unscored=Unscored.UNSUPPORTED_LANGUAGE)
        asides = {each.aside for each in readings}
        if None not in asides and Kind.REFUSAL in asides:
            return Assessment(unscored=Unscored.REFUSAL)
        if criterion == FAITHFULNESS:
            return assess_faithfulness(exchange, readings, self._embedding)
        statements = [each.statement for each in readings if each.aside in (None, Kind.ADVICE)]
        if not statements:
            return Assessment(unscored=Unscored.NO_CLAIMS)
        return assess_relevance(exchange, statements, self._embedding, self._is_talk)

    def _is_talk(self, text: str) -> bool:
        exchange = Exchange(answer=text)
        readings = self._read(exchange, PairWriter(exchange))
        return all(each.aside is Kind.TALK for each in readings or ())
