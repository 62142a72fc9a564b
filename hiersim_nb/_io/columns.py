"""A table with its headings, and the evidence that its columns give."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from .._core.messages import quote_some
from ..errors import InputError
from .headings import heading_role, is_linnaean
from .tables import Row


@dataclass(frozen=True)
class Table:
    headings: list[str]  # empty if it has no header
    rows: list[Row]
    doubt: str = ""  # about the header, if that was a guess

    @cached_property
    def width(self) -> int:
        return max(len(self.headings), *(len(row.cells) for row in self.rows), 0)

    @cached_property
    def roles(self) -> list[str]:
        return [self._role(k) for k in range(self.width)]

    def _role(self, k: int) -> str:
        role = heading_role(self.heading(k))
        if role in ("", "path") and self.mostly(k, r"(?i)https?://.*|.*\.(jpe?g|png|tiff?|webp)"):
            return "remark"
        if self.headings and not self.heading(k):
            return "remark"  # such as the row numbers of pandas and R
        codes = not role and k == 0 and self.mostly(k, r"(?=.*\d)[^\s>|]+")
        return "id" if codes and self.count(k) == len(self.rows) > 1 else role

    @cached_property
    def _columns(self) -> list[list[str]]:
        return [[row.cell(k) for row in self.rows] for k in range(self.width)]

    def heading(self, k: int) -> str:
        return self.headings[k] if k < len(self.headings) else ""

    def having(self, *roles: str) -> list[int]:
        return [k for k, role in enumerate(self.roles) if role in roles]

    def values(self, k: int) -> list[str]:
        """The distinct cells of a column that are not blank."""
        return [cell for cell in dict.fromkeys(self._columns[k]) if cell]

    def mostly(self, k: int, pattern: str) -> bool:
        cells = [cell[:500] for row in self.rows[:1000] if (cell := row.cell(k))]
        return sum(bool(re.fullmatch(pattern, cell)) for cell in cells) > 0.7 * len(cells)

    def is_numeric(self, k: int) -> bool:
        return self.mostly(k, r"[-+$€£]?\d[\d.,:/ -]*%?")

    def count(self, *columns: int) -> int:
        """How many distinct rows these columns have."""
        return len(set(zip(*(self._columns[k] for k in columns), strict=True)))

    def pairs(self, a: int, b: int) -> set[tuple[str, str]]:
        return set(filter(all, zip(self._columns[a], self._columns[b], strict=True)))

    def name(self, k: int) -> str:
        """What an option calls the column: its heading if that will do, or its number from 1."""
        heading = self.heading(k)
        plain = re.fullmatch(r"(?!\d+$)[^,\n]+", heading) and self.find([heading]) == [k]
        return heading if plain else str(k + 1)

    def find(self, columns: Sequence[str | int]) -> list[int]:
        """The positions of the columns with these headings, or positions."""
        places: dict[str | int, int] = {k: k for k in range(self.width)}
        places |= {h.casefold(): k for k, h in reversed(list(enumerate(self.headings)))}
        wanted = [c.strip().casefold() if isinstance(c, str) else c for c in columns]
        if missing := [c for c, key in zip(columns, wanted, strict=True) if key not in places]:
            raise InputError(f"no column {quote_some(missing)}. {self.description()}")
        return [places[key] for key in wanted]

    def description(self) -> str:
        if not self.rows:
            return "It is no table."
        named = f"The columns are {quote_some(self.headings, 30)}, and line"
        row = f"{self.rows[0].line} is {quote_some(self.rows[0].cells, 30)}."
        return f"{named if self.headings else 'Line'} {row}"


def check_widths(table: Table) -> None:
    if table.headings and table.width > len(table.headings):
        row = next(row for row in table.rows if len(row.cells) > len(table.headings))
        raise InputError(f"line {row.line} has more cells than the header. Is a comma not quoted?")


def select_columns(table: Table, columns: Sequence[str | int]) -> Table:
    check_widths(table)
    chosen = table.find(columns)
    rows = [Row(row.line, [row.cell(k) for k in chosen]) for row in table.rows]
    if not (rows := [row for row in rows if any(row.cells)]):
        raise InputError(f"there is nothing under {quote_some(columns)}.")
    return Table([table.headings[k] for k in chosen if table.headings], rows, table.doubt)


_TYPES = (
    r"(?i)str(ing)?|text|char(acter)?|chr|varchar.*|u?int(eger)?\d*|float\d*|double|dbl|numeric"
    r"|number|real|bool(ean)?|logical|date(time)?|object|factor|fct|categor(y|ical)|discrete"
    r"|continuous|nominal|path|units?|none|[cmk]?m|[mk]?g|%|°c|eur|usd|years?|days?"
    r"|<\w+>|[(\[][\w%°/ ]{1,12}[)\]]|#\w.*|:?-+:?"
)


def headed_table(header: Row, rows: list[Row]) -> Table:
    rows = [row for row in rows if row.cells != header.cells]
    first = [cell for row in rows[:1] for cell in row.cells if cell]
    rows = rows[1:] if rows[1:] and all(re.fullmatch(_TYPES, cell) for cell in first) else rows
    if not rows:
        raise InputError("there is nothing below the header: no rows.")
    return Table(header.cells, rows)


_MISSING = {"N/A", "n/a", "#N/A", "NULL", "NaN", "\\N"}
_PERHAPS_MISSING = _MISSING | {"NA", "-"}


def without_missing(table: Table) -> Table:
    taxa = [k for k, heading in enumerate(table.headings) if is_linnaean(heading)]

    def blanked(row: Row) -> Row:
        if _PERHAPS_MISSING.isdisjoint(row.cells):
            return row
        marked = {k for k, cell in enumerate(row.cells) if cell in _PERHAPS_MISSING}
        gone = {k for k in marked if (k in taxa and len(taxa) > 1) or {k - 1, k + 1} & marked}
        cells = enumerate(row.cells)
        return Row(row.line, ["" if k in gone or cell in _MISSING else cell for k, cell in cells])

    return replace(table, rows=list(map(blanked, table.rows)))


def nests(table: Table, fine: int, coarse: int) -> bool:
    pairs = table.pairs(fine, coarse)
    return len({name for name, _ in pairs}) == len(pairs)


def runs_backwards(table: Table, columns: Sequence[int]) -> bool:
    """Whether some column is clearly more general than the one before it."""
    return any(nests(table, a, b) and not nests(table, b, a) for a, b in pairwise(columns))


def recurrence(table: Table, a: int, b: int) -> float:
    """Return the share of the names in column `a` that other rows have in column `b`."""
    others = [row for row in table.rows if row.cell(a) != row.cell(b)]
    names = {row.cell(a) for row in others} - {""}
    return len(names & {row.cell(b) for row in others}) / max(len(names), 1)


_SEPARATORS = ["->", ">", "»", "\u203a", "→", "::", "|", ";", "\\", "/"]
_IN_PROSE = [":", " - ", ",", "."]


def split_path(text: str, separator: str) -> list[str]:
    steps = map(str.strip, text.split(separator))
    return [step for step in steps if step and not re.fullmatch(r"\w__", step)]  # QIIME's blank


def path_separator(cells: Iterable[str], expected: bool = False) -> str | None:
    distinct = set(cells)
    for mark in _SEPARATORS + _IN_PROSE * expected:
        paths = [p for cell in distinct if mark in cell and len(p := split_path(cell, mark)) > 1]
        tops = {path[0] for path in paths}
        alike = len(tops) < len(paths) or not tops.isdisjoint(distinct)
        most = 2 * len(paths) >= len(distinct)
        arrows = mark == ">" and paths
        if arrows and (tops <= distinct or (most and not re.match(r"\d", min(tops)))):
            return mark
        if most and alike:
            return mark
    return None
