"""Readers of trees with a column for each rank."""

import re
import warnings
from collections.abc import Sequence
from itertools import pairwise, permutations

from .._core.messages import quote_some
from .._core.trees import SEPARATOR
from .columns import (
    Table,
    check_widths,
    nests,
    path_separator,
    recurrence,
    runs_backwards,
)
from .headings import heading_word, is_linnaean, rank_of
from .tables import Row
from .tree_edges import (
    accepted_rows,
    is_checklist,
    is_edge_list,
    linking_columns,
    parent_columns,
)
from .tree_sources import Reading, Source, reading_of_paths


def _candidates(table: Table) -> list[int]:
    known, unknown = table.having("rank", "leaf", "latin", "parent", "child"), table.having("")
    for k in table.having("id"):
        twin = any(nests(table, j, k) and nests(table, k, j) for j in known + unknown)
        unique = table.count(k) == len(table.rows)
        if not twin and not (unique and len(known + unknown) > 1):
            (known if rank_of(table.heading(k)) else unknown).append(k)
    columns = [k for k in sorted(known + unknown) if table.values(k)]
    if len(known) > 1:  # such as a language or a licence
        columns = [k for k in columns if k in known or table.count(k) > 1]
    if not (leaves := table.having("leaf", "latin")):
        return columns
    taxa = [k for k in known if is_linnaean(table.heading(k))]

    def describes(k: int) -> bool:
        after = k > max(known) and max(known) in leaves
        across = any(not nests(table, j, k) and not nests(table, k, j) for j in taxa)
        return after or (across and len(taxa) > 1) or table.mostly(k, r"[\d.,]+|\[.*\]")

    sure = known if len(taxa) < 2 else [*taxa, *leaves]
    kept = [k for k in columns if k in sure or not describes(k)]
    return kept if table.count(*kept) == table.count(*columns) else columns


def _finest(table: Table, columns: list[int]) -> list[int]:
    """Return a column that was set aside, if only it tells some classes apart."""
    unnamed = not table.having("leaf", "latin")
    for k in table.having("synonym", "children", "path", "id"):
        placed = unnamed if table.roles[k] == "synonym" else k > max(columns)
        words = not table.is_numeric(k) and not path_separator(table.values(k))
        if placed and words and table.count(*columns, k) > table.count(*columns):
            return [k]
    return []


def in_order(table: Table, columns: list[int]) -> list[int] | None:
    """Return the columns from general to specific, or None if their order is in doubt."""
    keys = {k: key for k in columns if (key := rank_of(table.heading(k)))}
    if len(keys) < len(columns):
        return None if runs_backwards(table, columns) else columns
    usual = sorted(columns, key=keys.__getitem__)
    taxa = sum(is_linnaean(table.heading(k)) for k in columns) > 1
    orders = [usual, columns] if taxa else [columns, usual]
    by_number = len({key[:2] for key in keys.values()}) == 1  # level1 may be either end
    orders += [usual[::-1]] * by_number
    return next((order for order in orders if not runs_backwards(table, order)), usual)


def _doubtful(table: Table, columns: list[int]) -> list[int] | None:
    """Return the columns that are ranks only perhaps, or None if these are no ranks."""
    unknown = [k for k in columns if table.roles[k] in ("", "id") and not rank_of(table.heading(k))]
    if not unknown:
        return []
    numeric = [k for k in columns if table.is_numeric(k)]
    several = sum(len(list(filter(None, row.cells))) > 1 for row in table.rows)
    repeats = table.count(columns[0]) < table.count(*columns) or len(table.rows) == 1
    if not repeats or 2 * several <= len(table.rows):
        return None
    if set(numeric) & set(unknown) and numeric != columns:
        return None
    if any(recurrence(table, a, b) >= 0.5 for a, b in permutations(columns[:12], 2)):
        return None
    crossing = [
        b if b in unknown else a
        for a, b in pairwise(columns)
        if {a, b} & set(unknown) and len(table.pairs(a, b)) > 1.3 * len(table.values(b))
    ]
    idle = columns[-1] in unknown and table.count(*columns[:-1]) == table.count(*columns)
    taxa = sum(is_linnaean(table.heading(k)) for k in columns) > 1
    if crossing and (taxa or (idle and columns[-1] in crossing)):
        return None
    return sorted({*crossing, *columns[-1:] * idle}) if table.headings else []


def row_synonyms(
    table: Table, rows: Sequence[Row], paths: Sequence[Sequence[str]], used: Sequence[int]
) -> list[tuple[str, Sequence[str]]]:
    """Return the identifiers and other names that belong to just one path each."""
    found: list[tuple[str, Sequence[str]]] = []
    for k in set(table.having("id", "synonym", "leaf", "latin")) - set(used):
        pairs = {(row.cell(k), tuple(path)) for row, path in zip(rows, paths, strict=True)}
        pairs = {(name, path) for name, path in pairs if name}
        if table.roles[k] != "id" or len({name for name, _ in pairs}) == len(pairs):
            found += pairs
    return found


def is_shifted(table: Table) -> bool:
    """Whether each row holds one name, moved right by its depth."""
    single = all(sum(map(bool, row.cells)) == 1 for row in table.rows)
    return single and any(not row.cell(0) for row in table.rows)


