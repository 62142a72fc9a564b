"""Readers of trees that are given by parents, ancestors or children."""

import re
from collections.abc import Iterable
from itertools import pairwise

from .._core.trees import tree_from_edges
from ..errors import InputError
from .columns import Table, check_widths, recurrence
from .headings import heading_word, is_linnaean, rank_of
from .tables import Row, list_items
from .tree_sources import Reading, Source, find_header


def _pairs(source: Source) -> tuple[Table, float]:
    """Return the table of pairs, and the share of its parents that must recur."""
    if source.table.width > 1 or not source.lines:
        return source.table, 1e-9
    arrows = any(re.search("[>|→]", line) for _, line in source.lines[:1000])
    divider = r"\s*(?:->|[>|→])\s*" if arrows else r"\s+"
    rows = [Row(number, re.split(divider, line.strip())) for number, line in source.lines]
    return find_header(rows, source.header), 0.5


def is_edge_list(table: Table, parent: int, least: float = 1e-9) -> bool:
    """Whether the table has two columns, which may be a parent and a child."""
    if sum(len(row.cells) > 2 for row in table.rows) >= len(table.rows) / 2 or table.width < 2:
        return False
    if len(table.headings) > 2 or table.having("path", "children"):
        return False
    if named := table.having("parent"):
        return named == [parent]
    ranked = table.headings and all(map(rank_of, table.headings))
    if ranked and heading_word(table.heading(parent)) != "superclass":
        return False
    return recurrence(table, parent, 1 - parent) >= least and table.having("child") != [parent]


def _plain_pairs(source: Source, table: Table) -> bool:
    """Whether lines that split in two are more than the start of some paths, or an outline."""
    longer = [line for _, line in source.lines if len(re.findall("[>|→]", line)) > 1]
    indented = [line for _, line in source.lines if re.match(r"[\s│├└]|[-*+•]+\s", line)]
    pairs = sum(len(row.cells) == 2 for row in table.rows)
    return table is source.table or (not longer and not indented and 2 * pairs > len(table.rows))


def _edge_list(source: Source, parent: int) -> Reading | None:
    table, least = _pairs(source)
    if source.format:
        if len(table.headings) > 2 or not table.rows:
            return None
    elif not (is_edge_list(table, parent, least) and _plain_pairs(source, table)):
        return None
    elif not table.having("parent", "child"):
        pairs = {pair for pair in table.pairs(parent, 1 - parent) if pair[0] != pair[1]}
        if len({child for _, child in pairs}) < 0.9 * len(pairs):
            return None
    for row in table.rows:
        lone_word = len(row.cells) < 2 and table is not source.table
        if len(row.cells) > 2 or not row.cell(1 - parent) or lone_word:
            raise InputError(f"line {row.line} should hold a parent and a child: {row.cells}.")
    edges = [(row.cell(parent), row.cell(1 - parent)) for row in table.rows]
    return _linked(f"an edge list, {['parent', 'child'][parent]} first", table, 1 - parent, edges)


def parent_first(source: Source) -> Reading | None:
    return _edge_list(source, 0)


def child_first(source: Source) -> Reading | None:
    return _edge_list(source, 1)


def accepted_rows(table: Table) -> tuple[list[Row], list[tuple[Row, Row]]]:
    """Return the rows that are nodes, and each synonym's row with that of its accepted name."""
    words = [heading_word(heading) for heading in table.headings]
    own = [k for k, word in enumerate(words) if re.fullmatch("(taxon|aphia)?(id|key)", word)]
    pattern = r"accepted\w*(id|key)|aphiaidaccepted"
    links = [k for k, word in enumerate(words) if re.fullmatch(pattern, word)]
    status = [k for k, word in enumerate(words) if word.endswith("status")]
    if not own or not (links or (status and table.having("parent"))):
        return table.rows, []

    def accepted(row: Row) -> str:
        if links:
            return row.cell(links[0]) or row.cell(own[0])
        # In the Catalogue of Life, a synonym's parent is its accepted name.
        is_synonym = re.search("(?i)synonym|misapplied", row.cell(status[0]))
        return row.cell(table.having("parent")[0] if is_synonym else own[0])

    nodes = {row.cell(own[0]): row for row in table.rows if accepted(row) == row.cell(own[0])}
    others = [row for row in table.rows if row.cell(own[0]) not in nodes and accepted(row) in nodes]
    lines = {row.line for row in others}
    synonyms = [(row, nodes[accepted(row)]) for row in others]
    return [row for row in table.rows if row.line not in lines], synonyms


