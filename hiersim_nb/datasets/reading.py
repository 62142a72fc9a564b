"""The `Dataset`, and the reader of labelled photographs from class folders or a table."""

import os
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from .._core.arrays import in_batches, scratch_matrix
from .._core.messages import quote_some
from .._core.options import check_option
from .._core.trees import path_nodes
from .._core.types import Features, FilePath
from .._io.files import UNKNOWN, UNSURE, class_folders
from .._io.images import decodable_rows, find_photographs
from .._io.keywords import is_library, keyworded
from .._io.label_tables import read_label_table
from ..errors import InputError
from ..taxonomy.tree import Taxonomy


@dataclass(frozen=True, repr=False)
class Dataset:
    """Photographs and what is known about them.

    Attributes
    ----------
    paths : list
        The image files. Images in memory stand for themselves, and nameless features by number.
    labels : list
        The label of each, as text; or its list of tags.
    taxonomy : Taxonomy or None
        The tree of the folders, or of a table's ranks if it has any.
    groups : list of str or None
        The group of each, if the table has that column.
    columns : list of dict or None
        The other cells of each one's row, in a table of photographs to predict.
    features, describer
        A row of features for each, if they are described already, and the transformer that did it.
    """

    paths: list[Any]
    labels: list[Any]
    taxonomy: Taxonomy | None = None
    groups: Sequence[Any] | None = None
    columns: list[dict[str, object]] | None = None
    features: Features = None
    describer: object = None

    def __post_init__(self) -> None:
        for name in ["paths", "labels", "groups"]:  # they may come as arrays
            if not isinstance(values := vars(self)[name], list | None):
                vars(self)[name] = list(values)

    @property
    def is_tagged(self) -> bool:
        """Whether `labels` holds lists of tags."""
        return bool(self.labels) and isinstance(self.labels[0], list)

    @property
    def _names(self) -> list[FilePath | int]:
        """What a table calls each row: its path, or else its number."""
        named = str, os.PathLike, int
        return [x if isinstance(x, named) else k for k, x in enumerate(self.paths)]

    @property
    def _is_on_disk(self) -> bool:
        """Whether these are image files, which have yet to be decoded."""
        return self.features is None and all(isinstance(x, str | os.PathLike) for x in self.paths)

    @property
    def _has_pictures(self) -> bool:
        """Whether the photographs can be shown. The paths of features may be mere names."""
        return self.features is None or all(
            Path(x).is_file() if isinstance(x, str | os.PathLike) else not isinstance(x, int)
            for x in self.paths
        )

    def _take(self, rows: Sequence[int]) -> Self:
        """Return these rows, which are distinct and in order."""
        if len(rows) == len(self):
            return self
        X = self.features
        if isinstance(X, np.memmap):  # it may not fit in memory; "clip" copies without a buffer
            X = np.take(X, rows, 0, scratch_matrix(len(rows), X.shape[1], X.dtype), mode="clip")
        elif isinstance(X, list):  # images, for an estimator that describes them itself
            X = [X[k] for k in rows]
        elif X is not None:
            X = X.iloc[list(rows)] if hasattr(X, "iloc") else X[list(rows)]
        return replace(
            self,
            paths=[self.paths[k] for k in rows],
            labels=self.labels and [self.labels[k] for k in rows],
            groups=self.groups and [self.groups[k] for k in rows],
            columns=self.columns and [self.columns[k] for k in rows],
            features=X,
        )

    def _batches(self, size: int, start: int = 0) -> Iterator[Self]:
        return map(self._take, in_batches(range(start, len(self)), size))

    def _readable(self, n_jobs: int | None, verbose: bool) -> Self:
        """Try every file, and leave out with a warning those that cannot be decoded."""
        return self._take(decodable_rows(self.paths, n_jobs, verbose)) if self._is_on_disk else self

    def __len__(self) -> int:
        return len(self.paths)

    def __repr__(self) -> str:
        return f"Dataset({len(self)} images, taxonomy={self.taxonomy!r})"


class Reading(NamedTuple):
    """How files are read: the options of `read_dataset`, and then those of `Taxonomy.read`."""

    image: str | None = None
    label: str | None = None
    tags: str | None = None
    group: str | None = None
    separator: str | None = None
    encoding: str | None = None
    format: str | None = None
    columns: Sequence[str | int] | None = None
    names: FilePath | None = None
    lenient: bool = False  # whether some files that a table lists may be missing
    keywords: bool = True  # whether a folder may be recognised as one of keyworded photographs


def labels_and_tree(paths: list[tuple[str, ...]]) -> tuple[list[str], Taxonomy]:
    """Return each path's label (its last step, unless that is ambiguous) and the tree of all."""
    tree = Taxonomy.from_paths(distinct := list(dict.fromkeys(paths)))
    nodes = path_nodes((tree.names, tree.parents), distinct)
    label = dict(zip(distinct, map(tree._directory.label, nodes), strict=True))
    return [label[path] for path in paths], tree


