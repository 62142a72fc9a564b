"""Readers of trees in tables, and the choice among them."""

import re
from collections.abc import Iterable, Mapping
from itertools import pairwise, product
from operator import itemgetter

from .._core.messages import quote_some
from .._core.trees import SEPARATOR, tree_from_edges
from ..errors import InputError
from .cells import common_names, list_items, path_separator, split_path
from .columns import FILL_DOWN, Table
from .tables import Row
from .tree_notations import FoundTree, Synonyms, outline, reading_of_paths, without_title


def _accepted_rows(table: Table) -> tuple[list[Row], list[tuple[Row, Row]]]:
    """Return the rows that are nodes, and each synonym's row with that of its accepted name."""
    own, status = table.matching("(taxon|aphia)?(id|key)"), table.matching(".*status")
    links, parents = table.matching("accepted.*(id|key)|aphiaidaccepted"), table.having("parent")
    if not links and (named := table.matching("(accepted|valid)(scientific)?name(usage)?")):
        own, links = table.having("latin"), named
    if not own or not (links or (status and parents)):
        return table.rows, []

    def accepted(row: Row) -> str:
        if links:
            return row.cell(links[0]) or row.cell(own[0])
        # In the Catalogue of Life, a synonym's parent is its accepted name.
        is_synonym = re.search("(?i)synonym|misapplied", row.cell(status[0]))
        return row.cell(parents[0] if is_synonym else own[0])

    nodes = {row.cell(own[0]): row for row in table.rows if accepted(row) == row.cell(own[0])}
    rows = [row for row in table.rows if row.cell(own[0]) in nodes or accepted(row) not in nodes]
    others = [row for row in table.rows if row.cell(own[0]) not in nodes and accepted(row) in nodes]
    return rows, [(row, nodes[accepted(row)]) for row in others]


def _linked(
    what: str, table: Table, used: list[int], edges: Iterable[tuple[str, str]]
) -> FoundTree:
    """Return the tree of these edges, whose nodes are in the first of the columns `used`."""
    own, (rows, synonyms) = used[0], _accepted_rows(table)
    nodes = {row.cell(own): row for row in rows if row.cell(own)}
    stand_ins = {"", "NA", "null", "None", "-", "#", *(["0", "-1"] if table.width > 2 else [])}
    no_parent = (stand_ins - nodes.keys()) | {row.cell(own) for row, _ in synonyms}
    tree = tree_from_edges(((a, b) for a, b in edges if a not in no_parent and a != b), nodes)
    named = [*table.having("latin"), *table.having("leaf"), *table.having("rank", "synonym")]
    if own not in table.having("leaf", "latin", "child"):
        named += table.having("") + table.matching("description")
    named = [k for k in named if 2 * table.count(k) > len(nodes) and not table.is_numeric(k)]
    if table.width < 3 or (shown := next((k for k in named if k != own), None)) is None:
        return FoundTree(what, tree, from_edges=True, unused=table.others(used))
    place = {name: node for node, name in enumerate(tree[0])}
    others = [(old.cell(shown), place[new.cell(own)]) for old, new in synonyms if new.cell(own)]
    for k in table.having("synonym"):
        others += [(row.cell(k), place[name]) for name, row in nodes.items()]
    names = {x: row.cell(shown) for x, row in nodes.items()}
    unused = table.others([*used, shown, *table.having("synonym")])
    return FoundTree(what, tree, names, sorted(filter(itemgetter(0), others)), True, unused)


def parent_columns(table: Table, least: float = 1e-9) -> list[int] | None:
    """Return which of two columns may hold the parents, or None if they are no edge list.

    Without a heading that says so, at `least` this share of the parents must recur as children,
    and nearly no child may repeat. A chain fits in both directions.
    """
    wide = sum(len(row.cells) > 2 for row in table.rows) >= len(table.rows) / 2
    if wide or table.width < 2 or len(table.headings) > 2 or table.having("path", "children"):
        return None
    if len(named := table.having("parent")) == 1:
        return named
    recurring = [k for k in (0, 1) if table.recurrence(k, 1 - k) >= least]
    if not recurring or (all(table.ranks[:2]) and "superclass" not in table.words):
        return None
    if table.having("child"):
        return [k for k in recurring if table.roles[k] != "child"]
    edges = {pair for pair in table.pairs(0, 1) if pair[0] != pair[1]}
    return [k for k in recurring if len({edge[1 - k] for edge in edges}) >= 0.9 * len(edges)]