def _linked(what: str, table: Table, own: int, edges: Iterable[tuple[str, str]]) -> Reading:
    """Return the tree of these edges, whose nodes are named in the column `own`."""
    check_widths(table)
    rows, synonyms = accepted_rows(table)
    nodes = {row.cell(own): row for row in rows if row.cell(own)}
    stand_ins = {"", "NA", "null", "None", "-", "#"}
    stand_ins |= {"0", "-1"} if table.width > 2 else set()
    no_parent = (stand_ins - nodes.keys()) | {row.cell(own) for row, _ in synonyms}
    tree = tree_from_edges(((a, b) for a, b in edges if a not in no_parent and a != b), nodes)
    texts = table.having("")
    texts += [
        k for k, heading in enumerate(table.headings) if heading_word(heading) == "description"
    ]
    named = [*table.having("latin"), *table.having("leaf"), *table.having("rank", "synonym")]
    named = [
        k
        for k in named + texts
        if k != own and not table.is_numeric(k) and 2 * table.count(k) > len(nodes)
    ]
    readable = own in table.having("leaf", "latin", "child")
    if not named or table.width < 3 or (readable and named[0] in texts):
        return Reading(what, tree, table)
    place = {name: node for node, name in enumerate(tree[0])}
    others = [(old.cell(named[0]), place[new.cell(own)]) for old, new in synonyms if new.cell(own)]
    others += [
        (row.cell(k), place[name]) for k in table.having("synonym") for name, row in nodes.items()
    ]
    names = {name: row.cell(named[0]) for name, row in nodes.items()}
    return Reading(what, tree, table, names, sorted(pair for pair in others if pair[0]))


def _members(cell: str, known: set[str]) -> list[str]:
    """Return the identifiers in a cell: a list, or any run of them with marks in between."""
    if cell in known or not cell:
        return [cell]
    if (items := list_items(cell)) is not None:
        return items
    parts = [re.split(marks, cell) for marks in [r"\s*[|;,>]\s*", r"[\s/\\]+", r"[.:-]"]]
    return list(filter(None, max(parts, key=lambda steps: len(known.intersection(steps)))))


def _own_column(table: Table, links: int, candidates: Iterable[int]) -> tuple[float, int]:
    """Return the largest share of the identifiers under `links` that a column holds, and which."""
    cells, shares = table.values(links)[:2000], {}
    for k in candidates:
        known = set(table.values(k))
        found = {name for cell in cells for name in _members(cell, known)} - {"0", "-1", "#"}
        shares[k] = len(found & known) / max(len(found), 1) * (k != links)
    best = max(shares, key=lambda k: (shares[k], table.count(k)), default=0)
    return shares.get(best, 0), best


def is_checklist(table: Table) -> bool:
    words = set(map(heading_word, table.headings))
    named = table.having("latin") or "specificepithet" in words
    return bool(named) and any(map(is_linnaean, words - {"species"}))


def parent_columns(table: Table) -> tuple[int, int] | None:
    """Return the columns of the parents and of the nodes, in a table of three or more."""
    if len(table.headings) < 3 or not (parents := table.having("parent")) or is_checklist(table):
        return None
    others = [k for k in range(table.width) if k not in parents and table.heading(k)]
    found = [(*_own_column(table, parent, others), parent) for parent in parents]
    share, own, parent = max(found, key=lambda x: (x[0] >= 0.5, table.count(x[1])))
    if share >= 0.5:
        return parent, own
    ids, names = table.having("id"), table.having("leaf", "latin")
    by_id = heading_word(table.heading(parent)).endswith("id")
    plain = table.having("child") or (ids + names if by_id else names + ids)
    if not plain or table.having("rank") or table.count(plain[0]) < table.count(*others):
        return None  # three ranks, under such headings
    return parent, plain[0]


def parent_identifiers(source: Source) -> Reading | None:
    if not (columns := parent_columns(table := source.table)):
        return None
    parent, own = columns
    known, edges = set(table.values(own)), []
    for row in accepted_rows(table)[0]:
        if not row.cell(own):
            raise InputError(f"line {row.line} has nothing under {table.heading(own)!r}.")
        cell = re.sub(r"^(\d+)\.0$", r"\1", row.cell(parent))  # pandas, in a column with blanks
        cell = row.cell(parent) if row.cell(parent) in known else cell
        several = _members(cell, known)
        edges += [(name, row.cell(own)) for name in (several if known >= {*several} else [cell])]
    return _linked("a table of nodes and their parents", table, own, edges)


def linking_columns(table: Table, role: str) -> tuple[int, int] | None:
    """Return a column that lists identifiers, as a "path" or as "children", and the nodes' own."""
    for links in [] if parent_columns(table) else table.having(role):
        candidates = table.having("id") if role == "path" else table.having("id", "leaf", "parent")
        share, own = _own_column(table, links, candidates)
        if share >= 0.5 or (role == "children" and candidates and not table.having("rank")):
            return links, own
    return None


def ancestor_identifiers(source: Source) -> Reading | None:
    table = source.table
    if (source.format and table.width < 3) or not (columns := linking_columns(table, "path")):
        return None
    (links, own), known = columns, set(table.values(columns[1]))
    lines = ([*_members(row.cell(links), known), row.cell(own)] for row in table.rows)
    edges = {edge for line in lines for edge in pairwise(filter(None, line))}
    return _linked("a table of nodes and their ancestors", table, own, edges)


def child_identifiers(source: Source) -> Reading | None:
    table = source.table
    if (source.format and table.width < 3) or not (columns := linking_columns(table, "children")):
        return None
    (links, own), known, edges = columns, set(table.values(columns[1])), []
    for row in table.rows:
        edges += [(row.cell(own), child) for child in _members(row.cell(links), known) if child]
    return _linked("a table of nodes and their children", table, own, edges)
