"""The loop over batches: from photographs to features, without those that cannot be read."""

import os
import warnings
from collections.abc import Container, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from joblib import cpu_count
from sklearn.base import BaseEstimator

from .._core.arrays import scratch_matrix
from .._core.estimators import last_step
from .._core.messages import log, progress_bar
from .._core.parallel import dask_backend
from .._core.types import Features
from .._io.images import decoding_faults
from ..datasets.reading import Dataset
from ..errors import InputError
from ..images._base import ImageTransformer
from ._run import check_same_features, parts_of, split_model

UNREADABLE = InputError, FileNotFoundError, PermissionError  # what a describer raises for a file


def batch_size() -> int:
    """A batch gives every core several tasks."""
    return 4096 if dask_backend() else max(256, 64 * cpu_count())


def check_input(model: BaseEstimator, data: Dataset | None) -> None:
    """Refuse data that the model cannot take. None stands for photographs."""
    if data is not None and data.features is not None:
        check_same_features(split_model(model)[0], data.describer)
    elif not parts_of(model, ImageTransformer) and hasattr(model, "n_features_in_"):
        raise InputError("The model does not go from photographs. Give it an .npz of features.")


def _has_gone(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            file.read(1)
    except OSError as error:
        return not isinstance(error, PermissionError)
    return False


def _readable(
    batch: Dataset, n_jobs: int | None, faults: list[str], missing: Container[object]
) -> Dataset:
    """Return the photographs that can be read, and add to `faults` why the others cannot.

    One that was deleted during the run is skipped. But if many or a whole folder have gone, a card
    was pulled or a share dropped. A result from the rest would look whole, so the run fails.
    """
    found = decoding_faults(batch.paths, n_jobs, False)
    failed = [path for path, fault in zip(batch.paths, found, strict=True) if fault]
    gone = [Path(path) for path in failed if path not in missing and _has_gone(Path(path))]
    if len(gone) > 10 or not all(p.parent.is_dir() and any(p.parent.iterdir()) for p in gone):
        raise OSError(
            f"{len(gone)} photographs have gone since the run began, such as {gone[0]}. "
            "Is their drive still there? Once it is back, run the command again; "
            "predict --out goes on from here with --resume."
        )
    for fault in filter(None, found):
        log.warning(fault)
        faults.append(fault)
    return batch._take([k for k, fault in enumerate(found) if not fault])


def describe_batches(
    model: BaseEstimator,
    batches: Iterable[Dataset],
    total: int,
    missing: Container[object],
    done: int = 0,
    skipped: int = 0,
) -> Iterator[tuple[Dataset, Features, int]]:
    """Yield each batch's readable rows, what the last estimator takes for them, and its full size.

    The `missing` files were not there at the start. A resumed job has `done` and `skipped` some.
    Files are trusted, and so decoded once, until one has failed; from then on each is tried first.
    """
    describer, head = split_model(model)
    readers, faults = parts_of(describer, ImageTransformer), list[str]()
    talkative = [reader for reader in readers if reader.verbose]
    title = " + ".join(reader._title() for reader in readers)
    n_jobs = readers[0].n_jobs if readers else 1

    def features(batch: Dataset) -> Features:
        if batch.features is not None or not batch:
            return batch.features
        return batch.paths if describer is None else describer.transform(batch.paths)

    with progress_bar(title, "images", bool(talkative), total, done) as bar, ExitStack() as undo:
        for reader in talkative:  # one bar takes the place of theirs
            undo.callback(reader.set_params, verbose=True)
            reader.set_params(verbose=False)
        for batch in batches:
            size = len(batch)
            if batch._is_on_disk and (faults or describer is None):
                batch = _readable(batch, n_jobs, faults, missing)
            try:
                X = features(batch)
            except UNREADABLE:
                rest = _readable(batch, n_jobs, faults, missing) if batch._is_on_disk else batch
                if len(rest) == len(batch):
                    raise  # no file is to blame
                batch, X = rest, features(rest)
            bar.update(size)
            yield batch, last_step(head, X)[1] if batch else None, size
    skipped, first = skipped + len(faults), "".join(faults[:1])
    if skipped == total:
        raise InputError(f"None of the images can be read. {first}")
    if skipped > max(10, total / 2):
        message = f"{skipped} of {total} images cannot be read. Is their drive there?"
        raise InputError(f"{message} If so, leave them out. {first}")
    if skipped:
        warnings.warn(f"Skipped {skipped} of {total} images.", stacklevel=1)


def each_batch(model: BaseEstimator, data: Dataset) -> Iterator[tuple[Dataset, Features]]:
    """Yield the readable rows in batches, with what the model's last estimator takes for them."""
    check_input(model, data)
    files = data.paths if data._is_on_disk else []
    missing = {path for path in files if not os.path.exists(path)}  # noqa: PTH110 (any name will do)
    for batch, X, _ in describe_batches(model, data._batches(batch_size()), len(data), missing):
        if batch:
            yield batch, X


def describe_all(model: BaseEstimator, data: Dataset) -> tuple[Dataset, Features]:
    """Return all that `each_batch` yields in one piece, which is kept in a file if it is large."""
    describer, head = split_model(model)
    if describer is None or data.features is not None:
        check_input(model, data)
        data = data._readable(-1, False)
        return data, last_step(head, data.paths if data.features is None else data.features)[1]
    X, found = np.empty((0, 0), np.float32), list[object]()
    for batch, features in each_batch(describer, data):
        X = X if found else scratch_matrix(len(data), features.shape[1])
        X[len(found) : len(found) + len(batch)] = features
        found += batch.paths
    if len(found) < len(data):
        readable = set(found)
        data = data._take([k for k, path in enumerate(data.paths) if path in readable])
    return data, last_step(head, X[: len(found)])[1]
