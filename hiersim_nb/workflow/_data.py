"""Any input as a `Dataset`."""

import io
import json
import os
import warnings
from collections.abc import Iterable, Iterator, Sized
from dataclasses import replace
from itertools import compress, groupby
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.lib.npyio import NpzFile
from PIL.Image import Image
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length

from .._core.arrays import scratch_matrix
from .._core.options import check_classes
from .._core.tags import tag_form
from .._core.trees import label_text
from .._core.types import FilePath
from .._core.validation import as_input_error, check_no_gaps
from .._io.columns import Table
from .._io.feature_files import (
    is_feature_file,
    read_matrix,
    read_row_labels,
    read_texts,
    reading_features,
)
from .._io.folders import folder_cells
from .._io.images import find_photographs, image_list, is_photograph
from .._io.label_tables import listed_files, splits_of
from .._io.sources import Reading, in_split
from .._io.tables import Row, split_rows
from ..datasets.reading import Dataset, read_labels
from ..errors import InputError
from ..images._base import ImageTransformer
from ..store._archive import read_model
from ..taxonomy.tree import Taxonomy
from ._copies import without_copies
from ._labels import joined_labels
from ._pages import table_bytes
from ._run import check_same_features, parts_of

Source: TypeAlias = Path | pd.DataFrame | Dataset
Data: TypeAlias = object  # one source or several, a list of images, or a matrix of features


def _is_image(item: object) -> bool:
    if isinstance(item, str | os.PathLike):
        return is_photograph(item) and not Path(item).is_dir()
    return not isinstance(item, pd.DataFrame | Dataset)


def _file_column(frame: pd.DataFrame, reading: Reading) -> object:
    """Return the heading of a DataFrame's photographs, or None if it holds features."""
    found = (heading for heading, cells in frame.head().items() if any(map(is_photograph, cells)))
    if (column := reading.image or next(found, None)) is None:
        return None
    if column not in frame or not all(isinstance(x, str | os.PathLike) for x in frame[column]):
        raise InputError(f"The DataFrame needs a file in every row of its column {column!r}.")
    return column


def find_sources(data: Any, reading: Reading) -> list[Source]:
    """Decide what an input is. A list of images, or a matrix, becomes a `Dataset` at once."""
    if isinstance(data, pd.DataFrame):
        if _file_column(data, reading) is None:
            return [Dataset(list(range(len(data))), [], features=data)]
        return [data] if data.shape[1] > 1 else find_sources(data.iloc[:, 0], reading)
    if getattr(data, "ndim", 0) == 2 and (data.shape[1] > 1 or data.dtype.kind in "biuf"):
        X = data.tocsr() if issparse(data) else data
        return [Dataset(list(range(X.shape[0])), [], features=X)]
    if isinstance(data, Dataset):
        return [data]
    if isinstance(data, str | os.PathLike):
        if not Path(data).exists():
            raise InputError(f"{data} does not exist.")
        return [Dataset([Path(data)], []) if _is_image(data) else Path(data)]
    if not isinstance(data, Iterable | Image):
        raise InputError(f"Expected photographs, a folder, a table or features, not {data!r}.")
    items: list[Any] = image_list(data)
    if np.ndim(items[0]) == 1:  # a matrix as a list of rows
        return find_sources(np.asarray(items), reading)
    sources: list[Source] = []
    for are_images, some in groupby(items, _is_image):
        if are_images:  # a file among them that has gone is skipped later
            sources.append(Dataset(list(some), []))
        else:
            sources += [source for item in some for source in find_sources(item, reading)]
    return sources


def as_given(model: BaseEstimator, data: Any) -> Data:
    """Return data in memory as the features of a model that has none of our describers.

    Such a model may take anything, such as texts or a table, and gets it unchanged.
    """
    if parts_of(model, ImageTransformer) or issparse(data) or not isinstance(data, Sized):
        return data
    if isinstance(data, str) or not len(data):
        return data
    given = data if isinstance(data, Dataset) else Dataset(list(range(len(data))), [])
    if isinstance(data, Dataset):
        if data.features is not None or data._is_on_disk:
            return data
        alike = len({np.shape(item) for item in data.paths}) == 1
        data = np.asarray(data.paths) if alike else data.paths
    first: Any = None if isinstance(data, pd.DataFrame) else next(iter(data))
    names_file = isinstance(first, str) and (is_photograph(first) or os.path.exists(first))  # noqa: PTH110
    if names_file or isinstance(first, os.PathLike | Dataset | pd.DataFrame):
        return data
    paths = list(data) if np.ndim(first) > 1 else list(range(len(data)))  # a report shows images
    return replace(given, paths=paths, features=list(data) if isinstance(data, tuple) else data)


