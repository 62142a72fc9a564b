"""The `Dataset`, and the reader of labelled photographs from class folders or a table."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from .._core.arrays import in_batches, scratch_matrix
from .._core.options import check_option
from .._core.trees import path_nodes
from .._core.types import Features, FilePath
from .._io.folders import read_folders
from .._io.images import decodable_rows
from .._io.label_tables import read_label_table
from .._io.sources import Reading
from .._io.tables import Row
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
    columns: list[dict[str, Any]] | None = None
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

    @property
    def _picked(self) -> list[str]:
        """How `review` chose each photograph, which is blank if it did not."""
        return [cells.get("picked", "") for cells in self.columns or [{}] * len(self)]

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

    def _repr_html_(self) -> str:
        counts = pd.Series(self.labels, name="label").explode().value_counts()
        return f"<p>{self!r}</p>{counts.to_frame('photographs').to_html(max_rows=30)}"

    def __repr__(self) -> str:
        return f"Dataset({len(self)} images, taxonomy={self.taxonomy!r})"


def labels_and_tree(paths: list[tuple[str, ...]]) -> tuple[list[str], Taxonomy]:
    """Return each path's label (its last step, unless that is ambiguous) and the tree of all."""
    tree = Taxonomy.from_paths(distinct := list(dict.fromkeys(paths)))
    nodes = path_nodes((tree.names, tree.parents), distinct)
    label = dict(zip(distinct, map(tree._directory.label, nodes), strict=True))
    return [label[path] for path in paths], tree


def read_labels(source: Path | list[Row], reading: Reading) -> Dataset:
    """Read a folder, a table or the rows of one, and decode no photograph."""
    for name in [*reading.headings(), "separator", "encoding", "folders", "split"]:
        check_option(name, getattr(reading, name), str | None, lambda text: text != "", "some text")
    if reading.label and reading.tags:
        raise InputError("Give label= (--label) or tags= (--tags), not both.")
    alone, classes = reading.group == "none", list[tuple[str, ...]]()
    reading = reading._replace(group=None) if alone else reading
    if isinstance(source, Path) and source.is_dir():
        named = reading.headings().items()
        if option := next((k for k, v in named if v and (k, v) != ("tags", "xmp")), None):
            message = f"{option}= (--{option}) names a column of a table, but {source} is a folder."
            hint = " For its photographs' keywords, give xmp." if option == "tags" else ""
            raise InputError(message + hint)
        files, found, groups, classes = read_folders(source, reading)
    else:
        files, found, groups = read_label_table(source, reading)
    columns = [{"picked": way} for way in found.picked] or None
    data = Dataset(files, found.values, None, list(map(str, files)) if alone else groups, columns)
    if found.tagged:
        return data
    if not classes and not found.common and all(len(path) == 1 for path in found.values):
        return replace(data, labels=[path[0] for path in found.values])
    labels, tree = labels_and_tree([*map(tuple, found.values), *classes])
    tree = replace(tree._named(found.common), ranks=found.ranks)
    return replace(data, labels=labels[: len(files)], taxonomy=tree)


def read_dataset(
    path: FilePath,
    *,
    image: str | None = None,
    label: str | None = None,
    tags: str | None = None,
    group: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    folders: str | None = None,
    split: str | None = None,
    root: FilePath | None = None,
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
        Several columns are listed with commas: folders and a file, ranks, or a column a class.
        For a folder, `tags="xmp"` takes the photographs' keywords even if it has subfolders.
    group : str, optional
        The heading of its columns of groups. "none" makes each photograph a group of its own, also
        in folders, so that no bursts are looked for.
    separator : str, optional
        The character between the tags in a cell, such as "," or " ". By default it is recognised.
    encoding : str, optional
        That of the table's text, such as "cp1254". By default it is recognised.
    folders : str, optional
        What each level of folders is, such as "group,label": rank, label, group, split or skip.
    split : str, optional
        Which split to take, or "all". By default, the training split if there are several.
    root : path, optional
        The folder from which a table's paths start, if that is not found.
    skip_unreadable : bool
        Whether to decode every image now, and skip with a warning any that fail or have gone.
    n_jobs, verbose
        The threads for that check, and whether to show its progress.
    """
    reading = Reading(image, label, tags, group, separator, encoding, folders, split, root)
    data = read_labels(Path(path), reading._replace(lenient=skip_unreadable))
    return data._readable(n_jobs, verbose) if skip_unreadable else data
