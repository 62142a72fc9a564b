"""The list of a tree's layouts, the choice among them, and the reader of readable names."""

import json
import re
import shlex
import unicodedata
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from typing import Any

from .._core.arrays import FilePath
from .._core.limits import check_limit
from .._core.messages import log, quote_some
from .._core.options import check_choice
from .._core.registry import TREE_FORMATS
from .._core.trees import Nested, TreeLists, flatten_tree, node_depths, tree_from_paths
from ..errors import InputError
from . import tree_edges, tree_json, tree_newick, tree_notations, tree_tables
from .columns import Table, nests, recurrence
from .files import class_folders
from .tables import (
    Row,
    about_file,
    naming_file,
    near_duplicates,
    numbered_lines,
    read_rows,
    read_text,
    split_rows,
    text_rows,
    without_comments,
)
from .tree_sources import Reading, Source, is_header
from .workbooks import is_workbook

_LAYOUTS: dict[Callable[[Source], Reading | None], str] = {
    tree_notations.path_lines: "paths",
    tree_notations.path_table: "paths",
    tree_notations.outline: "outline",
    tree_notations.shifted_outline: "outline",
    tree_notations.numbered_outline: "outline",
    tree_edges.parent_first: "parent-child",
    tree_edges.child_first: "child-parent",
    tree_edges.parent_identifiers: "parent-child",
    tree_edges.ancestor_identifiers: "parent-child",
    tree_edges.child_identifiers: "parent-child",
    tree_tables.rank_table: "ranks",
    tree_tables.checklist: "ranks",
    tree_newick.newick: "newick",
    tree_newick.nexus: "newick",
    tree_json.nested_json: "json",
}


def _open(path: FilePath, format: str | None, encoding: str | None) -> dict[str, Any]:
    """Return the content of the file, as the fields of a `Source`."""
    if is_workbook(path):
        rows = read_rows(path)
        return {"rows": [Row(n, [unicodedata.normalize("NFC", c) for c in r]) for n, r in rows]}
    text = unicodedata.normalize("NFC", read_text(path, encoding))
    suffix = Path(path).suffix.lower()
    check_limit("nodes in a tree", (text[:1] not in "[{") * text.count("\n") - 100)
    if not (text := without_comments(text)).strip():
        raise InputError(f"{path} is empty.")
    is_json = suffix == ".json" or re.match(r'\s*(\{\s*["}]|\[\s*["\[{])', text)
    if format == "json" or (is_json and format not in ("outline", "newick")):
        return tree_json.json_source(tree_json.parse_json(text))
    bracketed = re.match(r"\s*+(\[[^\]]*\]\s*)*+\(", text) and (
        "\n" not in text.strip() or re.search(r"\)[^\n,;()]*+;\s*\Z", text)
    )
    is_newick = (
        bracketed or re.match(r"(?i)\s*#nexus", text) or suffix in (".nwk", ".newick", ".tre")
    )
    if format == "newick" or (is_newick and not format):
        return {"newick": text}
    lines = numbered_lines(text)
    barred = "|" in lines[0][1] and is_header(lines[0][1].strip(" |").split("|"))
    try:
        return {"lines": lines, "rows": text_rows(text, "|" if barred else "\t;,")}
    except InputError:
        if re.search(r'(?m)(^|[,;\t])"[^"\n]*([,;\t]|$)', text) or '"' not in text:
            raise
        return {"lines": lines}  # a name that starts with a quotation, in paths or an outline


def _shown(reading: Reading) -> TreeLists:
    (names, parents), tops = reading.tree, Nested()
    below: list[Nested] = []
    for name, parent in zip(names, parents, strict=True):
        siblings = below[parent] if parent >= 0 else tops
        below.append(siblings.setdefault(reading.names.get(name) or name, {}))
    return flatten_tree(tops)


def _readings(source: Source) -> list[tuple[str, Reading, list[str]]]:
    """Return the distinct readings, each with its format and its warnings."""
    found: list[tuple[str, Reading, list[str]]] = []
    for layout, format in _LAYOUTS.items():
        with warnings.catch_warnings(record=True, action="always") as caught:
            reading = layout(source) if source.format in (None, format) else None
        if reading and all(_shown(reading) != _shown(other) for _, other, _ in found):
            doubts = [reading.table.doubt] if reading.table else []
            found.append((format, reading, doubts + [str(w.message) for w in caught]))
    return found


