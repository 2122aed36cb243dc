"""Lets a person's label overrule the judge on later equal exchanges of the same tenant."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Literal

from msgspec import Struct, msgpack
from msgspec.structs import replace

from sidecar.core.records import Sample
from sidecar.core.results import Result
from sidecar.core.series import digest
from sidecar.store.damage import intact
from sidecar.store.expiring import Expiring, ExpiringValue
from tcva.criteria import FAITHFULNESS
from tcva.verdicts import RANK, Verdict

Label = Literal["right", "wrong"]

_CAPACITY = 10_000
"""For each tenant. Each has a collection of its own, so that its labels cannot push out another's."""
_PREFIX_LENGTH = 12


class Override(Struct, frozen=True, array_like=True):
    label: Label
    domain: str
    id: str
    """With `domain`, the stored answer that was labelled."""


_decode = msgpack.Decoder(Override).decode


def content_key(sample: Sample) -> str:
    """Equal for a tenant's exchanges that have the same question, answer, evidence and history. It holds no text."""
    return _prefix(sample.tenant) + sha256(msgpack.encode((sample.tenant, sample.exchange))).hexdigest()[:32]


def place_of(key: str) -> tuple[str, str]:
    """The collection and the name of the label for a `content_key`."""
    return f"overrides:{key[:_PREFIX_LENGTH]}", key


def is_scored(result: Result) -> bool:
    """Whether it counts towards the share of hallucinated answers, one way or the other."""
    faithfulness = result.assessments.get(FAITHFULNESS.name)
    return bool(faithfulness and faithfulness.claims and result.sample.exchange)


async def read_override(store: Expiring, sample: Sample, now: float) -> Override | None:
    (value,) = await store.fetch_each([place_of(content_key(sample))], now)
    return intact(_decode, value, "label")


async def read_labels(store: Expiring, keys: Sequence[str], now: float) -> list[Label | None]:
    """The label for each `content_key`."""
    values = await store.fetch_each(list(map(place_of, keys)), now) if keys else []
    overrides = (intact(_decode, value, "label") for value in values)
    return [each.label if each else None for each in overrides]


async def write_override(store: Expiring, sample: Sample, override: Override | None, now: float, lasts: float) -> None:
    collection, key = place_of(content_key(sample))
    if override is None:
        await store.delete(collection, [key])
    else:
        value = ExpiringValue(collection, key, msgpack.encode(override), now + lasts, _CAPACITY)
        await store.put([value], now)


async def erase_overrides(store: Expiring, tenant: str) -> int:
    return await store.discard(place_of(_prefix(tenant))[0])


async def apply_overrides(store: Expiring, results: Sequence[Result], now: float) -> list[Result]:
    """The results, each changed to agree with the label that an equal exchange has."""
    keys = {place: content_key(result.sample) for place, result in enumerate(results) if is_scored(result)}
    labels = dict(zip(keys, await read_labels(store, list(keys.values()), now), strict=True))
    return [
        _overruled(result, label) if (label := labels.get(place)) else result for place, result in enumerate(results)
    ]


def _overruled(result: Result, label: Label) -> Result:
    """`right` clears every claim that was flagged. `wrong` names no claim, so it flags the weakest."""
    if result.hallucinated == (label == "wrong"):
        return result
    assessment, reason = result.assessments[FAITHFULNESS.name], f"A person labelled an equal answer {label}."
    if label == "right":
        changed = [each for each in assessment.claims if RANK[each.verdict] >= RANK[result.hallucination]]
    else:
        changed = [max(assessment.claims, key=lambda each: RANK[each.verdict])]
    verdict = Verdict.FULLY if label == "right" else Verdict.NONE
    claims = (replace(each, verdict=verdict, reason=reason) if each in changed else each for each in assessment.claims)
    assessments = result.assessments | {FAITHFULNESS.name: replace(assessment, claims=tuple(claims))}
    return replace(result, assessments=assessments, overruled=label)


def _prefix(tenant: str) -> str:
    return digest(tenant)[:_PREFIX_LENGTH]
