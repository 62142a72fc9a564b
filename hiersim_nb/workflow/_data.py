"""Any input as a `Dataset`."""

import io
import json
import os
import warnings
from collections.abc import Iterable, Iterator, Sized
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils import check_consistent_length

from .._core.arrays import FilePath, scratch_matrix
from .._core.limits import check_classes
from .._core.options import check_option
from .._core.tags import indicator_matrix, tag_form
from .._core.validation import as_input_error, check_no_gaps
from .._io.feature_files import FeatureFile, is_feature_file
from .._io.files import replacing
from .._io.images import find_photographs, image_list, is_photograph
from .._io.label_tables import listed_files
from ..datasets.reading import Dataset, Reading, read_labels
from ..errors import InputError
from ..store._archive import read_model, write_model
from ..taxonomy.tree import Taxonomy
from ._copies import without_copies
from ._labels import joined_labels
from ._pages import write_table
from ._run import check_same_features

Source: TypeAlias = FilePath | pd.DataFrame | Dataset
Data: TypeAlias = object  # one source or several, a list of images, or a matrix of features


def _file_column(frame: pd.DataFrame, reading: Reading) -> object:
    """Return the heading of a DataFrame's photographs, or None if it holds features."""
    if reading.image is not None and reading.image not in frame:
        raise InputError(f"The DataFrame has no column {reading.image!r}.")
    found = (heading for heading, cells in frame.head().items() if any(map(is_photograph, cells)))
    return reading.image or next(found, None)


def find_sources(data: Data, reading: Reading) -> list[Source]:
    """Decide what an input is. Images and features in memory become a `Dataset` at once."""
    if isinstance(data, pd.DataFrame):
        is_matrix = _file_column(data, reading) is None
    else:
        is_matrix = getattr(data, "ndim", 0) == 2 and np.result_type(data).kind in "biuf"
    items = [data] if is_matrix or isinstance(data, _SOURCES) else image_list(data)
    if is_matrix or not all(isinstance(item, _SOURCES) for item in items):
        if not is_matrix and np.ndim(items[0]) != 1:
            return [Dataset(items, [])]
        X: Any = data if is_matrix else np.asarray(items)
        return [Dataset(list(range(X.shape[0])), [], features=X.tocsr() if issparse(X) else X)]
    sources = [item for item in items if isinstance(item, _SOURCES)]
    for path in sources:
        may_have_gone = sources[1:] and is_photograph(path)  # then it is skipped later
        if isinstance(path, str | os.PathLike) and not may_have_gone and not Path(path).exists():
            raise InputError(f"{path} does not exist.")
    return sources


_SOURCES = str, os.PathLike, pd.DataFrame, Dataset


def is_folder(source: Source) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).is_dir()


def is_table(source: Source) -> bool:
    if not isinstance(source, str | os.PathLike):
        return isinstance(source, pd.DataFrame)
    suffixes = ".csv", ".tsv", ".tab", ".txt", ".xlsx"
    return Path(source).suffix.lower() in suffixes and not is_folder(source)


def is_held(source: Source) -> bool:
    """Whether a source is read whole, and not row by row."""
    return isinstance(source, Dataset) or is_feature_file(source)


def list_photographs(
    sources: Iterable[Source], reading: Reading
) -> Iterator[tuple[FilePath, dict[str, object]]]:
    """Yield each photograph, with the other cells of its row if it is in a table."""
    for source in sources:
        if isinstance(source, Dataset):
            yield from ((path, {}) for path in source.paths)
        elif isinstance(source, pd.DataFrame):
            column = _files_of(source, reading)
            for row in source.to_dict("records"):
                yield row.pop(column), {str(heading): cell for heading, cell in row.items()}
        elif is_table(source):
            for path, pairs in listed_files(Path(source), reading.image, reading.encoding):
                cells: dict[str, object] = {}
                for heading, cell in pairs:
                    while heading in cells:
                        heading += "_"
                    cells[heading] = cell
                yield path, cells
        elif is_folder(source):
            yield from ((file, {}) for _, file in find_photographs(source))
        else:
            yield source, {}


def _files_of(frame: pd.DataFrame, reading: Reading) -> object:
    column = _file_column(frame, reading)
    if column is None or not all(isinstance(x, str | os.PathLike) for x in frame[column]):
        raise InputError("The DataFrame needs a column with the file of every photograph.")
    return column


