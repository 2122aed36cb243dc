"""Samples by a hash of the trace id, so that all replicas keep the same traces and keep each one whole."""

from hashlib import blake2b


def is_sampled(key: str, rate: float) -> bool:
    """`key` is the trace id in lower-case hex, or a plain exchange's key. What a low rate keeps, a higher one keeps."""
    return rate >= 1 or int.from_bytes(blake2b(key.encode(), digest_size=8).digest()) < rate * 2**64