def level_columns(table: Table) -> tuple[int, int] | None:
    """Return the columns of depths and of names, if the rows run down a tree as an outline does."""
    levels = [k for k, h in enumerate(table.headings) if h.lower() in ("level", "depth", "indent")]
    names = table.having("leaf", "latin", "rank")
    if not levels or len(names) != 1 or table.having("parent", "path", "children"):
        return None
    if not all(re.fullmatch(r"\d{1,5}", row.cell(levels[0])) for row in table.rows):
        return None
    depths = [int(row.cell(levels[0])) for row in table.rows]
    steps = [b - a for a, b in pairwise(depths)]
    sorted_by_level = (
        len(set(depths)) > 1 and depths == sorted(depths) and depths.count(depths[-1] - 1) > 1
    )
    runs_down = depths[0] == min(depths) and max(steps, default=0) == 1 and not sorted_by_level
    return (levels[0], names[0]) if runs_down else None


def _rank_columns(source: Source) -> list[int] | None:
    table, told = source.table, source.format or source.columns
    every = [k for k in range(table.width) if source.columns or table.roles[k] != "remark"]
    if source.format:
        return every
    if table.width < 2 or is_shifted(table) or is_edge_list(table, 0) or is_edge_list(table, 1):
        return None
    if not source.tabular and any(re.match(r"\s|[-*+]+ ", line) for _, line in source.lines):
        return None  # an outline, with commas in its names
    linked = parent_columns(table) or any(linking_columns(table, r) for r in ["path", "children"])
    if not told and (linked or is_checklist(table) or level_columns(table)):
        return None
    columns = every if told else _candidates(table)
    for values in map(table.values, columns):
        if any(SEPARATOR in name for name in values) or (not told and path_separator(values)):
            return None
    if told:
        return columns
    ordered = in_order(table, columns)
    if not ordered or len(ordered := ordered + _finest(table, ordered)) < 2:
        return None
    if doubts := _doubtful(table, ordered):
        message = f"took {quote_some(map(table.heading, doubts))} for a rank. If it is none, choose"
        warnings.warn(f"{message} the ranks with columns= (--columns).", stacklevel=1)
    return None if doubts is None else ordered


def rank_table(source: Source) -> Reading | None:
    if not (columns := _rank_columns(source)):
        return None
    check_widths(table := source.table)
    paths = [[cell for k in columns if (cell := row.cell(k))] for row in table.rows]
    rows = zip(table.rows, paths, strict=True)
    if blank := [row.line for row, path in rows if path and not row.cell(columns[0])]:
        message = f"the first rank is blank on line {blank[0]}."
        warnings.warn(f"{message} It is skipped, not filled from above.", stacklevel=1)
    if len({tuple(path[: path.index("NA")]) for path in paths if "NA" in path}) > 1:
        warnings.warn("took 'NA' for a name. If it means 'missing', leave it blank.", stacklevel=1)
    what = f"a table of the ranks {quote_some(map(table.name, columns), 12)}"
    return reading_of_paths(what, paths, table, row_synonyms(table, table.rows, paths, columns))


def _taxon(row: Row, ranks: list[int], name: str) -> tuple[list[str], str]:
    """Return the path of a row's taxon, and its name without the author."""
    path = [cell for k in ranks if (cell := row.cell(k))]
    words = re.match(r"\S*(\s(?!(de|van|von) [A-Z(])[a-z\u00d7][a-z.-]*(?!\S))*", name)
    bare = words[0] if words else name
    if bare in path and (bare == name or " " in bare or re.search(r"[\d.,(]", name)):
        return path[: path.index(bare) + 1], name
    epithet = path and path[-1].islower() and bare.endswith(f" {path[-1]}")
    return [*(path[:-1] if epithet else path), *filter(None, [name])], bare * (bare not in path)


def checklist(source: Source) -> Reading | None:
    if source.format or source.columns or not is_checklist(table := source.table):
        return None
    check_widths(table)
    words = [heading_word(heading) for heading in table.headings]
    ranks = [
        k for k, heading in enumerate(table.headings) if is_linnaean(heading) and table.values(k)
    ]
    ranks = sorted(ranks, key=lambda k: rank_of(table.heading(k)) or ())
    wider = [k for k in table.having("rank") if ranks and k not in ranks and table.count(k) > 1]
    ranks = [k for k in wider if runs_backwards(table, [ranks[0], k])][:1] + ranks
    bred = [k for k in ranks if words[k] in ("variety", "cultivar", "breed")]
    parts = ["genus", "specificepithet", "infraspecificepithet"]
    naming = table.having("latin")[:1] or [words.index(part) for part in parts if part in words]

    def taxon(row: Row) -> tuple[list[str], str]:
        above = [k for k in ranks if k not in bred]
        path, name = _taxon(row, above, " ".join(filter(None, map(row.cell, naming))))
        below = [row.cell(k) for k in bred if row.cell(k) not in " ".join(path[-1:])]
        return path + below, "" if below else name

    rows, others = accepted_rows(table)
    taxa = [taxon(row) for row in rows]
    paths = [path for path, _ in taxa]
    synonyms = [(name, path) for path, name in taxa] + row_synonyms(table, rows, paths, ranks)
    for old, new in others:
        synonyms += [(name, taxon(new)[0]) for name in [taxon(old)[1], old.cell(naming[0])]]
    what = f"a Darwin Core checklist with the ranks {quote_some(map(table.name, ranks), 12)}"
    return reading_of_paths(what, paths, table, synonyms)