def _read_frame(frame: pd.DataFrame, reading: Reading) -> Dataset:
    """Read a DataFrame as the table that it would be on disk. Its paths start from here."""
    column, frame = _files_of(frame, reading), frame.copy()
    given = {Path(path).absolute(): Path(path) for path in frame[column]}
    frame[column] = [Path(path).absolute() for path in frame[column]]
    with TemporaryDirectory() as folder:
        write_table(table := Path(folder, "DataFrame.csv"), frame)
        data = read_labels(table, reading._replace(image=str(column), encoding="utf-8"))
    return replace(data, paths=[given.get(path, path) for path in data.paths])


def _read_features(path: FilePath, labelled: bool) -> Dataset:
    file, describer = FeatureFile(path), None
    if "describer" in file.keys:
        describer = read_model(io.BytesIO(file.array("describer").tobytes()), path)
    names = file.texts("paths") or list(range(file.shape[0]))
    labels, groups = file.labels() if labelled else [], file.texts("groups")
    tree = Taxonomy(*json.loads(text[0])) if (text := file.texts("taxonomy", 1)) else None
    own_groups = groups and [group or None for group in groups]
    data = Dataset(names, labels, tree, own_groups, None, file.matrix(), describer)
    if "" not in labels:
        return data
    if not (kept := [k for k, label in enumerate(labels) if label != ""]):
        raise InputError(f"{path}: all its labels are blank.")
    message = f"{path}: skipped {len(labels) - len(kept)} of {len(labels)} rows"
    warnings.warn(f"{message}, which have no label.", stacklevel=1)
    return data._take(kept)


def write_features(path: FilePath, data: Dataset) -> None:
    """Write an .npz file. A row whose label is not known has a blank one."""
    arrays = {"X": data.features, "paths": list(map(str, data._names))}
    if any(isinstance(own, list) for own in data.labels):
        tags = sorted({tag for own in data.labels for tag in own})
        arrays["labelled"] = [own != "" for own in data.labels]
        arrays |= {"Y": indicator_matrix(data.labels, tags).view(np.uint8), "tags": tags}
    elif data.labels:
        arrays["y"] = data.labels
    if data.groups:
        arrays["groups"] = [group or "" for group in data.groups]
    if tree := data.taxonomy:
        arrays["taxonomy"] = [json.dumps([tree.names, tree.parents, tree.readable_names])]
    write_model(data.describer, saved := io.BytesIO(), Path(path).resolve().parent)
    arrays["describer"] = np.frombuffer(saved.getbuffer(), np.uint8)
    with replacing(path) as file:
        np.savez(file, **arrays)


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
    if is_photograph(source) or (isinstance(source, Dataset) and not source.labels):
        raise InputError("Give labels with the images; or a folder, a table or a Dataset.")
    if isinstance(source, Dataset):
        return source
    if is_feature_file(source):
        return _read_features(source, labelled=True)
    return read_labels(Path(source), reading)


def _with_labels(data: Dataset, labels: Any) -> Dataset:
    with as_input_error():
        check_consistent_length(data.paths, labels)
    check_option("labels", labels, Sized, len, "a list of one or more")
    if np.asarray(labels, object).ndim > 1 or any(
        isinstance(x, list | tuple | set) for x in labels
    ):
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
    return Dataset(paths, *joined_labels(parts, tree), groups, None, X, describer)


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
    if labelled and labels is None:
        parts = [read_labelled(source, reading, sources) for source in sources]
    elif any(map(is_held, sources)):
        parts = [_unlabelled(source, reading) for source in sources]
    else:
        listed = list(list_photographs(sources, reading))
        parts = [Dataset([path for path, _ in listed], [], columns=[row for _, row in listed])]
    if labels is not None:
        if any(map(_has_own_labels, sources)):
            raise InputError("A folder, a table or a Dataset has its own labels. Leave out labels.")
        parts = [_with_labels(join(parts), labels)]
    whole = join(parts, tree)
    check_classes([] if whole.is_tagged else whole.labels)
    if reading.group == "none":
        whole = replace(whole, groups=list(map(str, range(len(whole)))))
    return without_copies(whole, list(map(len, parts))) if once else whole


def _unlabelled(source: Source, reading: Reading) -> Dataset:
    if isinstance(source, Dataset):
        return replace(source, labels=[])
    if isinstance(source, str | os.PathLike) and is_feature_file(source):
        return _read_features(source, labelled=False)
    return Dataset([path for path, _ in list_photographs([source], reading)], [])


def _has_own_labels(source: Source) -> bool:
    if isinstance(source, Dataset):
        return bool(source.labels)
    if isinstance(source, pd.DataFrame):
        return source.shape[1] > 1
    return is_folder(source) or is_table(source) or is_feature_file(source)
