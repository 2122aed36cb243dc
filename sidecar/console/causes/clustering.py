"""Groups items so that the mean similarity between any two groups is below a threshold."""

import numpy as np

from sidecar.core.arrays import Floats


def average_linkage(similarity: Floats, threshold: float) -> list[list[int]]:
    """The items' places, by group. It follows chains of nearest neighbours, which takes quadratic time."""
    between, groups = similarity.astype(np.float64), {place: [place] for place in range(len(similarity))}
    np.fill_diagonal(between, -np.inf)
    done: list[list[int]] = []
    chain: list[int] = []
    while groups:
        chain = chain or [next(iter(groups))]
        last, nearest = chain[-1], int(between[chain[-1]].argmax())
        if len(chain) > 1 and between[last, chain[-2]] >= between[last, nearest]:
            nearest = chain[-2]
            sizes = len(groups[last]), len(groups[nearest])
            merged = (sizes[0] * between[last] + sizes[1] * between[nearest]) / sum(sizes)
            between[nearest] = between[:, nearest] = merged
            groups[nearest] += groups.pop(last)
            del chain[-2:]
        elif between[last, nearest] >= threshold:
            chain.append(nearest)
            continue
        else:
            done.append(groups.pop(chain.pop()))
        between[last] = between[:, last] = -np.inf
    return done
