"""Finds out whether a number follows from other numbers by a step or two of arithmetic.

With enough operands nearly any number does. So the search also tries the numbers around the wanted one, and reports
how many of those it reaches as well: that is the chance of a match by accident.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, combinations, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tcva.judges.local.text.numbers import (
    BARE,
    CLOCK,
    DATE,
    DAY,
    MINUTES,
    MONEY,
    MONTH_COUNT,
    PERCENT,
    Quantity,
    months_later,
)

Values = NDArray[np.floating[Any]]

_MAX_OPERANDS = 16
_NEIGHBOURS = np.array([step for step in range(-8, 9) if step])
_ROUGH_ERROR = 0.04
_DAYS_IN_MONTH = 365 / 12
_NOT_COUNTS = (MONEY, PERCENT, DATE, CLOCK)


def restates(target: Quantity, given: Quantity) -> bool:
    """Whether two quantities are the same but for the unit, or for rounding that the target admits to."""
    if (target.kind, given.kind) == (MONEY, BARE):
        return given.value == round(target.value * 100, 6)
    if (target.kind, given.kind) in ((PERCENT, BARE), (MINUTES, BARE)):
        return given.value == round(target.value / 100 if target.kind == PERCENT else target.value * 60, 6)
    if {target.kind, given.kind} == {"celsius", "fahrenheit"}:
        celsius, fahrenheit = sorted((target, given), key=lambda each: each.kind)
        return abs(celsius.value * 1.8 + 32 - fahrenheit.value) <= max(1, fahrenheit.value * _ROUGH_ERROR / 2)
    if {target.kind, given.kind} == {MINUTES, MONTH_COUNT}:
        days, months = sorted((target, given), key=lambda each: each.kind)
        return abs(days.value / DAY / _DAYS_IN_MONTH - months.value) < months.value * _ROUGH_ERROR / 2
    if target.kind in (DATE, CLOCK) or given.kind not in (target.kind, BARE):
        return False
    is_converted = target.kind in ("mass", "length", "bytes") and given.kind and target.unit != given.unit
    error = given.value * _ROUGH_ERROR if target.is_rough or is_converted else 0
    return abs(target.value - given.value) <= error


def chance_of_match(target: Quantity, near: Sequence[Quantity], far: Sequence[Quantity]) -> float | None:
    """None if the target does not follow from the operands, or else the chance that it does so by accident.

    The search starts with the simplest sums over the likeliest operands, which are `near` and the first of `far`.
    It widens until it reaches the target.
    """
    wanted = target.value if target.kind in (MONEY, DATE, CLOCK) else target.number
    tried = np.append(wanted, wanted + _NEIGHBOURS * _spacing(target, wanted))
    tried = tried[(tried > 0) | (tried == wanted)]
    is_rough = target.is_rough and target.kind not in (DATE, CLOCK)
    error = np.maximum(tried * _ROUGH_ERROR / 2 * is_rough, 0.0051 if wanted >= 0.1 else 1e-6)
    pools = (dict.fromkeys(Quantity(*each[:3]) for each in (*near, *far[:count])) for count in (0, 4, None))
    few, more, many = (_results(target, list(pool)[:_MAX_OPERANDS]) for pool in pools)
    reached = np.zeros(len(tried), bool)
    for results in chain(islice(few, 2), islice(more, 2), islice(many, 2), few, more, many):
        results.sort()
        reached |= np.searchsorted(results, tried + error) > np.searchsorted(results, tried - error)
        if reached[0]:
            return float(reached[1:].mean())
    return None


def _spacing(target: Quantity, wanted: float) -> float:
    """The distance to the next number that is as round as this one."""
    if target.kind in (DATE, CLOCK):
        return 1 if target.kind == DATE else 30
    steps = (1000, 100, 10, 5)
    return next((step for step in steps if wanted % step == 0 and wanted >= step * 4), 1 if wanted >= 1 else 0.01)


def _results(target: Quantity, pool: Sequence[Quantity]) -> Iterator[Values]:
    """What each kind of calculation gives, in the target's unit. The two commonest kinds come first."""
    if target.kind in (DATE, CLOCK):
        yield from _moments(target.kind, pool)
        return
    shares = _array([each.value / 100 for each in pool if each.kind == PERCENT])
    counts = _array([each.number for each in pool if each.kind not in _NOT_COUNTS])
    prices = _array([each.value for each in pool if each.kind == MONEY])
    # JSON gives prices as bare numbers.
    amounts = _array([*prices, *(each.value for each in pool if each.kind == BARE)])
    if target.kind == PERCENT:
        ratios = np.concatenate([_quotients(amounts, amounts), _quotients(counts, counts)])
        yield np.concatenate([_sums(shares, shares), 1 - shares]) * 100
        yield np.concatenate([ratios, abs(1 - ratios), _products(shares, counts)]) * 100
        yield np.round(np.concatenate([ratios, abs(1 - ratios)]) * 100)
        return
    terms = (prices if len(prices) > 1 else amounts) if target.kind == MONEY else _terms(target, pool)
    rates = np.concatenate([shares, 1 + shares, 1 - shares])
    factors = np.concatenate([counts, rates])
    sums, products = np.unique(_sums(terms, terms)), _products(terms, factors)
    yield np.concatenate([terms, sums])
    yield products if target.kind == MONEY else np.concatenate([products, _products(counts, counts)])
    quotients = _quotients(terms, counts) if target.kind == MONEY else _quotients(*[_array([*amounts, *counts])] * 2)
    # Two stands for a couple, a round trip or a half, and twelve for a year of months.
    yield np.concatenate([quotients, _products(terms, np.array([2, 0.5, 12, 1 / 12]))])
    yield _sums(products, terms)
    yield np.concatenate([_products(sums, factors), _products(terms, _sums(counts, counts))])
    yield _sums(sums, terms)
    yield np.concatenate([_products(products, factors), np.ceil(quotients), np.floor(quotients)])
    if target.kind == MONEY:
        yield np.concatenate([_sums(products, products), _sums(amounts, amounts), _products(amounts, factors)])
        yield np.concatenate([_sums(terms * 12, terms), products / 12])
        yield _sums(_products(terms, _sums(counts, counts)), terms)