def is_folder(source: Source) -> bool:
    return isinstance(source, Path) and source.is_dir()


def is_table(source: Source) -> bool:
    if isinstance(source, Path) and not source.is_dir():
        return source.suffix.lower() in (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".json", ".jsonl")
    return isinstance(source, pd.DataFrame)


def may_have_labels(source: Source) -> bool:
    if isinstance(source, Dataset):
        return bool(source.labels)
    return is_folder(source) or is_table(source) or is_feature_file(source)


def list_photographs(source: Source, reading: Reading) -> Iterator[tuple[Any, dict[str, object]]]:
    """Yield each photograph, with the other cells of its row if it is in a table."""
    if not reading.split or isinstance(source, Dataset):
        return _all_photographs(source, reading)
    rows = list(_all_photographs(source, reading))
    texts = [Row(0, list(map(label_text, cells.values()))) for _, cells in rows]
    splits = splits_of(Table(list(rows[0][1]), texts))[1]
    return compress(rows, in_split(splits, reading, "The input"))


def _all_photographs(source: Source, reading: Reading) -> Iterator[tuple[Any, dict[str, object]]]:
    if isinstance(source, Dataset):
        yield from ((path, {}) for path in source.paths)
    elif isinstance(source, pd.DataFrame):
        column = _file_column(source, reading)
        for row in source.to_dict("records"):
            yield row.pop(column), {str(heading): cell for heading, cell in row.items()}
    elif is_table(source):
        for path, pairs in listed_files(source, reading):
            cells: dict[str, object] = {}
            for heading, cell in pairs:
                while heading in cells:
                    heading += "_"
                cells[heading] = cell
            yield path, cells
    elif source.is_dir():
        yield from ((file, folder_cells(x, reading)) for x, file in find_photographs(source))
    else:
        yield source, {}


def _read_frame(frame: pd.DataFrame, reading: Reading) -> Dataset:
    """Read a DataFrame as the table that it would be on disk. Its paths start from here."""
    numbers = frame.select_dtypes(["number", "bool"])
    text = table_bytes(frame.convert_dtypes()).decode(errors="surrogateescape")
    reading = reading._replace(image=str(_file_column(frame, reading)))
    data = read_labels(split_rows(text, ","), reading)
    for _, cells in [] if data.is_tagged or data.taxonomy else numbers.convert_dtypes().items():
        values = {label_text(value): value for value in cells.dropna().tolist()}
        if values.keys() == set(data.labels):  # labels that were numbers stay numbers
            return replace(data, labels=[values[label] for label in data.labels])
    return data


def _read_features(path: FilePath, labelled: bool) -> Dataset:
    with reading_features(path), Path(path).open("rb") as stream, NpzFile(stream) as file:
        n = len(X := read_matrix(file))
        names, groups = (read_texts(file, key, n) for key in ["paths", "groups"])
        labels, text = read_row_labels(file, n) if labelled else [], read_texts(file, "taxonomy", 1)
        saved = file["describer"].tobytes() if "describer" in file else None
    describer = saved and read_model(io.BytesIO(saved), path)
    tree, own = Taxonomy(*json.loads(text[0])) if text else None, [x or None for x in groups or []]
    data = Dataset([*(names or range(n))], labels, tree, own or None, None, X, describer)
    if "" not in labels:
        return data
    if not (kept := [k for k, label in enumerate(labels) if label != ""]):
        raise InputError(f"{path}: all its labels are blank.")
    message = f"{path}: skipped {len(labels) - len(kept)} of {len(labels)} rows"
    warnings.warn(f"{message}, which have no label.", stacklevel=1)
    return data._take(kept)


