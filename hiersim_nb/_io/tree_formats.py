"""Opening of a taxonomy file, the refusal of one in no known layout, and readable names."""

import re
import shlex
import unicodedata
import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import permutations
from pathlib import Path
from typing import NamedTuple, NoReturn

from .._core.messages import log, not_used, quote_some
from .._core.options import check_choice, check_limit
from .._core.registry import TREE_FORMATS
from .._core.trees import TreeLists, node_depths, tree_from_paths
from .._core.types import FilePath
from ..errors import InputError
from . import tables, tree_tables
from .cells import warn_of_spellings
from .columns import Table, check_widths, headed_table, heading_role
from .files import class_folders
from .sources import split_levels
from .tables import Row, numbered_lines
from .tree_json import JSON_START, read_json
from .tree_notations import FoundTree, indentation, outline, path_lines, read_newick


def _is_header(cells: Sequence[str]) -> bool:
    """Whether there are several cells, and most are known headings."""
    known = sum(bool(heading_role(cell)) for cell in cells)
    return 2 * known >= len(cells) > 1 and ">" not in "".join(cells)


def _find_header(rows: list[Row], header: bool | None, named: Sequence[str] = ()) -> Table:
    """Return the table below its header, if it has one. Any titles above that are passed over."""
    if header is False or not rows:
        return Table([], rows)
    wanted, widest = {name.strip().casefold() for name in named}, 1
    for k, row in enumerate(rows[:20]):
        by_name = wanted and wanted <= {cell.casefold() for cell in row.cells}
        if by_name or (len(row.cells) > widest and all(map(heading_role, filter(None, row.cells)))):
            return headed_table(row, rows[k + 1 :])
        widest = max(widest, len(row.cells))
    start = next((k for k, row in enumerate(rows) if len(row.cells) > 1), 0)
    (line, first), later = rows[start], rows[start + 1 :]
    names = {cell for row in later if row.cells != first for cell in row.cells}
    fresh = names.isdisjoint(filter(None, first)) and ">" not in "".join(first)
    wordy = not any(re.fullmatch(r"\d+|.*[|/\\].*", cell) for cell in first)
    full = 1 < len(first) == max(len(row.cells) for row in rows)
    if not (header or named or (fresh and any(map(heading_role, first)))):
        if start or not (names and fresh and wordy and full):
            return Table([], rows)
        # The safer guess, since a class that is lost so is missed as soon as a label names it.
        doubt = f"line {line}: took {quote_some(first)} for headings. If it is a class, add a"
        warnings.warn(f"{doubt} header such as level1,level2 (or header=False).", stacklevel=1)
    return headed_table(rows[start], later)


class _Source(NamedTuple):
    """A file as rows of cells and, if it is text, as numbered lines too."""

    rows: list[Row]
    header: bool | None
    lines: Sequence[tuple[int, str]] = ()
    tabular: bool = True

    def read(self, format: str | None, columns: Sequence[str | int]) -> FoundTree | None:
        """Return the tree, or None if the file shows no layout, or several."""
        if not (self.tabular or columns or format == "ranks") and (found := self._as_lines(format)):
            return None if found[1:] else found[0]
        table = _find_header(self.rows, self.header, [c for c in columns if isinstance(c, str)])
        check_widths(table.headings, table.rows)
        if chosen := table.find(columns):
            rows = [Row(r.line, [*map(r.cell, chosen)]) for r in table.rows if r.filled(chosen)]
            table = Table([table.headings[k] for k in chosen if table.headings], rows)
        if format == "outline" and not chosen:
            return tree_tables.outline_table(table) or self._as_lines(format)[0]
        return tree_tables.read_table(table, format, bool(chosen)) if table.rows else None

    def _as_lines(self, format: str | None) -> list[FoundTree | None]:
        """Return each reading of the lines: as an outline, as paths, and as pairs of names."""
        lines = [(number, *indentation(line)) for number, line in self.lines]
        if format == "outline":
            return [outline(lines) if lines else None]
        paths = path_lines(self.lines, bool(format)) if format in (None, "paths") else None
        found: list[FoundTree | None] = [paths] if paths else []
        if any(indents := [indent for _, indent, _ in lines]) and not format:
            nested = indents[0] == min(indents) and indents.count(indents[0]) <= 0.8 * len(lines)
            return [*found, outline(lines)] if nested else found or [None]
        divider = r"\s*(?:->|[>|→])\s*" if re.search("[>|→]", lines[-1][2]) else r"\s+"
        rows = [Row(number, re.split(divider, line)) for number, _, line in lines]
        delimited = any(row.cells[1:] for row in self.rows)
        if format != "paths" and not delimited and all(len(row.cells) == 2 for row in rows):
            pairs = _find_header(rows, False if paths else self.header)
            # A list of species has two words on each line too, but none recurs.
            if format or tree_tables.parent_columns(pairs, least=0.5):
                found.append(tree_tables.read_table(pairs, format, chosen=False))
        return found


