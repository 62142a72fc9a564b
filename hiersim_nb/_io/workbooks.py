"""Reader of .xlsx workbooks, as numbered rows of strings."""

import io
import re
import warnings
from bisect import bisect_right
from datetime import datetime
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from .._core.arrays import FilePath
from .._core.limits import check_limit
from ..errors import InputError


def is_workbook(path: FilePath) -> bool:
    with Path(path).open("rb") as file:
        return file.read(4) == b"PK\x03\x04"


def _shown(cell: Any, source: Any) -> str:
    from openpyxl.utils.escape import unescape

    value = cell.value
    uncalculated = source.data_type == "f" and value is None and cell.data_type == "n"
    if cell.data_type == "e" or uncalculated:
        fault = value or "a formula that was never calculated"
        raise InputError(f"line {source.row}: the cell {source.coordinate} holds {fault}.")
    if isinstance(value, int | float) and not isinstance(value, bool) and float(value).is_integer():
        zeros = len(cell.number_format) if set(cell.number_format) == {"0"} else 0
        return str(int(value)).zfill(zeros)
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return "" if value is None else re.sub(r"\r\n?", "\n", unescape(str(value))).strip()


def _grid(results: Any, sources: Any) -> dict[int, dict[int, str]]:
    """Return the text of a sheet by line and column, both from 1."""
    from openpyxl.utils import range_boundaries

    results.reset_dimensions()  # else each row is padded to the last cell that was ever formatted
    sources.reset_dimensions()
    grid = {}
    for line, both in enumerate(zip(results.rows, sources.rows, strict=True), 1):
        pairs = [pair for pair in zip(*both, strict=True) if pair[1].value is not None]
        cells = {source.column: text for cell, source in pairs if (text := _shown(cell, source))}
        if cells:
            grid[line] = cells
    lines = list(grid)
    with sources._get_source() as xml:  # streaming leaves out the merged ranges
        spans = re.findall(rb"mergeCell\s+ref=.([A-Z]+\d+:[A-Z]+\d+)", xml.read())
    for span in spans:
        column, top, _, bottom = range_boundaries(span.decode())
        if text := grid.get(top, {}).get(column, ""):
            for line in lines[bisect_right(lines, top) : bisect_right(lines, bottom)]:
                grid[line][column] = text
    return grid


def workbook_rows(path: FilePath) -> list[tuple[int, list[str]]]:
    """Return the rows of the first visible sheet that has any."""
    from openpyxl import load_workbook

    try:
        with ZipFile(path) as archive:
            check_limit("bytes in a table", sum(part.file_size for part in archive.filelist))
        with warnings.catch_warnings(action="ignore"):  # about styles that it cannot keep
            results, sources = (
                load_workbook(io.BytesIO(Path(path).read_bytes()), True, data_only=only)
                for only in (True, False)
            )
            visible = [sheet for sheet in sources.worksheets if sheet.sheet_state == "visible"]
            sheets = [s for s in visible if any(v is not None for row in s.values for v in row)]
            grid = _grid(results[sheets[0].title], sheets[0]) if sheets else {}
    except (InputError, MemoryError):
        raise
    except Exception as error:  # a damaged archive raises all sorts
        raise InputError(f"{path} is not a text table, nor a sound .xlsx workbook.") from error
    if len(sheets) > 1:
        warnings.warn(f"{path}: read only its first sheet, {sheets[0].title!r}.", stacklevel=2)
    return [(n, [cells.get(k + 1, "") for k in range(max(cells))]) for n, cells in grid.items()]
