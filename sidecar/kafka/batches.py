"""Limits the memory that fetched batches take. kafka-python unpacks each one whole, whatever its size."""

import gzip
import io
import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import lz4.frame
import zstandard
from kafka.codec import snappy_decode
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder

MAX_BATCH_BYTES = 128 * 2**20
"""The limit for one batch, unpacked. A larger one is replaced by one empty record with the header `OVERSIZED`."""
FETCH_BYTES = 64 * 2**20
"""Once the batches of one fetch unpack to this much, the rest is fetched again later."""
OVERSIZED = "tcva-oversized-batch"

_CHUNK = 2**18
_READERS: dict[int, Callable[[bytes], Any]] = {
    DefaultRecordBatch.CODEC_GZIP: lambda packed: gzip.GzipFile(fileobj=io.BytesIO(packed)),
    # Snappy cannot pack more than about 20 to 1, so the broker's own limit bounds it.
    DefaultRecordBatch.CODEC_SNAPPY: lambda packed: io.BytesIO(snappy_decode(packed)),
    DefaultRecordBatch.CODEC_LZ4: lambda packed: lz4.frame.open(io.BytesIO(packed)),
    DefaultRecordBatch.CODEC_ZSTD: lambda packed: zstandard.ZstdDecompressor().stream_reader(
        packed, read_across_frames=True
    ),
}


def limit_fetch(partitions: Sequence[Any]) -> None:
    """Changes the `records` of a fetch response's partitions in place."""
    room = FETCH_BYTES
    # In a fixed order, the last partitions would starve during a backlog.
    for partition in random.sample(partitions, len(partitions)):
        if partition.records:
            partition.records, room = _limited(partition.records, room)


def _limited(data: bytes, room: int) -> tuple[bytes, int]:
    kept, start = [], 0
    for batch in MemoryRecords(data):
        if room <= 0:
            break
        if batch.magic < 2:
            return data, room
        raw = data[start : (start := start + batch.size_in_bytes)]
        size = _unpacked_size(raw, batch.compression_type)
        kept.append(raw if size <= MAX_BATCH_BYTES else _marker(batch))
        room -= size
    return b"".join(kept) if start or room <= 0 else data, room


def _unpacked_size(batch: bytes, codec: int) -> int:
    """Counts no further than just past the limit."""
    if codec not in _READERS:
        return len(batch)
    size = 0
    packed = bytes(batch[DefaultRecordBatch.HEADER_STRUCT.size :])
    # Each codec has its own errors. The consumer reports a damaged batch, and the others must still be checked.
    with suppress(Exception), _READERS[codec](packed) as reader:
        while size <= MAX_BATCH_BYTES and (chunk := reader.read(_CHUNK)):
            size += len(chunk)
    return size


def _marker(batch: DefaultRecordBatch) -> bytes:
    """It has the batch's last offset, so that reading goes on after it, and its producer, in case that aborts."""
    producer = batch.producer_id, batch.producer_epoch, batch.base_sequence
    builder = DefaultRecordBatchBuilder(2, DefaultRecordBatch.CODEC_NONE, batch.is_transactional, *producer, _CHUNK)
    builder.append(0, batch.max_timestamp, None, b"", [(OVERSIZED, b"")])
    built = builder.build()
    # The offset and the leader's epoch lie before the part that the checksum covers.
    return b"".join(
        (batch.last_offset.to_bytes(8), built[8:12], batch.leader_epoch.to_bytes(4, signed=True), built[16:])
    )