def _open(text: str, suffix: str, format: str | None, header: bool | None) -> _Source | FoundTree:
    """Tell the syntax from the first characters. Nested JSON and Newick are then read at once."""
    if not (text := tables.without_comments(unicodedata.normalize("NFC", text))).strip():
        raise InputError("it is empty.")
    is_json = suffix == ".json" or re.match(JSON_START, text)
    if format == "json" or (is_json and format not in ("outline", "newick")):
        if isinstance(found := read_json(text), FoundTree):
            return found
        return _Source(found[0], found[1] if header is None else header)
    check_limit("nodes in a tree", text.count("\n") - 100)
    named = suffix in (".nwk", ".newick", ".tre") or re.match(r"(?i)\s*#nexus", text)
    closes = "\n" not in text.strip() or re.search(r"\)[^\n,;()]*+;\s*\Z", text)
    is_newick = named or (closes and re.match(r"\s*+(\[[^\]]*\]\s*)*+\(", text))
    if format == "newick" or (is_newick and not format):
        return read_newick(text)
    # Names may hold commas, so a table needs a header, or tight delimiters on most lines.
    lines = numbered_lines(text)
    some = [line.strip().rstrip(",;") for _, line in lines[:: 1 + len(lines) // 2000]]
    first = next((line for line in some if re.search(r"[,;\t]", line)), "")
    barred = _is_header(some[0].strip(" |").split("|"))  # elsewhere, bars divide paths
    delimited = sum(bool(re.search(r'\t|[,;]\S|^"|^\d+[,;]', line)) for line in some)
    tabular = barred or _is_header(re.split(r"[,;\t]", first)) or delimited > len(some) / 2
    tabular = tabular or any(line[:1] == line[-1:] == '"' for line in some)
    if not tabular and re.search(r'(?m)(^|[,;\t]) *"', text):  # a name starts with a quotation
        return _Source([], header, lines, tabular)
    rows = tables.text_rows(text, "|" if barred else "\t;,")
    return _Source(tables.tidy_rows(rows), header, lines, tabular)


def _summary(reading: FoundTree) -> str:
    (names, parents), inner = reading.tree, set(reading.tree[1])
    leaves = [reading.names.get(name) or name for k, name in enumerate(names) if k not in inner]
    examples = quote_some(leaves[:: 1 + len(leaves) // 3][:3])
    return f"{len(leaves):,} leaves, height {node_depths(parents).max()}; such as {examples}"


def _refuse(source: _Source) -> NoReturn:
    """Raise the error that lists the likely options that work, each with what it gives."""
    table, offers = _find_header(source.rows, source.header), dict[TreeLists, str]()
    tries = [("paths", [k]) for k in tree_tables.path_columns(table, told=True) if table.width > 1]
    pairs = permutations(sorted(range(min(table.width, 12)), key=table.count), 2)
    tries += [("parent-child", [a, b]) for a, b in pairs if table.recurrence(a, b) >= 0.3]
    texts = [k for k in range(table.width) if table.roles[k] not in ("id", "remark")]
    texts = [k for k in texts if not table.is_numeric(k)] or list(range(table.width))
    texts.sort(key=table.count)
    nested = table.ranks_over((table.having("leaf", "latin") or texts or [0])[-1], texts)
    tries += [("ranks", ranks) for ranks in [nested, texts] if ranks[1:]]
    if not source.tabular:
        tries += [(format, []) for format in ["parent-child", "child-parent", "paths", "outline"]]
    for format, positions in tries[:8]:
        columns = [k if table.name(k).isdecimal() else table.name(k) for k in positions]
        option, python = f"--format {format}", f"format={format!r}"
        if columns:
            option += f" --columns {shlex.quote(','.join(map(table.name, positions)))}"
            python += f", columns={columns}"
        with suppress(InputError):  # then it is no option
            if reading := source.read(format, columns):
                offer = f"\n  {option}\n    ({python}) gives {_summary(reading)}"
                offers.setdefault(reading.tree, offer)
    advice = "Add one of these, if it is right:" if offers else "See the guide to input formats."
    cause = "found no tree in a known layout, or it can be read in several ways."
    raise InputError(f"{cause} {table} {advice}{''.join(offers.values())}")


def read_tree(
    path: FilePath,
    format: str | None,
    header: bool | None,
    columns: Sequence[str | int] | None,
    encoding: str | None,
) -> FoundTree:
    """Return the tree in a folder or a file. `Taxonomy.read` describes the options."""
    if format is not None:
        check_choice("format", format, TREE_FORMATS)
    if isinstance(columns, str):
        raise InputError(f"columns must be a list of headings, not the string {columns!r}.")
    if Path(path).is_dir():
        if not (folders := class_folders(path)):
            raise InputError(f"{path} has no folders in it. Each class needs a folder of its own.")
        split = split_levels(folders)
        paths = ([x for k, x in enumerate(names) if k not in split] for names in folders)
        return FoundTree("folders", tree_from_paths(paths))
    with tables.naming_file(path):
        found: _Source | FoundTree
        if tables.is_workbook(path):
            found = _Source(tables.workbook_rows(path), header)
        else:
            text = tables.read_text(path, encoding)
            found = _open(text, Path(path).suffix.lower(), format, header)
        if isinstance(found, _Source):
            layout = None if format == "json" else format
            found = found.read(layout, columns or []) or _refuse(found)
        elif columns:
            raise InputError("it is no table, and so has no columns.")
        names, parents = found.tree
        scopes = [0] * len(names) if found.from_edges else parents
        warn_of_spellings("read as different nodes", zip(names, scopes, strict=True))
        check_limit("nodes in a tree", len(names))
        check_limit("levels in a tree", int(node_depths(parents).max()))
    log.info(f"{path} is {found.what}: {_summary(found)}{not_used(found.unused)}")
    return found


def read_names(
    path: FilePath, identifiers: Collection[str], encoding: str | None
) -> dict[str, str]:
    """Return the names that a file of identifiers and names gives to these `identifiers`.

    Names are full of commas and spaces, so of the ways to split the file, the one that finds the
    most identifiers is taken.
    """
    with tables.naming_file(path):
        if tables.is_workbook(path):
            ways = [tables.workbook_rows(path)]
        elif re.match(r'\s*\{\s*"[^"]*"\s*:\s*"', text := tables.read_text(path, encoding)):
            ways = [[] if isinstance(found := read_json(text), FoundTree) else found[0]]
        else:
            ways = [tables.split_rows(text, delimiter) for delimiter in "\t;,"]
            ways.append([Row(n, line.strip().split(None, 1)) for n, line in numbered_lines(text)])
    ways += [[Row(r.line, [r.cell(1), r.cell(0)]) for r in rows] for rows in ways[:3]]
    useful = [[r for r in rows if r.cell(0) in identifiers and r.cell(1)] for rows in ways]
    if not (rows := max(useful, key=len)):
        raise InputError(
            f"{path} names no node of the tree. Each line should hold an identifier such as "
            f"{max(identifiers)!r}, and then its name."
        )
    numbers = {row.cell(0) for row in ways[useful.index(rows)] if row.cell(0).isdecimal()}
    if "0" in identifiers and "0" not in numbers and len(spare := numbers - {*identifiers}) == 1:
        raise InputError(
            f"{path}: class 0 has no name, and name {min(spare)} has no class. If the names count "
            "from 1 and the classes from 0, number both alike."
        )
    log.info(f"{path} names {len(rows):,} of {len(identifiers):,} nodes, on {len(ways[0]):,} lines")
    names: dict[str, str] = {}
    for row in rows:
        if names.setdefault(row.cell(0), row.cell(1)) != row.cell(1):
            raise InputError(f"{path}, line {row.line} gives {row.cell(0)!r} a second name.")
    return names
