"""What every reader of a tree is given, and what it returns."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from .._core.messages import quote_some
from .._core.trees import TreeLists, path_nodes, tree_from_paths
from .columns import Table, headed_table, select_columns, without_missing
from .headings import heading_role
from .tables import Row


def is_header(cells: Sequence[str]) -> bool:
    """Whether most of these cells are known headings."""
    known = sum(bool(heading_role(cell)) for cell in cells)
    return 2 * known >= len(cells) > 0 and not any(">" in cell for cell in cells)


def find_header(rows: list[Row], header: bool | None, named: Sequence[str] = ()) -> Table:
    if header is False:
        return Table([], rows)
    wanted, widest = {name.strip().casefold() for name in named}, 1
    for k, row in enumerate(rows[:20]):
        by_name = wanted and wanted <= {cell.casefold() for cell in row.cells}
        if by_name or (len(row.cells) > widest and all(map(heading_role, filter(None, row.cells)))):
            return headed_table(row, rows[k + 1 :])
        widest = max(widest, len(row.cells))
    start = next((k for k, row in enumerate(rows) if len(row.cells) > 1), 0)
    first, later = rows[start], rows[start + 1 :]
    names = {cell for row in later if row.cells != first.cells for cell in row.cells}
    fresh = names.isdisjoint(filter(None, first.cells)) and ">" not in "".join(first.cells)
    if header or named or (fresh and any(map(heading_role, first.cells))):
        return headed_table(first, later)
    wordy = not any(re.fullmatch(r"\d+|.*[|/\\].*", cell) for cell in first.cells)
    widths = [len(row.cells) for row in later]
    if start or not (names and fresh and wordy and len(first.cells) >= max(*widths, 2)):
        return Table([], rows)
    doubt = (
        f"line {first.line}: took {quote_some(first.cells)} for headings. If it is a class, "
        "add a header row such as level1,level2 (in Python: header=False)."
    )
    return replace(headed_table(first, later), doubt=doubt)


@dataclass(frozen=True)
class Source:
    """The content of a file in one syntax, and what the user said of it."""

    lines: list[tuple[int, str]] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    nested: Any = None
    newick: str = ""
    format: str | None = None
    header: bool | None = None
    columns: Sequence[str | int] = ()

    @cached_property
    def table(self) -> Table:
        named = [column for column in self.columns if isinstance(column, str)]
        table = find_header(self.rows, self.header, named) if self.rows else Table([], [])
        return without_missing(select_columns(table, self.columns) if self.columns else table)

    @cached_property
    def tabular(self) -> bool:
        if not self.lines or not self.rows or self.columns:
            return bool(self.rows)
        some = [line.strip().rstrip(",;") for _, line in self.lines[:: 1 + len(self.lines) // 2000]]
        delimited = sum(bool(re.search(r'\t|[,;]\S|^"|^\d+[,;]', line)) for line in some)
        quoted = any(line[:1] == line[-1:] == '"' for line in some)
        headed = len(self.table.headings) > 1 and is_header(self.table.headings)
        return delimited > len(some) / 2 or quoted or headed


class Reading(NamedTuple):
    what: str
    tree: TreeLists
    table: Table | None = None  # if it came from one
    names: Mapping[str, str] = {}  # readable ones, by identifier
    synonyms: Sequence[tuple[str, int]] = ()  # other labels, each with its node


def reading_of_paths(
    what: str,
    paths: Sequence[Sequence[str]],
    table: Table | None = None,
    synonyms: Sequence[tuple[str, Sequence[str]]] = (),
) -> Reading:
    """Each of the `synonyms` is another label with its path."""
    tree, tops = tree_from_paths(paths), {path[0] for path in paths if path}
    known = [(name, path) for name, path in synonyms if name and path and path[0] in tops]
    nodes = path_nodes(tree, [path for _, path in known])
    pairs = {(name, node) for (name, _), node in zip(known, nodes, strict=True)}
    return Reading(what, tree, table, {}, sorted(pairs))
