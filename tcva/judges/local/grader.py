"""Grades one exchange on the caller's thread."""

from collections.abc import Sequence
from pathlib import Path

from tcva.criteria import FAITHFULNESS, RELEVANCE, Criterion
from tcva.exchange import Exchange
from tcva.judgement import Assessment, Unscored
from tcva.judges.local.faithfulness import assess_faithfulness
from tcva.judges.local.language import is_foreign, load_languages
from tcva.judges.local.networks import Embedding, Entailment
from tcva.judges.local.relevance import assess_relevance
from tcva.judges.local.statements import read_statements


class Grader:
    def __init__(self, entailment_folder: Path, embedding_folder: Path) -> None:
        self.entailment = Entailment(entailment_folder)
        self.embedding = Embedding(embedding_folder)
        load_languages()

    def assess(self, exchange: Exchange, criteria: Sequence[Criterion]) -> dict[str, Assessment]:
        statements = read_statements(exchange.answer, exchange.question, self.embedding)
        said = exchange.answer if isinstance(statements, Unscored) else " ".join(s.wording.text for s in statements)
        if is_foreign(said):
            statements = Unscored.UNSUPPORTED_LANGUAGE
        elif not isinstance(statements, Unscored):
            english = [each for each in statements if len(each.wording.tokens) < 4 or not is_foreign(each.wording.text)]
            statements = english or Unscored.UNSUPPORTED_LANGUAGE

        def assess(criterion: Criterion) -> Assessment:
            if criterion not in (FAITHFULNESS, RELEVANCE):
                return Assessment(unscored=Unscored.UNSUPPORTED_CRITERION)
            if isinstance(statements, Unscored):
                return Assessment(unscored=statements)
            if criterion == RELEVANCE:
                return assess_relevance(exchange, statements, self.embedding)
            return assess_faithfulness(exchange, statements, self.entailment, self.embedding)

        return {criterion.name: assess(criterion) for criterion in criteria}