def _summary(reading: Reading) -> str:
    (names, parents), inner = reading.tree, set(reading.tree[1])
    leaves = [reading.names.get(name) or name for k, name in enumerate(names) if k not in inner]
    examples = quote_some(leaves[:: 1 + len(leaves) // 3][:3])
    return f"{len(leaves):,} leaves, height {node_depths(parents).max()}; such as {examples}"


def _guesses(table: Table) -> Iterator[tuple[str, list[int]]]:
    """Yield formats, with their columns, that may suit a table that no layout recognised."""
    for k in tree_notations.path_columns(table, told=True):
        yield "paths", [k]
    by_count = sorted(range(min(table.width, 12)), key=table.count)
    for a, b in permutations(by_count, 2):
        if recurrence(table, a, b) >= 0.3:
            yield "parent-child", [a, b]
    texts = [k for k in table.having("rank", "leaf", "latin", "") if not table.is_numeric(k)]
    texts = texts or list(range(table.width))
    ranks = [max(texts, key=lambda k: (table.roles[k] in ("leaf", "latin"), table.count(k), -k))]
    for k in sorted(texts, key=table.count, reverse=True):
        if table.count(k) < table.count(ranks[0]) and nests(table, ranks[0], k):
            ranks.insert(0, k)
    yield from (("ranks", some) for some in [ranks, sorted(texts, key=table.count)] if some[1:])


def _refusal(source: Source, formats: list[str]) -> InputError:
    whole = replace(source, format=None, columns=())
    table, options = whole.table, dict[TreeLists, str]()
    tries: list[tuple[str, Sequence[str | int]]] = [(format, source.columns) for format in formats]
    if not formats and table.width > 1:
        for format, ks in _guesses(table):
            tries.append((format, [k if table.name(k).isdecimal() else table.name(k) for k in ks]))
    if not formats and not whole.tabular:
        tries += [("parent-child", ()), ("paths", ())]
    for format, columns in tries[:8]:
        listed = ",".join(c if isinstance(c, str) else str(c + 1) for c in columns)
        option = f"--format {format}" + f" --columns {shlex.quote(listed)}" * bool(columns)
        python = f"format={format!r}" + f", columns={list(columns)}" * bool(columns)
        with suppress(InputError, ValueError):
            [(_, reading, _)] = _readings(replace(source, format=format, columns=columns))
            line = f"\n  {option}\n    ({python}) gives {_summary(reading)}"
            options.setdefault(reading.tree, line)
    cause = "it can be read in several ways" if formats else "found no tree in a known layout"
    advice = " Add one of these, if it is right:" if options else " See the guide to input formats."
    seen = f" {table.description()}" if table.rows else ""
    return InputError(f"{cause}.{seen}{advice}{''.join(options.values())}")


def read_tree(
    path: FilePath,
    format: str | None,
    header: bool | None,
    columns: Sequence[str | int] | None,
    encoding: str | None,
) -> Reading:
    """Return the tree in a folder or a file."""
    if format is not None:
        check_choice("format", format, TREE_FORMATS)
    if isinstance(columns, str):
        raise InputError(f"columns must be a list of headings, not the string {columns!r}.")
    if Path(path).is_dir():
        if not (folders := class_folders(path)):
            raise InputError(f"{path} has no folders in it. Each class needs a folder of its own.")
        return Reading("folders", tree_from_paths(folders))
    with naming_file(path):
        fields = _open(path, format, encoding)
        fields["header"] = fields.get("header") if header is None else header
        source = Source(
            **fields, format=None if format == "json" else format, columns=columns or ()
        )
        if format == "child-parent" and source.table.width > 2 and source.table.having("parent"):
            source = replace(source, format="parent-child")  # the headings say which is which
        if len(found := _readings(source)) != 1:
            raise _refusal(source, [format for format, *_ in found])
        format, reading, doubts = found[0]
        names, parents = reading.tree
        check_limit("nodes in a tree", len(names))
        check_limit("levels in a tree", int(node_depths(parents).max()))
    scopes = [0] * len(names) if "child" in format else parents
    if twins := near_duplicates(zip(names, scopes, strict=True)):
        doubts.append(f"read as different nodes: {quote_some(twins)}.")
    for doubt in filter(None, doubts):
        warnings.warn(about_file(path, doubt), stacklevel=3)
    log.info(f"{path} is {reading.what}: {_summary(reading)}")
    return reading


def read_names(
    path: FilePath, identifiers: Collection[str], encoding: str | None
) -> dict[str, str]:
    """Return the names that a file of identifiers and names gives to these `identifiers`."""
    if is_workbook(path):
        readings = [read_rows(path)]
    else:
        text = read_text(path, encoding)
        readings = [split_rows(text, delimiter) for delimiter in "\t;,"]
        readings.append([Row(n, line.strip().split(None, 1)) for n, line in numbered_lines(text)])
        with suppress(ValueError, AttributeError, RecursionError):
            pairs = json.loads(text).items()
            readings.append([Row(1, [k, v]) for k, v in pairs if isinstance(v, str)])
    readings += [[Row(r.line, [r.cell(1), r.cell(0)]) for r in rows] for rows in readings[:3]]
    useful = [[r for r in rows if r.cell(0) in identifiers and r.cell(1)] for rows in readings]
    if not (rows := max(useful, key=len)):
        raise InputError(
            f"{path} names no node of the tree. Each line should hold an identifier such as "
            f"{max(identifiers)!r}, and then its name."
        )
    names: dict[str, str] = {}
    for row in rows:
        if names.setdefault(row.cell(0), row.cell(1)) != row.cell(1):
            raise InputError(f"{path}, line {row.line} gives {row.cell(0)!r} a second name.")
    return names
