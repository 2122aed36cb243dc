"""One exchange's draw."""

from hashlib import blake2b

from msgspec.structs import replace

from sidecar.core.records import Sample


class Draw:
    """An exchange has one random number, and is drawn if that is below every chance that it is given.

    So a retry draws nothing anew, and the weight goes by the lowest chance so far.
    """

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        """With its present weight. That is 0 once it has been left out."""
        hashed = blake2b(sample.key.encode(errors="replace"), digest_size=6, person=b"judging").digest()
        self.number = int.from_bytes(hashed) / 2**48

    def passes(self, chance: float) -> bool:
        sample = self.sample
        if self.number >= chance:
            self.sample = replace(sample, weight=0.0)
        elif chance < sample.chance:
            self.sample = replace(sample, weight=sample.weight * sample.chance / chance, chance=chance)
        return self.number < chance
