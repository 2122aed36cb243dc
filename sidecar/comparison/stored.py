"""Compares two versions on the store's history, by a test that may be repeated as often as a rollout likes."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple, cast

from sidecar.comparison import pairs
from sidecar.comparison.matching import Version, VersionedAnswers, matched_weight, named
from sidecar.comparison.verdict import MARGIN, Comparison, Sides, added, compare
from sidecar.config.base import parse_duration
from sidecar.config.policy import Policies
from sidecar.core.errors import UserError
from sidecar.core.series import Series, short_label
from sidecar.ledger import pages
from sidecar.ledger.cells import Cells
from sidecar.ledger.signals import Scoring
from sidecar.store.journal import Documents
from sidecar.traces.times import epoch_seconds

_FEW_SERIES = 8
"""For more series than this, the sums that the service keeps are used in place of the ledger."""
_NOT_IN_SUMS = "No series has run both versions lately. Give `since` to search the whole ledger, which is slower."
_NAMES_SHOWN = 10


class Question(NamedTuple):
    baseline: str
    candidate: str
    margin: float = MARGIN
    since: float | None = None
    """Without it, the last `pairs.WINDOW`."""


class _Found(NamedTuple):
    versions: set[Version]
    side_by_side: Sides
    at_any_time: Sides


def parse_since(text: str | None, now: float) -> float | None:
    """From a time, or from a duration before now."""
    if text is None:
        return None
    try:
        return epoch_seconds(text) or now - cast(float, parse_duration(text))
    except ValueError:
        raise UserError(
            f"`since` must be a time like 2027-01-02T09:00:00Z or a duration like 2h, not {text!r}"
        ) from None


async def compare_stored(
    store: Documents, policies: Policies, series: Sequence[Series], question: Question, now: float
) -> Comparison:
    """A version with no answers yet is no error, since a rollout asks before its first one has been judged."""
    question = question._replace(baseline=short_label(question.baseline), candidate=short_label(question.candidate))
    is_wide = question.since is None and len(series) > _FEW_SERIES
    stored, found = await pairs.read_pairs(store) if is_wide else {}, []
    for each in series:
        if is_wide and (from_sums := _in_pairs(stored.get(each), question)):
            found.append(from_sums)
        else:
            cells = await pages.read_history(store, each, question.since or now - pairs.WINDOW)
            found.append(await asyncio.to_thread(_in_ledger, cells, Scoring.of(policies.of(*each)), question))
    beside, apart = added(each.side_by_side for each in found), added(each.at_any_time for each in found)
    if not matched_weight(apart):
        return Comparison([], question.margin, _NOT_IN_SUMS if is_wide else _why_nothing(found, question))
    if matched_weight(beside) >= matched_weight(apart) / 2:
        return compare(beside, question.margin)
    note = "The versions mostly ran at different times, so anything else that changed is part of the difference."
    return compare(apart, question.margin)._replace(note=note)


def _in_ledger(cells: Cells, scoring: Scoring, question: Question) -> _Found:
    answers = VersionedAnswers(cells, scoring)
    old, new = named(question.baseline, answers.spans), named(question.candidate, answers.spans)
    sides = [answers.sides(old, new, by_time) if old and new else {} for by_time in (True, False)]
    return _Found(set(answers.spans), *sides)


def _in_pairs(stored: pairs.SeriesPairs | None, question: Question) -> _Found | None:
    """None if a name means several versions, whose sums do not add up."""
    both_ways = [each for pair in (pairs.unpacked(stored) if stored else ()) for each in (pair, pair.swapped())]
    versions = {pair.baseline.version for pair in both_ways}
    old, new = named(question.baseline, versions), named(question.candidate, versions)
    fitting = [pair for pair in both_ways if pair.baseline.version in old and pair.candidate.version in new]
    if len(fitting) > 1:
        return None
    return _Found(versions, fitting[0].sides, fitting[0].at_any_time) if fitting else _Found(versions, {}, {})


def _why_nothing(found: Sequence[_Found], question: Question) -> str:
    versions = {version for each in found for version in each.versions}
    if not (missing := [name for name in (question.baseline, question.candidate) if not named(name, versions)]):
        return "No series has judged answers of both versions under one judge."
    names = ", ".join(sorted(version.name for version in versions)[:_NAMES_SHOWN])
    known = f"The versions there are: {names}." if names else "No answer there names a model or prompt version."
    return f"No judged answer has the version {' or '.join(missing)}. {known}"
