"""Reader of text files and workbooks, as rows of strings. `NA` and `007` stay as they are."""

import csv
import io
import re
import unicodedata
import warnings
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

import chardet

from .._core.options import LIMITS, check_limit
from .._core.types import FilePath
from ..errors import InputError
from .output import unguarded


def _about_file(path: FilePath, message: object) -> str:
    if (text := str(message)).startswith((f"{path} is ", f"{path}, ", f"{path}: ")):
        return text
    return f"{path}, {text}" if text.startswith("line ") else f"{path}: {text}"


@contextmanager
def naming_file(path: FilePath) -> Iterator[None]:
    """Put the file's name before the message of an `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(_about_file(path, error)) from None


@contextmanager
def holding_warnings(path: FilePath) -> Iterator[None]:
    """Give the block's warnings only if it succeeds, and with the file's name."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield
    for warning in caught:
        warnings.warn(_about_file(path, warning.message), stacklevel=5)


# On a few short words chardet does far better among only those that spreadsheets write.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030"]
_ENCODINGS += ["cp932", "cp1250", "cp1251", "cp1252", "cp1253", "cp1255", "cp1256"]


def read_text(path: FilePath, encoding: str | None = None) -> str:
    """Return the file's text. An encoding other than Unicode is a guess, and gives a warning."""
    check_limit("bytes in a table", Path(path).stat().st_size)
    data = Path(path).read_bytes()
    # File names in ASCII would outvote the labels, so only the other cells are looked at.
    lines = (line for line in io.BytesIO(data) if not line.isascii())
    cells = (cell for line in lines for cell in re.split(rb"[,;\t\r\n]", line))
    telling = b",".join(islice((cell for cell in cells if not cell.isascii()), 100_000))
    sample = data if b"\0" in data else telling  # UTF-16 cannot be cut between bytes
    found = chardet.detect(sample, include_encodings=_ENCODINGS, max_bytes=len(sample) + 1)
    if not (name := encoding or found["encoding"]):
        raise InputError(f"{path} is not a text table. Save it as CSV in UTF-8, or as .xlsx.")
    try:
        text = data.decode(name)
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{path}: {error}. Name its encoding= (--encoding).") from None
    if not (encoding or name.lower().startswith(("ascii", "utf"))):
        word = "".join(re.findall(r"\w{0,20}[^\0-\x7f]\w{0,20}", text)[:1])
        guess = f"{path}: read as {name}, as in {word!r}. If that is wrong, name its encoding="
        warnings.warn(f"{guess} (--encoding), such as cp1252, or save it as UTF-8.", stacklevel=2)
    return re.sub(r"\r\n?", "\n", text.lstrip("\ufeff"))


def without_comments(text: str) -> str:
    """Blank the lines that are comments, or the fences of Markdown."""
    return re.sub(r"(?m)^(#|# .*|// .*|`{3}\w*)$", "", text)


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """Return the lines that are not blank, with their numbers."""
    return [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]


class Row(NamedTuple):
    line: int
    cells: list[str]  # stripped, and without blank cells at the end

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    def filled(self, columns: Iterable[int]) -> list[str]:
        """Return the cells in these columns that are not blank."""
        return [cell for cell in map(self.cell, columns) if cell]


