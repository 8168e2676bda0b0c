"""Read a CSV or Parquet file as numbered rows of trimmed text."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from fusion.errors import SettingsError

_DELIMITERS = ",;\t|"
_MOST_TITLE_ROWS = 20


class Row(NamedTuple):
    where: str
    cells: list[str]


def read_rows(
    content: bytes, name: str, anchor: str, wants: Callable[[str], bool]
) -> Iterator[Row]:
    """Yield the header, in lower case, and then every row that is not empty.

    The header is the first row with a cell that says `anchor`. Columns whose header `wants`
    rejects may be left out.
    """
    if name.lower().endswith((".parquet", ".pq")):
        return _parquet_rows(content, name, wants)
    return _csv_rows(content, name, anchor)


def _csv_rows(content: bytes, name: str, anchor: str) -> Iterator[Row]:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SettingsError(f"{name}, line {line}: not UTF-8 text; save it as CSV UTF-8") from None

    is_header = re.compile(rf'(?i)(?:^|[{_DELIMITERS}]) *"? *{anchor} *"? *(?:$|[{_DELIMITERS}])')
    rows = _split(text, name, _delimiter_of(next(filter(is_header.search, text.splitlines()), "")))
    for where, cells in islice(rows, _MOST_TITLE_ROWS):
        if anchor in (header := [cell.lower() for cell in cells]):
            yield Row(where, header)
            yield from rows
            return
    raise SettingsError(f"{name}, line 1: the header has no {anchor!r} column")


def _delimiter_of(header: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = sorted(_DELIMITERS, key=header.count, reverse=True)
    try:
        return sniffer.sniff(header[:1024], _DELIMITERS).delimiter
    except csv.Error:  # It has one column.
        return ","


def _split(text: str, name: str, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for record in reader:
            if any(cells := [cell.strip() for cell in record]):
                yield Row(f"{name}, line {line}", cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise SettingsError(f"{name}, line {line}: {error}; is a quote left open?") from None


def _parquet_rows(content: bytes, name: str, wants: Callable[[str], bool]) -> Iterator[Row]:
    # Imported here because it is slow to load, and most runs have no manifest.
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        table = file.read([name for name in file.schema_arrow.names if wants(name.strip().lower())])
        columns = [column.cast(pa.string()).fill_null("").to_pylist() for column in table.columns]
    except (pa.ArrowException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise SettingsError(f"{name}: not a Parquet table of text: {cause}") from None

    yield Row(name, [column.strip().lower() for column in table.column_names])
    for number, record in enumerate(zip(*columns, strict=True), start=1):
        if any(cells := [cell.strip() for cell in record]):
            yield Row(f"{name}, row {number}", cells)
