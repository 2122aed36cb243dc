"""Sampling by a hash, so that every replica keeps the same traces and each trace is kept whole."""

from hashlib import blake2b


def is_sampled(key: str, rate: float) -> bool:
    """`key` is the trace id in lower-case hex, or a plain exchange's key. What a low rate keeps, a higher one keeps."""
    return rate >= 1 or int.from_bytes(blake2b(key.encode(), digest_size=8).digest()) < rate * 2**64
