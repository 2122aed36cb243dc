"""Compares two versions on the store's history, by a test that may be repeated as often as a rollout likes."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple, cast

from sidecar.comparison import pairs
from sidecar.comparison.matching import Version, VersionedAnswers, matched_weight
from sidecar.comparison.verdict import MARGIN, Comparison, Sides, added, compare
from sidecar.config.base import parse_duration
from sidecar.config.policy import Policies
from sidecar.core.errors import UserError
from sidecar.core.series import Series, short_label
from sidecar.core.time import HOUR
from sidecar.ledger import pages
from sidecar.ledger.cells import Cells
from sidecar.ledger.signals import Scoring
from sidecar.store.journal import Documents
from sidecar.traces.times import epoch_seconds

_FEW_SERIES = 8
"""For more series than this, the sums that the service keeps are used in place of the ledger."""
_NAMES_SHOWN = 10


class Question(NamedTuple):
    baseline: str
    candidate: str
    margin: float = MARGIN
    since: float | None = None
    """Without it, the last `pairs.WINDOW`."""


class _Found(NamedTuple):
    names: set[str]
    has_baseline: bool
    has_candidate: bool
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
    if is_wide and (sides := await _from_pairs(store, series, question, now)):
        return compare(sides, question.margin)
    found, since = [], now - pairs.WINDOW if question.since is None else question.since
    for each in series:
        cells, scoring = await pages.read_history(store, each, since), Scoring.of(policies.of(*each))
        found.append(await asyncio.to_thread(_find, cells, scoring, question))
    beside, apart = added(each.side_by_side for each in found), added(each.at_any_time for each in found)
    if not matched_weight(apart):
        return Comparison([], question.margin, _why_nothing(found, question))
    if matched_weight(beside) >= matched_weight(apart) / 2:
        return compare(beside, question.margin)
    note = "The versions mostly ran at different times, so anything else that changed is part of the difference."
    return compare(apart, question.margin)._replace(note=note)


def _find(cells: Cells, scoring: Scoring, question: Question) -> _Found:
    answers = VersionedAnswers(cells, scoring)
    old, new = answers.named(question.baseline), answers.named(question.candidate)
    sides = [answers.sides(old, new, by_time) if old and new else {} for by_time in (True, False)]
    return _Found({version.name for version in answers.spans}, bool(old), bool(new), *sides)


def _why_nothing(found: Sequence[_Found], question: Question) -> str:
    missing = [question.baseline] * (not any(each.has_baseline for each in found))
    missing += [question.candidate] * (not any(each.has_candidate for each in found))
    if not missing:
        return "No series has judged answers of both versions under one judge."
    names = sorted({name for each in found for name in each.names})[:_NAMES_SHOWN]
    known = (
        f"The versions there are: {', '.join(names)}." if names else "No answer there names a model or prompt version."
    )
    return f"No judged answer has the version {' or '.join(missing)}. {known}"


async def _from_pairs(store: Documents, series: Sequence[Series], question: Question, now: float) -> Sides | None:
    """None unless the names pick out one pair of versions, and both are running."""
    stored = await pairs.read_pairs(store)
    fitting = []
    for members in pairs.by_versions((each, stored[each]) for each in series if each in stored).values():
        pair = pairs.Pair.joined(list(members.values()))
        for each in pair, pair.swapped():
            if _is_only(question.baseline, *each.versions) and _is_only(question.candidate, *each.versions[::-1]):
                fitting.append(each)
    if len(fitting) != 1 or min(fitting[0].baseline.last, fitting[0].candidate.last) < now - HOUR:
        return None
    return fitting[0].sides


def _is_only(name: str, version: Version, other: Version) -> bool:
    """Whether the name means `version` and not `other`."""
    return name == version.name or (name in version and name not in (*other, other.name))