def _read_folders(top: Path, reading: Reading) -> Dataset:
    found = list(find_photographs(top))
    if reading.tags or (reading.keywords and is_library(top, found)):
        tags = keyworded(top, [file for _, file in found])
        return Dataset(list(tags), list(tags.values()))
    if aside := [names[0] for names, _ in found if names[:1] in [(UNSURE,), (UNKNOWN,)]]:
        message = f"Left out {len(aside)} photographs in {quote_some(sorted(set(aside)))}."
        warnings.warn(f"{message} To use them, move them to their classes' folders.", stacklevel=3)
    place = {
        file: tuple(map(str.strip, names))
        for names, file in found
        if names and names[0] not in (UNSURE, UNKNOWN)
    }
    if not place:
        raise InputError(
            f"Put the photographs of {top} in a folder for each class, or give a table. "
            "None has keywords, apart from any that predict --xmp wrote."
        )
    if loose := [file.name for names, file in found if not names]:
        warnings.warn(f"In no class folder, and so left out: {quote_some(loose)}.", stacklevel=3)
    tops = {names[0].casefold() for names in place.values()}
    if tops & {"train", "training"} and tops & {"test", "testing", "val", "valid", "validation"}:
        message = f"{top} seems to hold splits, which are read as classes."
        warnings.warn(f"{message} Did you mean {top / 'train'}?", stacklevel=3)
    folders = class_folders(top)
    used = {names[: k + 1] for names in place.values() for k in range(len(names))}
    if empty := ["/".join(names) for names in folders if names not in used]:
        message = "Folders without photographs, which still count in the tree"
        warnings.warn(f"{message}: {quote_some(empty)}.", stacklevel=3)
    labels, tree = labels_and_tree([*place.values(), *folders])
    return Dataset(list(place), labels[: len(place)], tree)


def read_labels(path: Path, reading: Reading) -> Dataset:
    """Read a folder or a table, and decode no photograph."""
    image, label, tags, group, separator, encoding, *_ = reading
    named = {"image": image, "label": label, "tags": tags, "group": group}
    for name, value in (named | {"separator": separator, "encoding": encoding}).items():
        check_option(name, value, str | None, lambda text: text != "", "some text")
    if label and tags:
        raise InputError("Give label= (--label) or tags= (--tags), not both.")
    if group == "none":
        named["group"] = None
    if path.is_dir():
        if option := next((k for k, v in named.items() if v and (k, v) != ("tags", "xmp")), None):
            message = f"{option}= (--{option}) names a column of a table, but {path} is a folder."
            hint = " For its photographs' keywords, give xmp." if option == "tags" else ""
            raise InputError(message + hint)
        data = _read_folders(path, reading)
    else:
        files, found, groups = read_label_table(path, separator, encoding, reading.lenient, **named)
        if found.option == "tags":
            data = Dataset(files, found.values, None, groups)
        elif all(len(ranks) == 1 for ranks in found.values):
            data = Dataset(files, [ranks[0] for ranks in found.values], None, groups)
        else:
            data = Dataset(files, *labels_and_tree(list(map(tuple, found.values))), groups)
    return replace(data, groups=list(map(str, data.paths))) if group == "none" else data


def read_dataset(
    path: FilePath,
    *,
    image: str | None = None,
    label: str | None = None,
    tags: str | None = None,
    group: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    skip_unreadable: bool = False,
    n_jobs: int | None = -1,
    verbose: bool = False,
) -> Dataset:
    """Read class folders, a folder of keyworded photographs, or a table of labels or tags.

    Parameters
    ----------
    path : path
        The folder or the table.
    image, label, tags : str, optional
        The heading of the table's column of files, classes or tags. By default they are recognised.
        Several columns are listed with commas: for `label`, ranks or a column for each class.
        For a folder, `tags="xmp"` takes the photographs' keywords even if it has subfolders.
    group : str, optional
        The heading of its column of groups. "none" makes each photograph a group of its own, also
        in folders, so that no bursts are looked for.
    separator : str, optional
        The character between the tags in a cell, such as "," or " ". By default it is recognised.
    encoding : str, optional
        That of the table's text, such as "cp1254". By default it is recognised.
    skip_unreadable : bool
        Whether to decode every image now, and skip with a warning any that fail or have gone.
    n_jobs, verbose
        The threads for that check, and whether to show its progress.
    """
    reading = Reading(image, label, tags, group, separator, encoding, lenient=skip_unreadable)
    data = read_labels(Path(path), reading)
    return data._readable(n_jobs, verbose) if skip_unreadable else data
