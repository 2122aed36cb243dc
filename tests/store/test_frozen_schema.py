"""What is stored changes only together with the format version. See docs/stored-format.md."""

from sidecar.store.base import FORMAT_VERSION
from tests.store.frozen.schema import SNAPSHOT, schema


def test_the_stored_schema_is_that_of_the_format_version():
    advice = f"what is stored differs from format {FORMAT_VERSION}: see docs/stored-format.md"
    assert SNAPSHOT.exists(), advice
    assert schema() == SNAPSHOT.read_text(), advice


def test_every_earlier_format_has_frozen_stores():
    for version in range(1, FORMAT_VERSION):
        stores = {path.name for path in (SNAPSHOT.parents[1] / str(version)).glob("*.gz")}
        assert stores == {"redis.jsonl.gz", "tcva.sqlite3.gz"}
