"""Describes everything that the code stores. `python -m tests.store.frozen.schema` saves that for today's format."""

import ast
import asyncio
import json
import sqlite3
import tempfile
from contextlib import aclosing, closing
from importlib import import_module
from pathlib import Path

import msgspec
from msgspec import inspect

import sidecar
from sidecar.store.base import FORMAT_VERSION
from sidecar.store.sqlite.store import SQLiteStore

SNAPSHOT = Path(__file__).parent / str(FORMAT_VERSION) / "schema.json"


def stored_types():
    """Every type that the sidecar decodes from MessagePack, which it uses for the store and for nothing else."""
    root = Path(sidecar.__file__).parent
    for path in sorted(root.rglob("*.py")):
        for call in ast.walk(ast.parse(path.read_text())):
            if isinstance(call, ast.Call) and ast.unparse(call.func).endswith(("msgpack.Decoder", "msgpack.decode")):
                named = [each.value for each in call.keywords if each.arg == "type"]
                written = ast.unparse((named or call.args)[0])
                parts = path.relative_to(root.parent).with_suffix("").parts
                yield eval(written, vars(import_module(".".join(parts).removesuffix(".__init__"))))


def describe(info):
    """A type as JSON. Class names are not stored, so they are left out."""
    match info:
        case inspect.StructType() | inspect.NamedTupleType():
            layout = "row" if getattr(info, "array_like", True) else "map"
            return {layout: {_field_name(field): describe(field.type) for field in info.fields}}
        case inspect.EnumType():
            return " | ".join(sorted(repr(member.value) for member in info.cls))
        case inspect.LiteralType():
            return " | ".join(sorted(map(repr, info.values)))
        case inspect.UnionType():
            return _combine("union", map(describe, info.types))
        case inspect.TupleType():
            return _combine("tuple", map(describe, info.item_types))
        case inspect.CollectionType():
            return _combine("list", [describe(info.item_type)])
        case inspect.DictType():
            return _combine("dict", [describe(info.key_type), describe(info.value_type)])
    assert not hasattr(info, "cls"), f"describe() does not know {info}"
    return type(info).__name__.removesuffix("Type").lower()


def _field_name(field):
    """With the default, which is what a value that leaves the field out means."""
    if field.required:
        return field.encode_name
    default = field.default_factory() if callable(field.default_factory) else field.default
    return f"{field.encode_name} = {msgspec.json.encode(default).decode()}"


def _combine(kind, parts):
    parts = list(parts)
    return f"{kind}[{', '.join(parts)}]" if all(isinstance(part, str) for part in parts) else {kind: parts}


def sqlite_tables(path):
    query = "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'"
    tables = {}
    with closing(sqlite3.connect(path)) as db:
        for table, column in db.execute(f"{query} ORDER BY t.name, c.cid"):
            tables.setdefault(table, []).append(column)
    return {table: ", ".join(columns) for table, columns in tables.items()}


async def _new_tables():
    with tempfile.TemporaryDirectory() as folder:
        async with aclosing(SQLiteStore(Path(folder))) as store:
            await store.open()
        return sqlite_tables(store.path)


def schema():
    values = {json.dumps(describe(inspect.type_info(each))) for each in stored_types()}
    content = {"tables": asyncio.run(_new_tables()), "values": list(map(json.loads, sorted(values)))}
    return json.dumps(content, indent=1) + "\n"


if __name__ == "__main__":
    SNAPSHOT.parent.mkdir(exist_ok=True)
    SNAPSHOT.write_text(schema())
