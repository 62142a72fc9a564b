"""Readers of trees as paths, outlines and keyword lists."""

import re
import warnings
from collections.abc import Sequence

from .._core.limits import check_limit
from ..errors import InputError
from .columns import Table, check_widths, path_separator, split_path
from .headings import heading_role
from .tables import Row, list_items
from .tree_edges import is_checklist, linking_columns
from .tree_sources import Reading, Source, reading_of_paths
from .tree_tables import is_shifted, level_columns, row_synonyms


def _without_title(paths: list[list[str]], line: int) -> list[list[str]]:
    first, later = paths[0], paths[1:]
    if len(first) == 1 and all(path[:1] != first for path in later) and any(p[1:] for p in later):
        if heading_role(first[0]):
            return later
        message = f"line {line}: took {first[0]!r} for a class."
        warnings.warn(f"{message} If it is a title, put '# ' before it.", stacklevel=1)
    return paths


def _split_identifiers(lines: list[str]) -> list[tuple[str, str]]:
    for pattern in [r"(\S+)\s+[-:=]\s+(.+)", r"(\S*\d\S*?)[.:)]?\s+(?![>|/])(.+)"]:
        found = [re.fullmatch(pattern, line) for line in lines]
        codes = [match[1] for match in found if match]
        unique = len(set(codes)) == len(codes) and re.search(r"\d", "".join(codes))
        if codes and unique and all(found[1:]):
            pairs = zip(found, lines, strict=True)
            return [(match[1], match[2]) if match else ("", line) for match, line in pairs]
    return [("", line) for line in lines]


def path_lines(source: Source) -> Reading | None:
    if source.tabular or not source.lines:
        return None
    pairs = _split_identifiers([line.strip().rstrip(",;") for _, line in source.lines])
    texts = [text for _, text in pairs]
    spaceless = not any(re.search(r"[:.,] ", text) for text in texts)
    if not (mark := path_separator(texts, spaceless or bool(source.format))) and not source.format:
        return None
    paths = [split_path(text, mark or ">") for text in texts]
    synonyms = [(code, path) for (code, _), path in zip(pairs, paths, strict=True)]
    paths = _without_title(paths, source.lines[0][0])
    return reading_of_paths(f"paths with {mark or '>'!r}", paths, None, synonyms)


def path_columns(table: Table, told: bool) -> dict[int, str]:
    """Return the columns that hold paths, with their separators."""
    found = {}
    for k in table.having("path", "rank", "leaf", "parent", "", *["id"] * told):
        values, expected = table.values(k), told or table.roles[k] == "path"
        if expected and values and all(value[0] == "[" for value in values):
            found[k] = "["
        elif not table.is_numeric(k) and (mark := path_separator(values, expected)):
            found[k] = mark
    return found


def _steps(cell: str, mark: str) -> list[str]:
    return list_items(cell) or [] if mark == "[" else split_path(cell, mark)


def path_table(source: Source) -> Reading | None:
    table, told = source.table, source.format or source.columns
    marks = path_columns(table, bool(source.columns) and table.width == 1) if source.tabular else {}
    if source.columns and (source.format or ">" in marks.values() or (marks and table.width == 1)):
        rows = ([_steps(c, marks.get(k, ">")) for k, c in enumerate(r.cells)] for r in table.rows)
        paths = [[step for steps in row for step in steps] for row in rows]
        return reading_of_paths("paths in the chosen columns", paths, table)
    marks = marks or ({0: ">"} if source.format and source.tabular and table.width == 1 else {})
    if source.columns or len(marks) != 1 or (not told and linking_columns(table, "path")):
        return None
    [(column, mark)] = marks.items()
    leaves = [k for k in table.having("leaf", "latin") if k != column]
    leaves = leaves or [k for k in table.having("rank") if table.heading(k).lower() == "class"]
    others = set(table.having("rank", "" if table.roles[column] != "path" else "rank")) - {column}
    if len(leaves) > 1 or (not source.format and (others - {*leaves} or is_checklist(table))):
        return None
    check_widths(table)
    paths = [_steps(row.cell(column), mark) for row in table.rows]
    for row, path in zip(table.rows, paths, strict=True):
        path += [name for k in leaves if (name := row.cell(k)) and [name] != path[-1:]]
    synonyms = row_synonyms(table, table.rows, paths, [column, *leaves])
    paths = paths if table.headings else _without_title(paths, table.rows[0].line)
    return reading_of_paths(f"paths in the column {table.name(column)!r}", paths, table, synonyms)


def _split_indent(line: str) -> tuple[int, str]:
    name = re.sub(r"^(?:\s|[-*+•─│├└|`]++(?=\s)|-{2,})*+", "", line)
    return len(line[: len(line) - len(name)].expandtabs(4)), name.strip()


def _outline(lines: Sequence[tuple[int, int, str]], table: Table | None) -> Reading:
    """Return the tree, given each line's number, indentation and name."""
    indents, path, paths, synonyms = [-1], list[str](), [], []
    for number, indent, name in filter(lambda line: line[2], lines):
        if name[0] + name[-1] == "{}" and path:
            above = sum(earlier < indent for earlier in indents[1:])
            synonyms.append((name[1:-1].strip(), path[: above or None]))
            continue
        closed = indent
        while indents[-1] >= indent:
            closed = indents.pop()
        if closed != indent:
            raise InputError(f"line {number}: {name!r} does not line up with any line above it.")
        path = [*path[: len(indents) - 1], re.sub(r"^\[([^\]]+)\]$", r"\1", name)]
        indents.append(indent)
        paths.append(path)
        check_limit("levels in a tree", len(path) - 1)
    paths = paths and _without_title(paths, lines[0][0])
    return reading_of_paths("a keyword list" if synonyms else "an outline", paths, table, synonyms)


def outline(source: Source) -> Reading | None:
    if source.columns or not source.lines or (source.tabular and is_shifted(source.table)):
        return None
    if source.tabular and (not source.format or level_columns(source.table)):
        return None
    lines = [(number, *_split_indent(line)) for number, line in source.lines]
    indents = [indent for _, indent, _ in lines]
    nested = indents[0] == min(indents) and 5 * sum(k > indents[0] for k in indents) >= len(lines)
    return _outline(lines, None) if nested or source.format else None


def shifted_outline(source: Source) -> Reading | None:
    if source.columns or not source.tabular or not is_shifted(table := source.table):
        return None
    rows: list[Row] = table.rows
    return _outline([(row.line, len(row.cells), row.cells[-1]) for row in rows], table)


def numbered_outline(source: Source) -> Reading | None:
    if source.columns or not (columns := level_columns(table := source.table)):
        return None
    level, name = columns
    return _outline([(row.line, int(row.cell(level)), row.cell(name)) for row in table.rows], table)
