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

from .._core.messages import quote_some
from .._core.options import LIMITS, check_limit
from .._core.types import FilePath
from ..errors import InputError
from .output import unguarded


@contextmanager
def naming_file(path: object) -> Iterator[None]:
    """Name the file in an error and in warnings. Those join the error, as they may explain it."""

    def named(message: object) -> str:
        return f"{path}{',' if str(message).startswith('line ') else ':'} {message}"

    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            yield
    except InputError as error:
        guesses = dict.fromkeys(named(warning.message) for warning in caught)
        raise InputError("\n".join([named(error), *guesses])) from None
    for warning in caught:
        warnings.warn(named(warning.message), stacklevel=1)


# On a few short words chardet does far better among only those that spreadsheets write.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030"]
_ENCODINGS += ["cp932", "cp1250", "cp1251", "cp1252", "cp1253", "cp1255", "cp1256"]

_FOREIGN = {  # by the start of the file, after its extension
    "XML or RDF": r"\.(xml|owl|rdf) |\S* \s*<(\?xml|!doctype|[a-z][\w:]*[^<]*>\s*<\w)",
    "RDF": r'\.(ttl|nt|n3|jsonld) |.*?(^|\n| )(@prefix |PREFIX \w*: <|<http\S+> <http|"@context")',
    "Markdown with headings": r"\.md (.*\n)?##+ ",
    "OBO": r"\.obo |.*?\n\[Term\]\s*\n",
    "YAML": r"\.ya?ml |\S* (---\s+)?(- )?\w[^\n:]*:\s*\n +(- |\w[^\n:]*:)",
    "an export of VGG Image Annotator": r"[^\n]*\bregion_attributes\b",
    "TOML, Graphviz or rich text": r"\.(toml|dot|gv|rtf) ",
    "a binary file": r"\.(xls|ods|parquet|feather|sqlite|db|mat|h5|pkl|npy|pdf|docx|zip|gz) ",
}


def _check_kind(path: FilePath, start: str) -> None:
    for kind, pattern in _FOREIGN.items():
        if re.match(pattern, f"{Path(path).suffix} {start}", re.DOTALL | re.IGNORECASE):
            raise InputError(f"it is {kind}, which is not read. Save it as a table, in CSV.")


def read_text(path: FilePath, encoding: str | None = None) -> str:
    """Return the file's text. An encoding other than Unicode is a guess, and gives a warning."""
    check_limit("bytes in a table", Path(path).stat().st_size)
    _check_kind(path, "")
    data = Path(path).read_bytes()
    found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)
    if not (name := encoding or found["encoding"]):
        raise InputError("it is not a text table. Save it as CSV in UTF-8, or as .xlsx.")
    try:
        text = re.sub(r"\r\n?", "\n", data.decode(name).lstrip("\ufeff"))
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{error}. Name its encoding= (--encoding).") from None
    _check_kind(path, text[:20_000])
    if not (encoding or name.lower().startswith(("ascii", "utf"))):
        word = "".join(re.findall(r"\w{0,20}[^\0-\x7f]\w{0,20}", text)[:1])
        guess = f"read as {name}, as in {word!r}. If that is wrong, name its encoding="
        warnings.warn(f"{guess} (--encoding), such as cp1252, or save it as UTF-8.", stacklevel=2)
    return text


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
    """Yield the rows of a table, by the delimiter that splits the most of them.

    `csv.Sniffer` takes the wrong one if cells hold lists or commas, or a title comes first.
    """
    text = re.sub(r"(?m)\Asep=.[^\S\n]*$|^`{3}\w*$", "", text)  # Excel's hint, Markdown's fences
    top = text[:50_000]

    def fit(delimiter: str) -> tuple[int, bool, int]:
        widths = Counter(len(r.cells) for r in split_rows(top, delimiter) if len(r.cells) > 1)
        seldom_spaced = 2 * top.count(f"{delimiter} ") < top.count(delimiter)
        return widths.total(), seldom_spaced, max(widths.values(), default=0)

    delimiter = max(delimiters, key=fit)
    ends = re.escape(delimiter) + r"\n"
    start, end, tabs = rf"(?<![^{ends}])", rf"(?![^{ends}])", delimiter == "\t"
    quoted = r'"(?:[^"\t]++|"")*+"' if tabs else r'"(?:[^"]++|"")*+"'
    # R quotes all text, so there a bare NA is a blank. Between tabs, a quotation mark may be text.
    missing = "|NA" if re.match(rf"({quoted}[{ends}]){{2,}}(?<=\n)", text) else ""
    bare = r'( *+"[^\t\n]*)' if tabs else "(?!)()"

    def requoted(cell: re.Match[str]) -> str:
        return cell[1] or ('"' + cell[2].replace('"', '""') + '"' if cell[2] else "")

    text = re.sub(rf"{start}(?: *+({quoted}) *+|{bare}{missing}){end}", requoted, text)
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


def _sheet_rows(path: FilePath) -> Iterator[Row]:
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
        grid, tops = {}, [list(islice(sheet.values, 20)) for sheet in sheets]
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
    first, *others = ([[x for x in row if x is not None][:2] for row in top] for top in tops)
    headings = next((row for row in first if row[1:]), None)
    if alike := [s.title for s, top in zip(sheets[1:], others, strict=True) if headings in top]:
        message = f"the sheets {quote_some([sheets[0].title, *alike])} have the same headings."
        raise InputError(f"{message} Put their rows on one sheet, or hide all but one.")
    if sheets[1:]:
        warnings.warn(f"read only its first sheet, {sheets[0].title!r}.", stacklevel=2)
    yield from (Row(n, [row.get(k + 1, "") for k in range(max(row))]) for n, row in grid.items())


def workbook_rows(path: FilePath) -> list[Row]:
    try:
        return tidy_rows(_sheet_rows(path))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # a damaged archive raises all sorts
        raise InputError("it is not a text table, nor a sound .xlsx workbook.") from error


def tidy_rows(stream: Iterable[Row]) -> list[Row]:
    """Return all the rows, without any blank columns to their left."""
    if not (rows := list(stream)):
        raise InputError("it is empty.")
    check_limit("characters in a cell", max(len(cell) for row in rows for cell in row.cells))
    margin = min(next(i for i, cell in enumerate(row.cells) if cell) for row in rows)
    return [Row(row.line, row.cells[margin:]) for row in rows] if margin else rows