def _edge_list(table: Table, parent: int) -> FoundTree:
    for row in table.rows:
        if len(row.cells) > 2 or not row.cell(1 - parent):
            raise InputError(f"line {row.line} should hold a parent and a child: {row.cells}.")
    edges = [(row.cell(parent), row.cell(1 - parent)) for row in table.rows]
    what = f"an edge list, {['parent', 'child'][parent]} first"
    return _linked(what, table, [1 - parent, parent], edges)


def _members(cell: str, known: set[str]) -> list[str]:
    """Return the identifiers in a cell: a list, or any run of them with marks in between."""
    cell = cell if cell in known else re.sub(r"^(\d+)\.0$", r"\1", cell)  # as pandas writes them
    if (items := [cell] if cell in known else list_items(cell)) is not None:
        return items
    parts = [re.split(marks, cell) for marks in [r"\s*[|;,>]\s*", r"[\s/\\]+", r"[.:-]"]]
    return list(filter(None, max(parts, key=lambda steps: len(known.intersection(steps)))))


def _linked_table(table: Table) -> FoundTree | None:
    """Read a column of parents, ancestors or children, beside that in which they come again."""
    parents, scores = table.having("parent") if len(table.headings) > 2 else [], {}
    others = [k for k, heading in enumerate(table.headings) if heading and k not in parents]
    pairs = [*product(parents, others), *product(table.having("path"), table.having("id"))]
    pairs += product(table.having("children"), table.having("id", "leaf", "parent"))
    for links, own in pairs:
        known = set(table.values(own))
        linked = {name for cell in table.values(links)[:2000] for name in _members(cell, known)}
        share = len(linked & known) / max(len(linked - ({"0", "-1", "#"} - known)), 1)
        # Under plain headings, parents and children need have no rows of their own.
        kind = "child" if "child" in table.roles else "id" if "id" in table.words[links] else "leaf"
        finest = table.roles[own] == kind and table.count(own) == table.count(*others)
        plain = table.roles[links] == "children" or (links in parents and finest)
        if share >= 0.5 or (plain and not table.having("rank")):
            scores[links, own] = links in parents, min(share, 0.9), table.count(own), share
    if not scores:
        return None
    links, own = max(scores, key=scores.__getitem__)
    known, edges = set(table.values(own)), list[tuple[str, str]]()
    for row in _accepted_rows(table)[0]:
        if not (node := row.cell(own)):
            raise InputError(f"line {row.line} has nothing under {table.name(own)!r}.")
        members = _members(row.cell(links), known)
        if table.roles[links] == "path":
            edges += pairwise([*members, node])
        elif table.roles[links] == "children":
            edges += [(node, child) for child in members]
        else:
            whole = not (known.issuperset(members) or row.cell(links).endswith(".0"))
            edges += [(parent, node) for parent in ([row.cell(links)] if whole else members)]
    return _linked(f"a table of nodes, linked by {table.name(links)!r}", table, [own, links], edges)


def _synonyms(table: Table, rows: list[Row], paths: list[list[str]], used: list[int]) -> Synonyms:
    """Return the other names of the rows' paths, and identifiers that have just one path each."""
    found: Synonyms = []
    for k in set(table.having("id", "synonym", "leaf", "latin")) - set(used):
        pairs = {(r.cell(k), tuple(path)) for r, path in zip(rows, paths, strict=True) if r.cell(k)}
        if table.roles[k] != "id" or len(dict(pairs)) == len(pairs):
            found += pairs
    return found


def _tree_of(
    what: str, table: Table, paths: list[list[str]], synonyms: Synonyms, used: list[int]
) -> FoundTree:
    unused = table.others([*used, *table.having("id", "synonym", "leaf", "latin")])
    common = {name for k in table.common[:1] for name in table.values(k)}
    names = common_names(x for x in synonyms if x[0] in common)
    found = reading_of_paths(what, paths, synonyms)
    return found._replace(names=names, unused=unused, ranks=table.rank_names(used))


def _taxon(path: list[str], name: str, species: Mapping[str, str]) -> tuple[list[str], str]:
    """Return a taxon's whole path, and its name without the author.

    A genus adds no step. A subspecies hangs from its species, as `species` spells that in full.
    """
    words = re.match(r"\S*(\s(?!(de|van|von) [A-Z(])[a-z\u00d7][a-z.-]*(?!\S))*", name)
    bare = words[0] if words else name
    if bare in path and (bare == name or " " in bare or re.search(r"[\d.,(]", name)):
        return path[: path.index(bare) + 1], name
    above = [step for step in path if not (step.islower() and f" {step}" in bare)]  # no epithets
    if len(parts := bare.split()) > 2 and parts[1].isalpha() and " ".join(parts[:2]) not in above:
        above.append(species.get(" ".join(parts[:2]), " ".join(parts[:2])))
    return [*above, *filter(None, [name])], "" if bare in path else bare


