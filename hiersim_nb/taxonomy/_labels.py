"""The index that finds a tree's nodes by their labels."""

import difflib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np

from .._core.arrays import Labels
from .._core.messages import quote_some
from .._core.trees import ROOT, SEPARATOR, label_text, loosely
from ..errors import InputError


class _Index:
    def __init__(
        self,
        names: Sequence[str],
        parents: Sequence[int],
        readable: Sequence[str] = (),
        synonyms: Iterable[tuple[str, int]] = (),
    ) -> None:
        self.names = names
        self.parents = parents
        self.inner = set(parents)
        self.most_parts = 1 + max(name.count(">") for name in names)
        self.exact: dict[str, list[int]] = defaultdict(list)
        self.loose: dict[str, list[int]] = defaultdict(list)
        for node, name in enumerate(names):
            self.exact[name].append(node)
            self.loose[loosely(name)].append(node)
        self.readable: dict[str, list[int]] = defaultdict(list)
        for node, name in enumerate(readable):
            for spelling in {loosely(name), loosely(name.split(",")[0])}:
                self.readable[spelling].append(node)
        self.synonyms: dict[str, set[int]] = defaultdict(set)
        for name, node in synonyms:
            self.synonyms[loosely(name)].add(node)
        self.matches, self._by_tail = cache(self._matches), cache(self._index_tails)

    def path(self, node: int) -> tuple[str, ...]:
        """The names from the top down to `node`; an added root is left out."""
        upwards = [node]
        while upwards[-1] > 0:
            upwards.append(self.parents[upwards[-1]])
        if node > 0 and self.names[0] == ROOT:
            upwards.pop()
        return tuple(self.names[above] for above in reversed(upwards))

    def _index_tails(self, exact: bool, name: str, length: int) -> dict[Any, list[Any]]:
        """The nodes of this name by the last steps of their paths, and whether those are all."""
        index, spell = (self.exact, label_text) if exact else (self.loose, loosely)
        found = defaultdict(list)
        for node in index.get(name, []):
            path = ">".join((ROOT, *self.path(node))).split(">")
            found[tuple(map(spell, path[-length:]))].append((node, length >= len(path) - 1))
        return found

    def _matches(self, label: str) -> list[int]:
        """The nodes that match `label` best."""
        for index, spell in [(self.exact, label_text), (self.loose, loosely)]:
            if len(nodes := index.get(spell(label), [])) == 1:
                return nodes
            parts, rank = label.split(">"), {}
            # A name may itself hold a ">", as in "> 5 kg", so it can span several parts.
            spans = [len(parts)] if nodes else range(1, min(self.most_parts, len(parts)) + 1)
            for end in (spell(">".join(parts[-k:])) for k in spans):
                tails = self._by_tail(index is self.exact, end, len(parts))
                for node, whole in tails.get(tuple(map(spell, parts)), []):
                    leaf = node not in self.inner
                    rank[node] = (leaf, whole) if nodes else (whole, leaf)
            if best := max(rank.values(), default=None):
                return sorted(node for node in rank if rank[node] == best)
        named = self.readable.get(key := loosely(label)) or sorted(self.synonyms.get(key, []))
        return [0] if label == ROOT else [n for n in named if n not in self.inner] or named

    def label(self, node: int) -> str:
        """The node's own name if that finds it, else its path."""
        if len(self.exact[self.names[node]]) == 1 or self.matches(self.names[node]) == [node]:
            return self.names[node]
        path = SEPARATOR.join(self.path(node))
        if self.matches(path) == [node]:
            return path
        return ROOT + SEPARATOR + path if node else ROOT


class Directory(_Index):
    """Finds nodes by label, and gives every node a label that finds it."""

    def find(self, given: Iterable[object]) -> list[int]:
        """The node of each label, or an error that says what is wrong."""
        labels = [label_text(label) for label in given]
        found = {label: self.matches(label) for label in dict.fromkeys(labels)}
        if unknown := [label for label, nodes in found.items() if not nodes]:
            close = difflib.get_close_matches(loosely(unknown[0]), self.loose | self.readable)
            near = [self.names[self.loose[k][0]] if k in self.loose else k for k in close]
            hint = f" Names like {unknown[0]!r}: {quote_some(near)}." if near else ""
            raise InputError(f"Not in the taxonomy: {quote_some(unknown)}.{hint}")
        for label, nodes in found.items():
            if len(nodes) > 1:
                options = quote_some(map(self.label, nodes))
                raise InputError(f"The label {label!r} is ambiguous. Use one of {options}.")
        return [found[label][0] for label in labels]

    def keys(self, labels: Labels) -> list[int]:
        """The node of each label, or -1 if it finds none or several."""
        found = {label: self.matches(label_text(label)) for label in set(labels)}
        return [found[label][0] if len(found[label]) == 1 else -1 for label in labels]

    def one_spelling(self, labels: Labels, known: Any = ()) -> Labels:
        """Spell alike the labels that find one node: as in `known`, the tree, or most of them."""
        values, index, counts = np.unique(labels, return_inverse=True, return_counts=True)
        nodes = self.find(values)
        exact = [str(v) == self.label(n) for v, n in zip(values, nodes, strict=True)]
        spelling = {nodes[k]: values[k] for k in np.lexsort(np.array([counts, exact]))}  # best last
        spelling |= dict(zip(self.find(known), known, strict=True))
        dtype = None if len(known) else labels.dtype
        return np.array([spelling[node] for node in nodes], dtype)[index]
