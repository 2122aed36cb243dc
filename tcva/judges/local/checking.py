"""Has a model read each statement beside its evidence, and say what kind of statement it is."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from tcva.judges.base import JudgeUnavailable
from tcva.judges.local.cuts import UNREAD_ALLOWANCE
from tcva.judges.local.inputs import Batch
from tcva.judges.local.kinds import FAULTS, Kind
from tcva.judges.local.pairs import Mark, Pair
from tcva.judges.local.runtime.graph import Array
from tcva.judges.local.runtime.networks import Embedding, Network
from tcva.judges.local.text.statements import Statement

STOCK_HEAD = Path(__file__).with_name("stock_head.npy")
# A batch is closed once it passes either size. Working memory grows with their product, on every core.
_STATEMENT_TOKENS, _EVIDENCE_TOKENS = 320, 1100


class Reading(NamedTuple):
    statement: Statement
    pair: Pair
    chances: Array
    """Of each `Kind`."""

    @property
    def risk(self) -> float:
        """The chance that the statement is a fault."""
        return float(self.chances[list(FAULTS)].sum())

    @property
    def aside(self) -> Kind | None:
        """Advice, talk or a refusal. None for a claim, whether true or not."""
        if self.chances[Kind.SUPPORTED] + self.risk >= 0.5:
            return None
        return max((Kind.ADVICE, Kind.TALK, Kind.REFUSAL), key=lambda kind: self.chances[kind])


class Checker(Protocol):
    def check(self, pairs: Sequence[Pair]) -> list[Array]:
        """For each statement, the chance of each `Kind`."""


class TrainedChecker:
    def __init__(self, folder: Path) -> None:
        self._network = Network(folder)

    def check(self, pairs: Sequence[Pair]) -> list[Array]:
        logits = self._logits(pairs)
        for pair, own in zip(pairs, logits, strict=True):
            own[list(FAULTS)] -= UNREAD_ALLOWANCE * pair.premise.is_partial
        return list(map(_softmax, logits))

    def _logits(self, pairs: Sequence[Pair]) -> list[Array]:
        logits: list[Array] = []
        batch = Batch(self._network.tokenizer)
        for count, pair in enumerate(pairs, 1):
            batch.add(pair)
            is_full = batch.statement_tokens > _STATEMENT_TOKENS or batch.evidence_tokens > _EVIDENCE_TOKENS
            if is_full or count == len(pairs):
                logits += self._run(batch)
                batch = Batch(self._network.tokenizer)
        return logits

    def _run(self, batch: Batch) -> Iterator[Array]:
        inputs, outputs = batch.inputs()
        by_token = self._network.run(inputs._asdict())
        for rows in outputs:
            logits = by_token[rows, :-1].mean(axis=0)
            # One wrong word makes a fault, however long the statement is.
            logits[list(FAULTS)] += np.logaddexp.reduce(by_token[rows, -1])
            yield logits


class StockChecker:
    """The entailment model that a user names with `local_model`, under a linear layer that serves them all."""

    def __init__(self, folder: Path, embedding: Embedding) -> None:
        labels = json.loads((folder / "config.json").read_bytes()).get("id2label", {})
        places = {label.lower()[:6]: int(place) for place, label in labels.items()}
        if "entail" not in places or len(places) < 2:
            raise JudgeUnavailable(
                "model_unfit", "local_model is not an entailment model: its config.json has no label `entailment`"
            )
        self._labels = places["entail"], places.get("contra")
        self._network, self._embedding = Network(folder), embedding
        self._head = np.load(STOCK_HEAD)

    def check(self, pairs: Sequence[Pair]) -> list[Array]:
        return [_softmax(self._head @ self.features(pair)) for pair in pairs]

    def log_odds(self, premise: str, statement: str) -> list[float]:
        """That the premise entails the statement, and that it contradicts it."""
        logits = self._network.read(premise, statement)[0]
        # A model with two labels never finds a contradiction.
        return [-5 if at is None else logits[at] - np.logaddexp.reduce(np.delete(logits, at)) for at in self._labels]

    def features(self, pair: Pair) -> Array:
        """The model's log-odds, how often each mark occurs, the statement's meaning, and a constant."""
        results = ", ".join(pair.worked_out_numbers)
        premise = [pair.premise.text, pair.user_text, results and f"That works out to {results}."]
        odds = self.log_odds(" ".join(filter(None, premise)), pair.statement.text)
        marks = np.bincount([mark for *_, mark in pair.statement.marks], minlength=len(Mark))
        return np.concatenate([np.clip(odds, -7, 7), np.log1p(marks), self._embedding.embed(pair.statement.text), [1]])


def _softmax(logits: Array) -> Array:
    chances: Array = np.exp(logits - np.logaddexp.reduce(logits))
    return chances
