"""Labels, matched to a tree and spelled in one way."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from urllib.parse import unquote

from .._core.messages import quote_some
from .._core.trees import SEPARATOR, label_text, respell_paths, spellings
from ..datasets.reading import Dataset, labels_and_tree
from ..errors import InputError
from ..tagging._tree import keyword_tree
from ..taxonomy.tree import Taxonomy


def labels_in(data: Dataset, tree: Taxonomy) -> list[object]:
    """Return the labels in a form that `tree` knows, or say which it does not.

    They are matched by name. If the tree has a name twice, the folders' own path settles it.
    """
    known = {label: label for label in data.labels}
    for label in known:
        matches = tree._directory.matches(label_text(label))
        if "%" in label_text(label) and not matches:
            known[label] = unquote(label)  # the name of a folder that was made for review
        elif data.taxonomy and len(matches) > 1:
            known[label] = SEPARATOR.join(data.taxonomy.path(label))
    tree._find(known.values())
    return [known[label] for label in data.labels]


def grown_tree(parts: list[Dataset], base: Taxonomy) -> tuple[list[object], Taxonomy]:
    """Return all the labels, and `base` with the classes that it lacks."""
    paths, added, moved = [], [], []
    for part in parts:
        places = {}
        for label in dict.fromkeys(part.labels):
            own = part.taxonomy.path(label) if part.taxonomy else (label_text(label),)
            names = [SEPARATOR.join(own), own[-1], unquote(own[-1])]
            name = next(filter(base._directory.matches, names), None)
            places[label] = own if name is None else base.path(name)
            if name is None:
                added.append(label)
            elif len(own) > 1 and places[label][-len(own) :] != own:
                moved.append(label)
        paths += [places[label] for label in part.labels]
    for some, what in [(added, "Added to the tree"), (moved, "Placed as in the tallest tree")]:
        if some:
            warnings.warn(f"{what}: {quote_some(some)}.", stacklevel=1)
    labels, tree = labels_and_tree([*map(base.path, base.leaves), *paths])
    named = tree._named(dict(zip(base.names, base.readable_names, strict=False)))
    return [*labels[len(base.leaves) :]], replace(named, ranks=base.ranks)


def joined_labels(
    parts: list[Dataset], tree: Taxonomy | None
) -> tuple[list[object], Taxonomy | None]:
    """Return the labels of all parts, and their tree: the one given, or the tallest of theirs."""
    if len({part.is_tagged for part in parts}) > 1:
        raise InputError("Some of the data hold classes and some tags. Train on one kind.")
    labels = [label for part in parts for label in part.labels]
    if parts[0].is_tagged or not labels:
        return labels, None
    if tree is not None:
        return [label for part in parts for label in labels_in(part, tree)], tree
    if nested := [part.taxonomy for part in parts if part.taxonomy and part.taxonomy.height > 1]:
        return grown_tree(parts, max(nested, key=lambda own: own.height))
    known = set(labels)
    return [unquote(x) if isinstance(x, str) and unquote(x) in known else x for x in labels], None


def respell_tree(data: Dataset) -> Dataset:
    """Merge the nodes of its own tree that differ only in spelling, such as Bag/ and bag/."""
    if (tree := data.taxonomy) is None or data.is_tagged:
        return data
    path = {label: tree.path(label) for label in {*data.labels, *tree.leaves}}
    paths = [path[label] for label in [*data.labels, *tree.leaves]]
    if (respelled := respell_paths(paths)) == paths:
        return data
    labels, tree = labels_and_tree(respelled)
    return replace(data, labels=labels[: len(data)], taxonomy=tree)


def respell_tags(lists: list[list[str]], known: Iterable[str] = ()) -> list[list[str]]:
    spelling = spellings((tag for tags in lists for tag in tags), known)
    return [list(dict.fromkeys(spelling[tag] for tag in tags)) for tags in lists]


def fit_to_learn(data: Dataset) -> Dataset:
    """Refuse labels from which nothing can be learned, and settle their spelling."""
    labels, tree = data.labels, data.taxonomy
    if data.is_tagged:
        if len(data) < 2 or not any(labels):
            raise InputError("Training needs two images or more, and some of them must have tags.")
        if tree is None:
            labels, tree = keyword_tree(respell_tags(labels))
        else:
            tree._find(dict.fromkeys(tag for tags in labels for tag in tags))
        return replace(data, labels=labels, taxonomy=tree)
    if tree is None:
        labels = list(map(spellings(labels).get, labels))
    if len(set(labels)) < 2:
        raise InputError(f"Training needs two classes or more, but there is only {labels[0]!r}.")
    if tree is None or tree.height == 1:
        message = "Without taxonomy= (--taxonomy) or nested folders, all mistakes cost the same."
        warnings.warn(message, stacklevel=1)
    elif tree._heights[tree._find(set(labels))].all():
        message = f"No label is a leaf of the tree: {labels[0]!r} has classes below it."
        warnings.warn(f"{message} If another column holds them, use --label.", stacklevel=1)
    return replace(data, labels=labels)