def read_labelled(source: Source, reading: Reading, others: list[Source]) -> Dataset:
    """Read one source with its labels, and with the options that apply to it among the `others`."""
    if is_folder(source) and not all(map(is_folder, others)):  # the headings are the tables'
        tags = "xmp" if reading.tags == "xmp" else None
        group = "none" if reading.group == "none" else None
        reading = reading._replace(image=None, label=None, tags=tags, group=group)
    elif reading.tags == "xmp" and not is_folder(source) and any(map(is_folder, others)):
        reading = reading._replace(tags=None)
    if isinstance(source, pd.DataFrame):
        return _read_frame(source, reading)
    if isinstance(source, Path):
        is_features = is_feature_file(source)
        return _read_features(source, True) if is_features else read_labels(source, reading)
    if source.labels:
        return source
    raise InputError("Give labels with the images; or a folder, a table or a Dataset.")


def _read_unlabelled(source: Source, reading: Reading) -> Dataset:
    if isinstance(source, Dataset):
        return replace(source, labels=[])
    if isinstance(source, Path) and is_feature_file(source):
        return _read_features(source, False)
    rows = list(list_photographs(source, reading))
    return Dataset([path for path, _ in rows], [], columns=[cells for _, cells in rows])


def _with_labels(data: Dataset, labels: Any) -> Dataset:
    with as_input_error():
        check_consistent_length(data.paths, labels)
    nested = any(isinstance(label, list | tuple | set) for label in labels)
    if nested or np.asarray(labels, object).ndim > 1:
        if tag_form(labels) != "lists":
            raise InputError("Give each image's tags as a list of strings.")
        return replace(data, labels=[list(tags) for tags in labels])
    check_no_gaps(labels)
    return replace(data, labels=list(labels))


def join(parts: list[Dataset], tree: Taxonomy | None = None) -> Dataset:
    """Return the rows of all the parts, with labels that are matched to one tree."""
    if len(parts) == 1:
        return parts[0]
    if len({part.features is None for part in parts}) > 1:
        raise InputError("Give either photographs or .npz files of features, not both.")
    paths, X = [path for part in parts for path in part.paths], None
    if parts[0].features is not None:
        matrices = [np.asarray(part.features) for part in parts]
        if len(widths := {matrix.shape[1] for matrix in matrices}) > 1:
            raise InputError(f"The files have different numbers of features: {sorted(widths)}.")
        check_same_features(*(part.describer for part in parts))
        X = scratch_matrix(len(paths), widths.pop(), np.result_type(*matrices))
        np.concatenate(matrices, out=X)
    groups = None
    if any(part.groups for part in parts):  # bursts are still looked for where the group is None
        groups = [group for part in parts for group in part.groups or [None] * len(part)]
    describer = next((part.describer for part in parts if part.describer is not None), None)
    columns = [cells for part in parts for cells in part.columns or [{}] * len(part)]
    return Dataset(paths, *joined_labels(parts, tree), groups, columns, X, describer)


def as_dataset(
    data: Data,
    labels: object,
    reading: Reading,
    *,
    labelled: bool = True,
    tree: Taxonomy | None = None,
    once: bool = False,
) -> Dataset:
    """Return any input as one `Dataset`. No photograph is decoded.

    Unless it is to be `labelled`, a folder or a table only lists photographs. Several sources have
    their labels matched to `tree`, or to one of their own. With `once`, copies count once.
    """
    sources = find_sources(data, reading)
    if labels is not None and any(map(may_have_labels, sources)):
        raise InputError("A folder, a table or a Dataset has its own labels. Leave out labels.")
    if labelled and labels is None:
        parts = [read_labelled(source, reading, sources) for source in sources]
    else:
        parts = [_read_unlabelled(source, reading) for source in sources]
    if labels is not None:
        parts = [_with_labels(join(parts), labels)]
    if not (whole := join(parts, tree)):
        raise InputError("There are no images.")
    check_classes([] if whole.is_tagged else whole.labels)
    if reading.group == "none":
        whole = replace(whole, groups=list(map(str, range(len(whole)))))
    return without_copies(whole, list(map(len, parts))) if once else whole


def full_paths(data: Dataset) -> list[object]:
    """Return what tells the rows apart: a file's full path, with no link followed."""
    named = str, os.PathLike
    return [os.path.abspath(x) if isinstance(x, named) else id(x) for x in data.paths]  # noqa: PTH100


def each_file_once(inputs: Data, reading: Reading) -> Dataset:
    data = as_dataset(inputs, None, reading, labelled=False)
    first: dict[object, int] = {}
    for row, place in enumerate(full_paths(data)):
        first.setdefault(place, row)
    return data._take(list(first.values())) if data._is_on_disk else data