def _terms(target: Quantity, pool: Sequence[Quantity]) -> Values:
    """The operands that can be added to give the target, with the spans between dates or times of day."""
    terms = [each.value / target.unit for each in pool if each.kind == target.kind]
    for one, other in combinations(pool, 2):
        if target.kind == MINUTES and one.kind == other.kind == (DATE if target.unit >= DAY else CLOCK):
            size, cycle = (DAY, 365) if one.kind == DATE else (1, DAY)
            terms += [span % cycle * size / target.unit for span in (one.value - other.value, other.value - one.value)]
    counted = (each for each in pool if each.kind not in _NOT_COUNTS)
    terms += [each.number for each in counted if BARE in (each.kind, target.kind)]
    return _array(terms[: 2 * _MAX_OPERANDS])


def _moments(kind: str, pool: Sequence[Quantity]) -> Iterator[Values]:
    """Dates or times of day that lie a given span before or after a given one."""
    size, cycle = (DAY, 365) if kind == DATE else (1, DAY)
    starts = _array([each.value for each in pool if each.kind == kind])
    spans = [each.value / size for each in pool if each.kind == MINUTES]
    spans += [each.value for each in pool if each.kind == BARE and each.value < 100]
    once = _sums(starts + cycle, _array(spans))
    yield once % cycle
    months = [round(each.value) for each in pool if each.kind == MONTH_COUNT and kind == DATE]
    yield _array([months_later(int(start), sign * count) for start in starts for count in months for sign in (1, -1)])
    yield _sums(once, _array(spans)) % cycle
    # People count the first day or leave it out.
    yield _sums(once, np.array([1])) % cycle


def _array(values: Sequence[float]) -> Values:
    return np.unique(np.array([value for value in values if value], float))


def _sums(left: Values, right: Values) -> Values:
    return np.concatenate([np.add.outer(left, right).ravel(), abs(np.subtract.outer(left, right)).ravel()])


def _products(left: Values, right: Values) -> Values:
    return np.multiply.outer(left, right).ravel()


def _quotients(left: Values, right: Values) -> Values:
    return np.divide.outer(left, right).ravel()
