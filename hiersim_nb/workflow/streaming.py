"""Predictions that are written as they come, and can be resumed."""

import hashlib
import os
import warnings
import zlib
from collections.abc import Iterator
from itertools import chain, groupby, tee
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from .._core.arrays import FilePath
from .._core.estimators import configure, final_estimator
from .._core.messages import log
from .._io.cache import digest
from .._io.feature_files import FeatureFile
from .._io.files import is_stream, not_output
from .._io.jobs import Job, open_job
from .._io.keywords import write_sidecars
from .._io.output import csv_bytes
from .._io.overwriting import check_replaceable, note_answers
from .._io.tables import naming_file
from ..errors import InputError
from ..store import load
from ._batches import (
    Describing,
    batch_size,
    check_still_there,
    feature_files,
    input_paths,
    is_table,
    listed_photographs,
)
from ._data import check_request, networks_in, set_networks, tree_of
from ._described import row_names, split_model
from ._sorting import Sorter
from .using import predict_table


def _stamp(path: Path) -> list[int] | None:
    """Tell apart files of one name, as on two camera cards. A missing file has None."""
    try:
        with path.open("rb") as file:
            return [os.fstat(file.fileno()).st_size, zlib.crc32(file.read(2**14))]
    except (OSError, ValueError):
        return None


def _items(paths: list[Path], files: list[FeatureFile], out: Any, reading: Any) -> Iterator[Any]:
    for k, file in enumerate(files):
        yield from ([name, {}, k, row] for row, name in enumerate(row_names(file)))
    listed, again = tee(listed_photographs([] if files else paths, *reading))
    for path, (_, cells) in zip(not_output(out, (path for path, _ in listed)), again, strict=True):
        own: dict[str, str] = {}
        for heading, cell in cells:
            while heading in own:
                heading += "_"
            own[heading] = cell
        yield [str(path), own, _stamp(path)]


def _stored_rows(batch: list[Any], files: list[FeatureFile]) -> Any:
    runs = [(k, [item[3] for item in run]) for k, run in groupby(batch, lambda item: item[2])]
    return np.concatenate([files[k].rows(rows[0], rows[-1] + 1) for k, rows in runs])


def _as_text(table: pd.DataFrame, batch: list[Any], carried: list[str], known: Any) -> pd.DataFrame:
    table = table.round(4)
    if "unknown" in table:
        table["unknown"] = np.where(table["unknown"], "true", "false")
    if "tags" in table:
        separator = "; " if any(" " in str(tag) for tag in known) else " "
        table["tags"] = table["tags"].map(separator.join)
        if "probabilities" in table:
            table["probabilities"] = [
                separator.join(f"{p:.4f}" for p in own) for own in table["probabilities"]
            ]
        if "names" in table:
            table["names"] = table["names"].map("; ".join)
    for heading in carried:
        name = heading
        while name in table or (name != heading and name in carried):
            name = f"given_{name}"
        table[name] = [item[1].get(heading, "") for item in batch]
    return table


def _settings(path: FilePath, model: Any, files: list[FeatureFile]) -> dict[str, Any]:
    with Path(path).open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    networks = [[part._title(), part._settings()["precision"]] for part in networks_in(model)]
    features = [file.checksum for file in files]
    return {"model": checksum, "precision": networks, "features": features, "version": digest()}


def _run(
    job: Job, model: Any, files: Any, asked: Any, carried: Any, sorter: Any, xmp: bool
) -> None:
    (describer, head), last, failures = split_model(model), final_estimator(model), 0
    with Describing(None if files else describer, job.total, *job.progress[:2]) as describe:
        for batch in job.batches(batch_size()):
            given = _stored_rows(batch, files) if files else [item[0] for item in batch]
            (kept, X), rows = describe(given, skip=not files), []
            if kept:
                table = predict_table(head, X, **asked).assign(image=[batch[i][0] for i in kept])
                if sorter:
                    sorter(table)
                failures += write_sidecars(table, tree_of(last)) if xmp else 0
                table = _as_text(table, [batch[i] for i in kept], carried, last.classes_)
                rows = [table.columns] * (not job.progress.size) + list(table.to_numpy())
            check_still_there([] if files else [Path(item[0]) for item in batch if item[2]])
            job.write(csv_bytes(rows), len(batch), describe.skipped)
    if failures:
        warnings.warn(f"The keywords of {failures} images could not be written.", stacklevel=2)
    if sorter:
        log.info(str(sorter))