def _checklist(table: Table) -> FoundTree | None:
    """Read Linnaean ranks beside a scientific name, as Darwin Core has them among other columns."""
    named = table.having("latin") or "specificepithet" in table.words
    if not named or all(table.words[k] == "species" for k in table.taxa):
        return None
    ranks = sorted(filter(table.values, table.taxa), key=table.ranks.__getitem__)
    wider = [k for k in table.having("rank") if ranks and k not in ranks and table.count(k) > 1]
    ranks = [k for k in wider if table.runs_backwards([ranks[0], k])][:1] + ranks
    bred = [k for k in ranks if table.words[k] in ("variety", "cultivar", "breed")]
    parts = ["genus", "specificepithet", "infraspecificepithet"]
    naming = table.having("latin")[:1] or [k for part in parts for k in table.matching(part)[:1]]

    def taxon(row: Row) -> tuple[list[str], str]:
        above = row.filled([k for k in ranks if k not in bred])
        path, name = _taxon(above, " ".join(row.filled(naming)), species)
        below = [cell for cell in row.filled(bred) if cell not in " ".join(path[-1:])]
        return path + below, "" if below else name

    (rows, others), species = _accepted_rows(table), dict[str, str]()
    species |= {name: path[-1] for path, name in map(taxon, rows) if name}
    taxa = [taxon(row) for row in rows]
    paths = [path for path, _ in taxa]
    synonyms = [(name, path) for path, name in taxa] + _synonyms(table, rows, paths, ranks)
    for old, new in others:
        synonyms += [(name, taxon(new)[0]) for name in [taxon(old)[1], old.cell(naming[0])]]
    what = f"a Darwin Core checklist with the ranks {quote_some(map(table.name, ranks), 12)}"
    return _tree_of(what, table, paths, synonyms, ranks + naming)


def outline_table(table: Table) -> FoundTree | None:
    """Read names that are moved right by their depth, or that stand beside it."""
    rows, names = table.rows, table.having("leaf", "latin", "rank")
    if all(sum(map(bool, row.cells)) == 1 for row in rows) and not all(r.cell(0) for r in rows):
        return outline([(row.line, len(row.cells), row.cells[-1]) for row in rows])
    levels = [k for k in table.matching("level|depth|indent") if not table.ranks[k]]
    if not levels or len(names) != 1 or table.having("parent", "path", "children"):
        return None
    depths = [int(cell) for cell in table.columns[levels[0]] if re.fullmatch(r"\d{1,5}", cell)]
    if len(depths) < len(rows) or max((b - a for a, b in pairwise(depths)), default=0) != 1:
        return None
    if depths[0] > min(depths) or (depths == sorted(depths) and depths.count(depths[-1] - 1) > 1):
        return None  # the rows are sorted by level, and do not run down the tree
    return outline([(r.line, d, r.cell(names[0])) for r, d in zip(rows, depths, strict=True)])


def path_columns(table: Table, told: bool) -> dict[int, str]:
    """Return the columns that hold paths, with their separators. "[" stands for lists."""
    found = {}
    for k in table.having("path", "rank", "leaf", "parent", "", "id" if told else ""):
        values, expected = table.values(k), told or table.roles[k] == "path"
        if expected and values and all(value[0] == "[" for value in values):
            found[k] = "["
        elif not table.is_numeric(k) and (mark := path_separator(values, expected)):
            found[k] = mark
    return found


def _path_table(table: Table, marks: dict[int, str], leaves: list[int]) -> FoundTree:
    """Join the paths in the columns of `marks`, and end them with the names under `leaves`."""
    paths = []
    for row in table.rows:
        path = []
        for k, mark in marks.items():
            path += list_items(row.cell(k)) or [] if mark == "[" else split_path(row.cell(k), mark)
        paths.append(path + [name for name in row.filled(leaves) if [name] != path[-1:]])
    synonyms = _synonyms(table, table.rows, paths, [*marks, *leaves])
    paths = paths if table.headings else without_title(paths, table.rows[0].line)
    what = f"paths under {quote_some(map(table.name, marks))}"
    return _tree_of(what, table, paths, synonyms, [*marks, *leaves])


def _path_column(table: Table, marks: dict[int, str], told: bool) -> FoundTree | None:
    """Read one column of paths, unless another column may be a rank."""
    names = [k for k in table.having("leaf", "latin") or table.matching("class") if k not in marks]
    others = table.having("rank", "rank" if marks.keys() & table.having("path") else "")
    if len(marks) != 1 or names[1:] or (not told and set(others) - {*marks, *names}):
        return None
    return _path_table(table, marks, names)


