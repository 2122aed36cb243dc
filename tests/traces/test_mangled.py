"""Seeded damage to real records. It may cost the record, but must never get the better of the reader."""

import contextlib
import json
import random
from collections import defaultdict

import msgspec
import pytest
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from sidecar.commands.inspection import sample_json
from sidecar.core.errors import UserError
from sidecar.core.records import Format, Record
from sidecar.sources.files.reader import read_files
from tests.traces.builders import NOW, reader
from tests.traces.test_captures import CAPTURES

JUNK = [
    None,
    True,
    0,
    -1,
    10**30,
    1e308,
    "",
    " ",
    "[",
    "{}",
    '[{"',
    "\ud83d",
    "text",
    "tool",
    "user",
    [],
    {},
    [[]],
    [None],
    [{}],
    ["a", 1],
]
KEYS = [
    "role",
    "type",
    "content",
    "parts",
    "text",
    "id",
    "name",
    "message",
    "kwargs",
    "data",
    "output",
    "choices",
    "tool_calls",
    "value",
]
ROUNDS = 6
ROW = {
    "id": 1,
    "time": 5,
    "question": "q",
    "context": [{"text": "c"}],
    "answer": "a",
    "history": [],
    "tools_called": [{}],
    "human": 1,
}


def mangle(value, chance, draw):
    """Goes into the JSON that strings hold too."""
    if draw.random() < chance:
        return draw.choice([*JUNK, {draw.choice(KEYS): value}, [value], str(value)[: draw.randrange(200)]])
    if isinstance(value, dict):
        mangled = {key: mangle(each, chance, draw) for key, each in value.items() if draw.random() > chance}
        return mangled | ({draw.choice(KEYS): draw.choice(JUNK)} if draw.random() < chance else {})
    if isinstance(value, list):
        return [mangle(each, chance, draw) for each in value]
    if isinstance(value, str) and value.startswith(("[", "{")):
        with contextlib.suppress(ValueError):
            return json.dumps(mangle(json.loads(value), 0.12, draw))
    return value


def damage(data, draw):
    data = bytearray(data)
    for _ in range(draw.randrange(1, 4)):
        at = draw.randrange(len(data) + 1)
        data[at : at + draw.choice([0, 1, 1, 1, 50])] = draw.choice([draw.randbytes(1), b'"', b"\n", b"\0"])
    return bytes(data)


def check(using, record):
    reading, traces = using.read([record]), defaultdict(list)
    for piece in reading.pieces:
        traces[piece.trace].append(piece.body)
    samples = reading.samples + [sample for bodies in traces.values() for sample in using.assemble(bodies).samples]
    assert [each.detail for each in reading.rejects if each.reason == "reader_fault"] == []
    for sample in samples:
        assert sample.skip != "reader_fault", sample.detail
        assert (sample.exchange is None) != (sample.skip is None)
        assert len(sample.evidence_names) == len((sample.exchange and sample.exchange.evidence) or ())
        msgspec.json.encode(sample_json(sample))
        msgspec.msgpack.encode(sample)
    return len(samples)


@pytest.mark.parametrize("folder", sorted(path.name for path in CAPTURES.iterdir() if path.is_dir()))
def test_mangled_captures(folder):
    using, draw, samples = reader(str.strip), random.Random(folder), 0
    for path in sorted((CAPTURES / folder).iterdir()):
        format = (
            Format.JSON if "payload" in path.name else Format.OTLP_LOGS if ".logs." in path.name else Format.OTLP_TRACES
        )
        whole = path.read_bytes()
        value = json.loads(whole) if path.suffix == ".json" else None
        if not (has_json := any(path.parent.glob("*.json"))):
            value = MessageToDict(TracesData.FromString(whole))
        for _ in range(ROUNDS * (1 if has_json else 4)):
            data = (
                json.dumps(mangle(value, draw.choice([0.002, 0.03]), draw)).encode() if value else damage(whole, draw)
            )
            samples += check(using, Record(data, format, NOW))
    assert samples


def test_mangled_plain_records():
    using, draw = reader(str.strip), random.Random(0)
    pair = {
        "request": {"messages": [{"role": "user", "content": "q"}]},
        "response": {"choices": [{"message": {"content": "a"}}]},
    }
    for _ in range(100 * ROUNDS):
        data = json.dumps(mangle(draw.choice([ROW, pair, [ROW, pair]]), 0.15, draw)).encode()
        check(
            using,
            Record(
                damage(data, draw) if draw.random() < 0.2 else data,
                Format.JSON,
                draw.choice([NOW, float("nan"), -1, 1e300]),
            ),
        )


def test_mangled_files(tmp_path):
    using, draw, path = reader(), random.Random(0), tmp_path / "file"
    table = b'id,time,context,answer\n1,13/01/2027 9:00,"[""a""]",b\n2,2027-01-02,[\'c\'],"d\ne"\n'
    for _ in range(40 * ROUNDS):
        rows = json.dumps(mangle([ROW], 0.1, draw), indent=draw.choice([None, 1])).encode()
        path.write_bytes(draw.choice([rows, damage(rows, draw), damage(table, draw), draw.randbytes(30)]))
        with contextlib.suppress(UserError):
            assert [sample.detail for sample in read_files([path], [], using) if sample.skip == "reader_fault"] == []
