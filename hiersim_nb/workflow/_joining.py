"""Joining of several folders and tables into one data set."""

import warnings
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from .._core.arrays import Matrix, scratch_matrix
from .._core.messages import log, quote_some
from .._core.trees import SEPARATOR, label_text
from ..datasets.reading import Dataset
from ..errors import InputError
from ..taxonomy.tree import Taxonomy
from ._copies import file_digest, row_digests, same_label
from ._data import labels_in
from ._described import Described, check_same_features


def _joined_tree(parts: list[Dataset], base: Taxonomy) -> tuple[Taxonomy, list[Any]]:
    """Return `base` with the classes that it lacks, and all the labels as that tree spells them."""
    paths, added, moved = [], [], []
    for part in parts:
        places = {}
        for label in dict.fromkeys(part.labels):
            own = part.taxonomy.path(label) if part.taxonomy else (label_text(label),)
            names = [SEPARATOR.join(own), own[-1], unquote(own[-1])]
            name = next(filter(base._directory.matches, names), None)
            places[label] = own if name is None else base.path(name)
            added += [label] * (name is None)
            moved += [label] * (len(own) > 1 and places[label][-len(own) :] != own)
        paths += [places[label] for label in part.labels]
    for labels, what in [(added, "Added to the tree"), (moved, "Placed as in the tallest tree")]:
        if labels:
            warnings.warn(f"{what}: {quote_some(labels)}.", stacklevel=5)
    tree = Taxonomy.from_paths([*map(base.path, base.leaves), *dict.fromkeys(paths)])
    label_of = {tree._directory.path(n): tree._directory.label(n) for n in range(len(tree.names))}
    return tree, [label_of[path] for path in paths]


def _stacked(parts: list[Described], kept: list[int]) -> tuple[Matrix, Any]:
    """Return the `kept` rows of all the features, and their describer."""
    describer = next((part.describer for part in parts if part.describer is not None), None)
    if len(widths := {part.X.shape[1] for part in parts}) > 1:
        raise InputError(f"The files have different numbers of features: {sorted(widths)}.")
    for part in parts:
        check_same_features(describer, part.describer)
    X, wanted = scratch_matrix(len(kept), *widths), set(kept)
    rows = (row for k, row in enumerate(chain(*(part.X for part in parts))) if k in wanted)
    for place, row in enumerate(rows):
        X[place] = row
    return X, describer


def join_datasets(parts: list[Dataset], tree: Taxonomy | None, by_content: bool = True) -> Dataset:
    if len(parts) == 1:
        return parts[0]
    if len({part.is_tagged for part in parts}) > 1:
        raise InputError("Some of the data hold classes and some tags. Train on one kind.")
    described = [part for part in parts if isinstance(part, Described)]
    if described and len(described) < len(parts):
        raise InputError("Give either photographs or .npz files of features, not both.")
    labels, own_tree = [label for part in parts for label in part.labels], None
    nested = [part.taxonomy for part in parts if part.taxonomy and part.taxonomy.height > 1]
    if tree is not None and not parts[0].is_tagged:
        labels = [label for part in parts for label in labels_in(part, tree)]
    elif nested:
        own_tree, labels = _joined_tree(parts, max(nested, key=lambda tree: tree.height))
    elif not parts[0].is_tagged:
        known = set(labels)
        labels = [unquote(x) if isinstance(x, str) and unquote(x) in known else x for x in labels]
    paths = [path for part in parts for path in part.paths]
    groups: list[Any] = [p.groups[i] if p.groups else None for p in parts for i in range(len(p))]
    digests = [x for part in described for x in row_digests(part.X)]
    digests = digests or [file_digest(path) if by_content else None for path in paths]
    rows: dict[object, int] = {}
    for i, path in enumerate(paths):
        place = Path(path).resolve() if isinstance(path, str | Path) else (i,)
        first = rows.setdefault(digests[i] or place, i)
        if not same_label(labels[first], labels[i]):
            copy = f", the first time in {paths[first]}" if paths[first] != path else ""
            raise InputError(
                f"{path} is given twice, as {labels[first]!r} and as {labels[i]!r}{copy}. "
                "Correct or remove one."
            )
    if len(rows) < len(paths):
        log.info(f"{len(paths) - len(rows)} photographs are given twice, and count once.")
    paths, labels, groups = (
        [column[i] for i in rows.values()] for column in (paths, labels, groups)
    )
    fields = paths, labels, own_tree, groups if any(part.groups for part in parts) else None
    if described:
        return Described(*fields, *_stacked(described, list(rows.values())))
    return Dataset(*fields)