def _rank_columns(table: Table) -> list[int]:
    """Return the ranks, from general to specific, or none if they are in doubt."""
    leaves, named = table.having("leaf", "latin"), table.having("rank", "parent", "child")
    known = [k for k in sorted(leaves + named) if table.values(k)]
    unknown = [k for k in table.having("") if table.values(k)]
    if leaves:  # what follows the classes, or cuts across taxa, describes them
        unknown = [k for k in unknown if k < max(leaves) and not table.mostly(k, r"[\d.,]+|\[.*\]")]
        if table.taxa[1:]:
            sure = table.taxa + leaves
            known = [k for k in known if k in sure or not table.crosses(k, table.taxa[-1])]
    ranks = table.in_order(sorted(known + unknown))
    for k in table.having("synonym", "children", "path", "id") if ranks else []:
        last = not leaves if table.roles[k] == "synonym" else k > max(ranks)
        if last and not table.is_numeric(k) and table.count(*ranks, k) > table.count(*ranks):
            ranks.append(k)  # only it tells the classes apart
    # Under an unknown heading, or none, a column must nest, and be no edge list or list of words.
    steps = [(a, b) for a, b in pairwise(ranks) if a in unknown or b in unknown]
    doubts = [
        any(table.crosses(a, b) for a, b in steps if table.headings),
        any(table.is_numeric(a) != table.is_numeric(b) for a, b in steps),
        any(table.recurrence(a, b) >= 0.5 for a, b in steps),
        steps and table.count(ranks[0]) == table.count(*ranks) > 1,
        any(SEPARATOR in name for k in ranks for name in table.values(k)),
    ]
    return [] if any(doubts) else ranks


def _rank_table(table: Table, ranks: list[int]) -> FoundTree:
    """Read each row as a path. A blank is skipped, so no classes become relatives through it."""
    for above, k in pairwise(ranks):
        if len({parent for parent, name in table.pairs(above, k) if name == "NA"}) > 1:
            table.blank_na(k)
    paths = [row.filled(ranks) for row in table.rows]
    lone = [row.filled(ranks) == [row.cell(ranks[-1])] for row in table.rows]
    # Classes with no ranks, such as "empty", are added at one end. Others await filling from above.
    single = sum(lone) == 1 and len(ranks) > 2 and table.repeats(ranks[0])
    apart = single or lone in (sorted(lone), sorted(lone)[::-1])
    meant = apart and 2 * sum(lone) < len(lone)
    rows = [row for row, alone in zip(table.rows, lone, strict=True) if not (alone and meant)]
    if blank := [row.line for row in rows if row.filled(ranks) and not row.cell(ranks[0])]:
        advice = "If it has none, move that row's names to the left."
        raise InputError(f"line {blank[0]}: the first rank is blank. {FILL_DOWN} {advice}")
    what = f"a table of the ranks {quote_some(map(table.name, ranks), 12)}"
    return _tree_of(what, table, paths, _synonyms(table, table.rows, paths, ranks), ranks)


def read_table(table: Table, format: str | None, chosen: bool) -> FoundTree | None:
    """Read the table in this format, or else in the layout that it shows, if it shows just one.

    If the user has `chosen` its columns, each of them counts.
    """
    for k in table.having("rank") if table.having("leaf", "latin") else []:  # not the classes
        table.respell(k)
    every = [k for k in range(table.width) if chosen or table.roles[k] != "remark"]
    if format in ("ranks", "outline"):
        return _rank_table(table, every) if format == "ranks" else None
    if format in ("parent-child", "child-parent"):
        if len(table.headings) > 2 or table.width < 2:
            return _linked_table(table)
        return _edge_list(table, int(format == "child-parent"))
    marks = path_columns(table, chosen and table.width == 1)
    arrows = ">" in marks.values() or (marks and table.width == 1)
    if (chosen or table.width == 1) and (format or arrows):
        return _path_table(table, {k: marks.get(k, ">") for k in every}, [])
    if format:
        return _path_column(table, marks, told=True)
    for layout in [_linked_table] if chosen else [_checklist, _linked_table, outline_table]:
        if found := layout(table):
            return found
    if (parents := parent_columns(table)) is not None:
        return _edge_list(table, parents[0]) if len(parents) == 1 else None
    if marks and not chosen:
        return _path_column(table, marks, told=False)
    ranks = every if chosen else _rank_columns(table)
    species_list = ranks and table.common and not chosen  # one column, with its common names
    return _rank_table(table, ranks) if ranks[1:] or species_list else None
