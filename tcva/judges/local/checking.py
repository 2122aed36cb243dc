"""Has a model read each statement beside its evidence, and say what kind of statement it is."""

import json
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from tcva.judges.base import JudgeUnavailable
from tcva.judges.local.kinds import Kind
from tcva.judges.local.pairs import Mark, Pair
from tcva.judges.local.runtime.graph import Array
from tcva.judges.local.runtime.networks import Embedding, Network, encode_marked
from tcva.judges.local.text.statements import Statement

STOCK_HEAD = Path(__file__).with_name("stock_head.npy")


class Reading(NamedTuple):
    statement: Statement
    pair: Pair
    chances: Array
    """Of each `Kind`."""

    @property
    def risk(self) -> float:
        """The chance that the statement is a fault."""
        return float(self.chances[Kind.CONTRADICTED] + self.chances[Kind.INVENTED])

    @property
    def aside(self) -> Kind | None:
        """Advice, talk or a refusal. None for a claim, whether true or not."""
        if self.chances[Kind.SUPPORTED] + self.risk >= 0.5:
            return None
        return max((Kind.ADVICE, Kind.TALK, Kind.REFUSAL), key=lambda kind: self.chances[kind])


class Checker(Protocol):
    def check(self, pair: Pair) -> Array:
        """The chance of each `Kind`."""


class TrainedChecker:
    def __init__(self, folder: Path) -> None:
        self._network = Network(folder)

    def check(self, pair: Pair) -> Array:
        return _softmax(self._network.run(*encode_marked(self._network.tokenizer, pair.premise, pair.statement))[0])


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

    def check(self, pair: Pair) -> Array:
        return _softmax(self._head @ self.features(pair))

    def log_odds(self, pair: Pair) -> list[float]:
        """That the premise entails the statement, and that it contradicts it."""
        logits = self._network.run(self._network.tokenizer.encode(pair.premise.text, pair.statement.text))[0]
        # A model with two labels never finds a contradiction.
        return [-5 if at is None else logits[at] - np.logaddexp.reduce(np.delete(logits, at)) for at in self._labels]

    def features(self, pair: Pair) -> Array:
        """The model's log-odds, how often each mark occurs, the statement's meaning, and a constant."""
        odds = self.log_odds(pair)
        marks = np.bincount([mark for *_, mark in pair.statement.marks], minlength=len(Mark))
        return np.concatenate([np.clip(odds, -7, 7), np.log1p(marks), self._embedding.embed(pair.statement.text), [1]])


def _softmax(logits: Array) -> Array:
    chances: Array = np.exp(logits - np.logaddexp.reduce(logits))
    return chances