def _records(text: str, delimiter: str, strict: bool) -> Iterator[Row]:
    """Yield the rows that are not blank. If `strict`, a quotation that never closes is an error."""
    csv.field_size_limit(max(csv.field_size_limit(), LIMITS["bytes in a table"]))
    lines = (found[0] for found in re.finditer(r".*\n|.+", text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for record in reader:
            cells = [unguarded(cell.strip().rstrip("\0")).strip() for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line}: a quotation mark is out of place ({error}).") from None


def split_rows(text: str, delimiter: str) -> list[Row]:
    return list(_records(text, delimiter, strict=False))


def text_rows(text: str, delimiters: str = "\t;,") -> Iterator[Row]:
    """Yield the rows of a table, by the delimiter that splits the most of them."""
    text = re.sub(r"(?m)\Asep=.[^\S\n]*$|^`{3}\w*$", "", text)  # Excel's hint, Markdown's fences
    top = text[:50_000]

    def fit(delimiter: str) -> tuple[int, bool, int]:
        widths = Counter(len(r.cells) for r in split_rows(top, delimiter) if len(r.cells) > 1)
        seldom_spaced = 2 * top.count(f"{delimiter} ") < top.count(delimiter)
        return widths.total(), seldom_spaced, max(widths.values(), default=0)

    delimiter = max(delimiters, key=fit)
    ends = re.escape(delimiter) + r"\n"
    quoted, start, end = r'"(?:[^"]++|"")*+"', rf"(?<![^{ends}])", rf"(?![^{ends}])"
    # R quotes all text, so there a bare NA is a blank. Spaces around quoted cells go too.
    missing = "|NA" if re.match(rf"({quoted}[{ends}]){{2,}}(?<=\n)", text) else ""
    text = re.sub(rf"{start}(?: *+({quoted}) *+{missing}){end}", r"\1", text)
    return _records(text, delimiter, strict=True)


def is_workbook(path: FilePath) -> bool:
    with Path(path).open("rb") as file:
        return file.read(4) == b"PK\x03\x04"


def _cell_text(result: Any, source: Any) -> str:
    """Return a cell as its author saw it, given its last result and what was typed in it."""
    from openpyxl.utils.escape import unescape

    value = result.value
    if result.data_type == "e" or (value is None and result.data_type == "n"):
        fault = value or "a formula that was never calculated"
        raise InputError(f"line {source.row}: the cell {source.coordinate} holds {fault}.")
    if type(value) in (int, float) and float(value).is_integer():
        zeros = len(result.number_format) if set(result.number_format) == {"0"} else 0
        return str(int(value)).zfill(zeros)
    text = str(value).removesuffix(" 00:00:00") if result.is_date else unescape(str(value))
    text = unicodedata.normalize("NFC", text)
    return "" if value is None else unguarded(re.sub(r"\r\n?", "\n", text).strip())


def _workbook_rows(path: FilePath) -> Iterator[Row]:
    """Yield the rows of the first visible sheet that has any."""
    from openpyxl import load_workbook
    from openpyxl.utils import range_boundaries

    with ZipFile(file := io.BytesIO(Path(path).read_bytes())) as archive:
        check_limit("bytes in a table", sum(part.file_size for part in archive.filelist))
    with warnings.catch_warnings(action="ignore"):  # about styles that it cannot keep
        # Read-only, since the other mode makes a million objects for a merged column.
        books = [load_workbook(file, read_only=True, data_only=only) for only in (True, False)]
        for sheet in [*books[0], *books[1]]:
            sheet.reset_dimensions()  # or rows are padded to the last cell that was ever formatted
        visible = [sheet for sheet in books[1] if sheet.sheet_state == "visible"]
        if not (sheets := [s for s in visible if any(set(row) - {None} for row in s.values)]):
            return
        grid = {}
        for line, both in enumerate(zip(books[0][sheets[0].title], sheets[0], strict=True), 1):
            typed = [pair for pair in zip(*both, strict=True) if pair[1].value is not None]
            if cells := {pair[1].column: text for pair in typed if (text := _cell_text(*pair))}:
                grid[line] = cells
    with sheets[0]._get_source() as xml:  # that mode leaves out the merged ranges
        spans, lines = re.findall(rb"mergeCell\s+ref=.([A-Z]+\d+:[A-Z]+\d+)", xml.read()), [*grid]
    for column, top, _, bottom in (range_boundaries(span.decode()) for span in spans):
        if text := grid.get(top, {}).get(column, ""):
            for line in lines[bisect_right(lines, top) : bisect_right(lines, bottom)]:
                grid[line][column] = text
    if sheets[1:]:
        warnings.warn(f"{path}: read only its first sheet, {sheets[0].title!r}.", stacklevel=2)
    yield from (Row(n, [row.get(k + 1, "") for k in range(max(row))]) for n, row in grid.items())


def stream_rows(path: FilePath, encoding: str | None) -> Iterator[Row]:
    """Yield the rows of a workbook, or of delimited text."""
    if not is_workbook(path):
        return text_rows(read_text(path, encoding))
    try:
        return iter(list(_workbook_rows(path)))
    except (InputError, MemoryError, Warning):
        raise
    except Exception as error:  # a damaged archive raises all sorts
        raise InputError(f"{path} is not a text table, nor a sound .xlsx workbook.") from error


def tidy_rows(stream: Iterator[Row]) -> list[Row]:
    """Return all the rows, without any blank columns to their left."""
    if not (rows := list(stream)):
        raise InputError("it is empty.")
    check_limit("characters in a cell", max(len(cell) for row in rows for cell in row.cells))
    margin = min(next(i for i, cell in enumerate(row.cells) if cell) for row in rows)
    return [Row(row.line, row.cells[margin:]) for row in rows] if margin else rows
