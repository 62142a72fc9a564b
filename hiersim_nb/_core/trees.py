"""Trees as two lists, names and parents, and the spellings of their names.

In tree order a node comes first, then everything below it, with siblings in alphabetical order.
The root is node 0, and has the parent -1. Several top nodes get a common parent, named "root".
"""

import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ..errors import InputError
from .messages import quote_some
from .types import Indices, LabelsLike

Nested: TypeAlias = dict[str, "Nested"]
TreeLists: TypeAlias = tuple[tuple[str, ...], tuple[int, ...]]
ROOT = "root"
SEPARATOR = " > "  # between the steps of a path


def flatten_tree(tops: Nested) -> TreeLists:
    """Return the names and parents of the nodes, in tree order."""
    if not tops:
        raise InputError("A taxonomy needs at least one class.")
    name, below = next(iter(tops.items())) if len(tops) == 1 else (ROOT, tops)
    names: list[str] = []
    parents: list[int] = []
    pending = [(name, below, -1)]
    while pending:
        name, below, parent = pending.pop()
        pending += [(child, below[child], len(names)) for child in sorted(below, reverse=True)]
        names.append(name)
        parents.append(parent)
    return tuple(names), tuple(parents)


def tree_from_paths(paths: Iterable[Sequence[str]]) -> TreeLists:
    """Merge paths that run from a top node down to a class."""
    tops: Nested = {}
    for path in paths:
        below = tops
        for name in path:
            below = below.setdefault(name, {})
    return flatten_tree(tops)


def path_nodes(tree: TreeLists, paths: Sequence[Sequence[str]]) -> list[int]:
    """Return the node at the end of each path, in the tree that was made of such paths."""
    child = {pair: node for node, pair in enumerate(zip(*tree, strict=True))} if paths else {}
    nodes = []
    for path in paths:
        node = 0 if tree[0][0] == ROOT and (path[0], 0) in child else -1
        for name in path:
            node = child[name, node]
        nodes.append(node)
    return nodes


def tree_from_edges(edges: Iterable[tuple[str, str]], nodes: Iterable[str] = ()) -> TreeLists:
    """Reduce (parent, child) pairs to a tree, which also holds any `nodes` that have no edge."""
    candidates: dict[str, set[str]] = defaultdict(set, {name: set() for name in nodes})
    for parent, child in edges:
        candidates[child].add(parent)
    try:
        downwards = list(TopologicalSorter(candidates).static_order())
    except CycleError as error:
        cycle = error.args[1] if len(error.args[1]) < 50 else [*error.args[1][:48], "..."]
        raise InputError(f"The taxonomy has a cycle: {' > '.join(cycle)}.") from None

    below: dict[str | None, Nested] = {None: {}}  # None is above the top nodes
    depth: dict[str | None, int] = {None: 0}
    for name in downwards:
        deepest = min(candidates[name], key=lambda p: (-depth[p], p), default=None)
        below[deepest][name] = below[name] = {}
        depth[name] = depth[deepest] + 1

    if shared := sorted(name for name in downwards if len(candidates[name]) > 1):
        message = f"Nodes with several parents keep only the deepest: {quote_some(shared)}."
        warnings.warn(message, stacklevel=3)
    return flatten_tree(below[None])


def label_text(label: object) -> str:
    """Return a label as the tree spells it. Missing values become the empty string."""
    if isinstance(label, float | np.floating):
        if np.isnan(label):
            return ""
        if float(label).is_integer():
            return str(int(label))
    return "" if label is None or label is pd.NA else str(label).strip()


def flat_tree(labels: LabelsLike) -> TreeLists:
    """Hang the labels from a root, in the order given."""
    return (ROOT, *map(label_text, labels)), (-1, *[0] * len(labels))


def loosely(label: object) -> str:
    """Return what all spellings of a label have in common."""
    text = unicodedata.normalize("NFKC", label_text(label))
    return " ".join(text.casefold().replace("_", " ").split()).removesuffix(".")


def spellings(labels: Iterable[Hashable], known: Iterable[Hashable] = ()) -> dict[Any, Any]:
    """Map each label to its spelling among the `known` ones, or else to the commonest."""
    counts, known = Counter(labels), dict.fromkeys(known)
    rarest_first = sorted(counts, key=lambda label: (counts[label], str(label)))
    chosen = {loosely(x): x for x in [*rarest_first, *known] if isinstance(x, str)}
    found = {x: x if x in known or not isinstance(x, str) else chosen[loosely(x)] for x in counts}
    if not known and (pairs := [f"{old} as {new}" for old, new in found.items() if old != new]):
        message = f"Spelled in several ways, and read as one: {quote_some(pairs)}."
        warnings.warn(message, stacklevel=1)
    return found


def respell_paths(paths: Sequence[Sequence[str]]) -> list[tuple[str, ...]]:
    """Spell alike the steps that have the same parent."""
    counts = Counter(map(tuple, paths))
    respelled: dict[tuple[str, ...], tuple[str, ...]] = dict.fromkeys(counts, ())
    for depth in range(max(map(len, counts), default=0)):
        longer = [path for path in counts if len(path) > depth]
        siblings: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for path in longer:
            siblings[respelled[path]] += [path[depth]] * counts[path]
        spelling = {parent: spellings(names) for parent, names in siblings.items()}
        for path in longer:
            respelled[path] += (spelling[respelled[path]][path[depth]],)
    return [respelled[tuple(path)] for path in paths]


def node_depths(parents: Sequence[int]) -> Indices:
    depths = [0]
    for parent in parents[1:]:
        depths.append(depths[parent] + 1)
    return np.array(depths)
