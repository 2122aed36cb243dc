"""Fits the linear layer that turns a stock entailment model's output into verdicts, for `local_model`."""

import random

import numpy as np
from scipy.special import logit, softmax
from sklearn.linear_model import LogisticRegression

from tcva.judges.local.checking import STOCK_HEAD, StockChecker
from tcva.judges.local.cuts import RISK_CUTS
from tcva.judges.local.runtime.graph import Array
from tcva.judges.local.runtime.models import EMBEDDING, ENTAILMENT, prepare
from tcva.judges.local.runtime.networks import Embedding
from training.examples import FAITHFUL, FAULTY, Example

_EXAMPLES, _FOR_SCALE = 3500, 400
_FALSE_FLAGS = 0.025
"""The share of faithful statements that may reach the cut."""


def fit_stock_head(examples: list[Example]) -> None:
    checker = StockChecker(prepare(ENTAILMENT), Embedding(prepare(EMBEDDING)))
    drawn = random.Random(0).sample([each for each in examples if len(each.kinds) == 1], _EXAMPLES)
    features, kinds = [checker.features(each.pair) for each in drawn], [min(each.kinds) for each in drawn]
    fitted = LogisticRegression(C=5, fit_intercept=False, max_iter=2000).fit(features, kinds)
    np.save(STOCK_HEAD, scaled_to_cuts(fitted.coef_, checker, examples))


def scaled_to_cuts(head: Array, checker: StockChecker, examples: list[Example]) -> Array:
    """A linear layer is less sure than the trained checker. Unscaled, it would hardly reach the cut for a fault."""
    faithful = random.Random(1).sample([each for each in examples if each.kinds <= FAITHFUL], _FOR_SCALE)
    chances = softmax([head @ checker.features(each.pair) for each in faithful], axis=1)
    highest = np.quantile(chances[:, list(FAULTY)].sum(axis=1), 1 - _FALSE_FLAGS)
    return (head * logit(RISK_CUTS[2]) / logit(highest)).astype(np.float32)
