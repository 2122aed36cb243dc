"""Tables in binary files: Parquet, and the sheets of Excel and OpenDocument workbooks."""

import io
from collections.abc import Iterator
from datetime import date, time
from typing import Any

from sidecar.core.errors import UserError

PARQUET = b"PAR1"
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ROWS_AT_ONCE = 1000


def read_sheets(data: bytes, name: str) -> dict[str, list[list[str]]]:
    """Each sheet's rows, with every cell as the text that a CSV file would hold."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {
            sheet: book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(skip_empty_area=False)
            for sheet in book.sheet_names
        }
    except CalamineError:
        raise UserError(
            f"{name} is an archive, or a workbook that is damaged or has a password: unpack it or save the table as CSV"
        ) from None
    return {sheet: [[_cell(cell) for cell in row] for row in rows] for sheet, rows in sheets.items()}


def read_parquet(data: bytes, name: str) -> Iterator[dict[str, Any]]:
    """Each row, with the values that JSON would hold."""
    try:
        from pyarrow import ArrowException, parquet
    except ImportError:
        raise UserError(f"{name} is a Parquet file: install 'tcva-sidecar[parquet]' to read it") from None
    try:
        for batch in parquet.ParquetFile(io.BytesIO(data)).iter_batches(_ROWS_AT_ONCE):
            yield from map(_plain, _to_microseconds(batch).to_pylist(maps_as_pydicts="lossy"))
    except (ArrowException, ValueError) as error:
        raise UserError(f"cannot read the Parquet file {name}: {error}") from None


def _to_microseconds(batch: Any) -> Any:
    """pandas writes times in nanoseconds, which Python's own times cannot hold."""
    import pyarrow

    fields = [
        field.with_type(pyarrow.timestamp("us", field.type.tz)) if pyarrow.types.is_timestamp(field.type) else field
        for field in batch.schema
    ]
    return batch.cast(pyarrow.schema(fields), safe=False)


def _cell(value: object) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else _plain(value))


def _plain(value: Any) -> Any:
    match value:
        case dict():
            return {str(key): _plain(each) for key, each in value.items()}
        case list() | tuple():
            return [_plain(each) for each in value]
        case date() | time():
            return value.isoformat()
        case bytes():
            return value.decode(errors="replace")
        case float() if value != value:
            return None
    return value if isinstance(value, str | int | float | None) else str(value)
