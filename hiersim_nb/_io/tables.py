"""Reader of delimited text, as rows of strings."""

import ast
import csv
import io
import json
import re
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import chardet

from .._core.arrays import FilePath
from .._core.limits import LIMITS, check_limit
from .._core.messages import log
from ..errors import InputError
from .output import unguarded
from .workbooks import is_workbook, workbook_rows


def about_file(path: FilePath, message: object) -> str:
    if (text := str(message)).startswith((f"{path} is ", f"{path}, ", f"{path}: ")):
        return text
    return f"{path}, {text}" if text.startswith("line ") else f"{path}: {text}"


@contextmanager
def naming_file(path: FilePath) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(about_file(path, error)) from None


_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030"]
_ENCODINGS += ["cp932", "cp1250", "cp1251", "cp1252", "cp1253", "cp1255", "cp1256"]


def read_text(path: FilePath, encoding: str | None = None) -> str:
    check_limit("bytes in a table", Path(path).stat().st_size)
    data = Path(path).read_bytes()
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
        word = "".join(re.findall(r"\b\w{0,20}[^\0-\x7f]\w{0,20}", text)[:1])
        guess = f"{path}: read as {name}, as in {word!r}. If that is wrong, name its encoding="
        report: Any = log.info if name == "Windows-1252" else warnings.warn
        report(f"{guess} (--encoding), such as cp1252, or save it as UTF-8.")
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


def _records(text: str, delimiter: str, strict: bool) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), LIMITS["bytes in a table"]))
    lines = (found[0] for found in re.finditer(r".*\n|.+", text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for record in reader:
            cells = [unguarded(cell.strip()).strip() for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise InputError(f"line {line}: a quotation mark is out of place ({error}).") from None


def split_rows(text: str, delimiter: str) -> list[Row]:
    """Return the rows that are not blank."""
    return list(_records(text, delimiter, strict=False))


def _table_records(text: str, delimiters: str = "\t;,") -> Iterator[Row]:
    text = re.sub(r"\Asep=.\s*?\n", "\n", text)  # a hint for Excel, not a row
    top = text[:50_000]

    def fit(delimiter: str) -> tuple[int, bool, int]:
        widths = Counter(len(r.cells) for r in split_rows(top, delimiter) if len(r.cells) > 1)
        tight = 2 * top.count(f"{delimiter} ") < top.count(delimiter)
        return widths.total(), tight, max(widths.values(), default=0)

    delimiter = max(delimiters, key=fit)
    ends = re.escape(delimiter) + r"\n"
    quoted, start, end = r'"(?:[^"]++|"")*+"', rf"(?<![^{ends}])", rf"(?![^{ends}])"
    from_r = re.match(rf"({quoted}[{ends}]){{2,}}(?<=\n)", text)
    missing = "|NA" if from_r else ""
    text = re.sub(rf"{start}(?: *+({quoted}) *+{missing}){end}", r"\1", text)  # and any padding
    return _records(text, delimiter, strict=True)


def text_rows(text: str, delimiters: str = "\t;,") -> list[Row]:
    """Return the rows of a table with one of these delimiters."""
    return tidy_rows(list(_table_records(text, delimiters)))


def tidy_rows(rows: list[Row]) -> list[Row]:
    """Drop the blank columns to the left of a table."""
    if not rows:
        raise InputError("it is empty.")
    check_limit("characters in a cell", max(len(cell) for row in rows for cell in row.cells))
    margin = min(next(i for i, cell in enumerate(row.cells) if cell) for row in rows)
    return [Row(row.line, row.cells[margin:]) for row in rows] if margin else rows


def stream_rows(path: FilePath, encoding: str | None) -> Iterator[Row]:
    """Yield the rows of a workbook, or of delimited text."""
    if is_workbook(path):
        return (Row(n, list(map(unguarded, cells))) for n, cells in workbook_rows(path))
    return _table_records(read_text(path, encoding))


def read_rows(path: FilePath, encoding: str | None = None) -> list[Row]:
    with naming_file(path):
        return tidy_rows(list(stream_rows(path, encoding)))


_STRING = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""


def _unquoted(string: str) -> str:
    with suppress(ValueError):
        return str(json.loads(string))
    with suppress(ValueError, SyntaxError):
        return str(ast.literal_eval(string))
    return string[1:-1]


def list_items(cell: str) -> list[str] | None:
    """Return the items of the list that a cell spells, or None if it is no list."""
    cell = re.sub(r"""(?s)\A\{\s*["']\w+["']\s*:\s*(\[.*\])\s*\}\Z""", r"\1", cell)
    if not (found := re.fullmatch(r"(?s)\[(.*)\]|\{(.*)\}|(?:c|set)?\((.*)\)", cell)):
        return None
    inside = "".join(found.groups("")).strip()
    if re.match(r"""u?["']|np\.|[\[{(]""", inside):
        if not re.fullmatch(r"(?:[\s,u)]|np\.str_\()*", re.sub(_STRING, "", inside)):
            raise InputError(f"{cell[:80]!r} is no plain list of names.")
        return [_unquoted(string).strip() for string in re.findall(_STRING, inside)]
    if re.search(r"[\[\]{}]", inside) or (cell[-1] == ")" and re.search(r"[^\d\s,]", inside)):
        return None  # a name with brackets in it
    return [cell for row in split_rows(inside, ",") for cell in row.cells if cell]


def near_duplicates(names: Iterable[tuple[str, Hashable]]) -> list[str]:
    """Return each group of near-equal names, given (name, scope) pairs."""
    spellings = defaultdict(list)
    for name, scope in names:
        spellings[unicodedata.normalize("NFKC", name).casefold().rstrip("."), scope].append(name)
    return [" / ".join(group) for group in spellings.values() if len(group) > 1]
