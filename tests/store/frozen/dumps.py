"""Saves and restores a whole Redis as commands, which unlike an RDB file every version of Redis reads."""

import gzip
import json
from itertools import chain

# Latin-1 gives every byte a character, so binary values fit in JSON and names stay readable.
_BYTES = "latin-1"


def save_redis(client, path):
    commands = chain.from_iterable(_commands(client, key) for key in sorted(client.keys()))
    words = ([word.decode(_BYTES) if isinstance(word, bytes) else str(word) for word in each] for each in commands)
    path.write_bytes(gzip.compress("\n".join(map(json.dumps, words)).encode(), mtime=0))


def restore_redis(client, path):
    with client.pipeline() as pipeline:
        for line in gzip.decompress(path.read_bytes()).splitlines():
            name, *arguments = json.loads(line)
            pipeline.execute_command(name, *(word.encode(_BYTES) for word in arguments))
        pipeline.execute()


def _commands(client, key):
    match client.type(key):
        case b"string":
            yield "SET", key, client.get(key)
        case b"hash":
            yield from (("HSET", key, *field) for field in sorted(client.hgetall(key).items()))
        case b"zset":
            yield from (("ZADD", key, score, member) for member, score in client.zrange(key, 0, -1, withscores=True))
        case b"stream":
            yield from (("XADD", key, id, *chain.from_iterable(fields.items())) for id, fields in client.xrange(key))
        case other:
            raise NotImplementedError(f"{key} is a {other}")
    if (lifetime := client.pttl(key)) > 0:
        yield "PEXPIRE", key, lifetime
