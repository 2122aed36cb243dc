"""Ranks documents and tools by the bad answers that they are in, beyond what their use in all answers would give."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from sidecar.core.series import Series
from sidecar.examples.failures import Use, sources_of
from sidecar.examples.repository import Example

_LISTED = 8
_STANDARD_ERRORS = 2.5
"""An excess within this many could be chance, as it is for some among dozens of harmless sources."""


def sources_in_excess(bad: Sequence[Example], uses: Mapping[Series, Sequence[Use]]) -> list[dict[str, Any]]:
    """Each tenant's bad answers are set against that tenant's own use of a source."""
    names, counts = {}, Counter[str]()
    for each in bad:
        names.update(sources := sources_of(each.result.sample))
        counts.update(sources.keys())
    expected, variance = defaultdict[str, float](float), defaultdict[str, float](float)
    for series, failures in Counter(each.series for each in bad).items():
        sampled, weights = uses.get(series, ()), defaultdict[str, float](float)
        for use in sampled:
            for id in use.sources:
                weights[id] += use.weight
        total = sum(use.weight for use in sampled)
        for id in weights.keys() & counts.keys():
            share = min(weights[id] / total, 1)
            expected[id] += failures * share
            variance[id] += failures * share * (1 - share) * (1 + failures / len(sampled))
    excess = {id: count - expected[id] for id, count in counts.items()}
    # The extra answer's worth of variance keeps two or three bad answers from convicting a rare source.
    clear = [id for id in counts if excess[id] > _STANDARD_ERRORS * math.sqrt(variance[id] + 1)]
    return [
        {
            "id": id,
            "kind": names[id][0],
            "name": names[id][1],
            "answers": counts[id],
            "share": round(counts[id] / len(bad), 4),
            "use": round(expected[id] / len(bad), 4),
            "excess": round(excess[id], 1),
        }
        for id in sorted(clear, key=excess.__getitem__, reverse=True)[:_LISTED]
    ]