def write_predictions(
    model: FilePath,
    inputs: Any,
    out: FilePath | BinaryIO,
    *,
    resume: bool = False,
    top: int | None = None,
    accuracy: float | None = None,
    unknown: bool = False,
    allow: Any = None,
    probabilities: bool = False,
    xmp: bool = False,
    sort_into: FilePath | None = None,
    image: str | None = None,
    encoding: str | None = None,
    network: FilePath | None = None,
    precision: str | None = None,
    device: str = "cpu",
    n_jobs: int | None = -1,
    verbose: bool = False,
) -> int:
    """Write a model's answers as CSV, batch by batch, and return the number of rows.

    Parameters
    ----------
    model : path
        A model file.
    inputs : path or list of paths
        Photographs, folders and tables, or else .npz files of features. A photograph that cannot
        be read is logged and left out. A table's other columns are carried through.
    out : path or binary file
        A path is written only once the table is whole. Until then the rows are in `out.part`.
    resume : bool
        Whether to go on with a run that broke off. If there is none, it starts.
    top, accuracy, unknown, allow, probabilities
        As for `predict_table`.
    xmp : bool
        Also add the answers, as keywords, to a sidecar file beside each photograph.
    sort_into : path, optional
        Also copy the photographs as `sort_into` does. The default `accuracy` is then 0.95.
    image, encoding : str, optional
        A table's column of files, and its encoding, if they are not recognised.
    network : path, optional
        The folder to which the model's network has moved.
    precision, device, n_jobs, verbose
        How the photographs are described. By default the precision is the model's own.
    """
    fitted, paths = configure(load(model), n_jobs, device, verbose), input_paths(inputs)
    asked: dict[str, Any] = {"top": top, "accuracy": accuracy, "unknown": unknown, "allow": allow}
    asked["probabilities"] = probabilities
    with naming_file(model):
        last = check_request(fitted, **asked, sort_into=sort_into)
    set_networks(fitted, precision, network)
    files = feature_files(paths, fitted)
    list(not_output(out, [model, *paths]))
    if sort_into and hasattr(last, "predict_node"):
        asked["accuracy"] = accuracy or 0.95
    sorter, reading = None, (image, encoding)
    if sort_into:
        originals = [name for file in files for name in row_names(file)]
        if not all(isinstance(name, str) for name in originals):
            raise InputError("Sorting needs image files, but these features have no `paths`.")
        listed = (path for path, _ in listed_photographs([] if files else paths, *reading))
        sorter = Sorter(sort_into, chain(originals, listed), last.classes_)
    firsts = [next(_items([path], [], out, reading))[1] for path in paths if is_table(path)]
    carried = list(dict.fromkeys(heading for cells in firsts for heading in cells))
    settings = _settings(model, fitted, files) | asked | {"sort_into": str(sort_into), "xmp": xmp}
    settings["allow"] = None if allow is None else sorted(map(str, allow))

    items = _items(paths, files, out, reading)

    def gone(item: Any) -> bool:
        return not files and _stamp(Path(item[0])) is None

    table = Path(out) if isinstance(out, str | os.PathLike) and not is_stream(out) else None
    if table:
        check_replaceable(table, "a table of answers")
    with open_job(out, settings, items, resume, gone) as job:
        _run(job, fitted, files, asked, carried, sorter, xmp)
    if table:
        note_answers(table.resolve())
    return int(job.total - job.progress.skipped)
