"""The photographs of a job, and their features batch by batch, without the unreadable ones."""

import logging
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
from joblib import cpu_count

from .._core.arrays import Matrix, in_batches, scratch_matrix
from .._core.cluster import dask_backend
from .._core.messages import progress_bar
from .._io.feature_files import FeatureFile, is_feature_file
from .._io.images import decoding_faults, find_photographs, is_photograph
from .._io.label_tables import listed_files
from .._io.tables import naming_file
from ..errors import InputError
from ..images._base import ImageTransformer
from ._described import (
    check_same_features,
    describer_in,
    parts_of,
    reads_images,
    split_model,
)


def input_paths(inputs: Any) -> list[Path]:
    paths = [Path(x) for x in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
    if not paths:
        raise InputError("There are no images.")
    for path in paths:  # a photograph among others may have gone, and is then skipped
        if not path.exists() and not (paths[1:] and is_photograph(path)):
            raise InputError(f"{path} does not exist.")
    return paths


def is_table(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv", ".tab", ".txt", ".xlsx") and not path.is_dir()


def listed_photographs(
    inputs: Iterable[Path], image: str | None, encoding: str | None
) -> Iterator[tuple[Path, list[tuple[str, str]]]]:
    """Yield each photograph, with the other headings and cells of its row, if it has one."""
    for path in inputs:
        if is_table(path):
            yield from listed_files(path, image, encoding)
        elif path.is_dir():
            yield from ((file, []) for _, file in find_photographs(path))
        else:
            yield path, []


def feature_files(inputs: Sequence[Path], model: Any) -> list[FeatureFile]:
    """Open the inputs, if they are features. If they are photographs, check for a describer."""
    files = [FeatureFile(path) for path in inputs if is_feature_file(path)]
    if files and len(files) < len(inputs):
        raise InputError("Give either photographs or .npz files of features, not both.")
    if not files and not reads_images(model):
        raise InputError("The model does not go from photographs. Give it an .npz of features.")
    for file in files:
        with naming_file(file.path):
            check_same_features(split_model(model)[0], describer_in(file))
    return files


def batch_size() -> int:
    return 4096 if dask_backend() else max(256, 64 * cpu_count())


class Describing:
    """Within this context, one progress bar takes the place of the describer's own."""

    def __init__(self, describer: Any, total: int, done: int = 0, skipped: int = 0) -> None:
        parts = [part for part in parts_of(describer) if isinstance(part, ImageTransformer)]
        self.describer, self.total, self.skipped, self.fault = describer, total, skipped, ""
        self.talkative = [part for part in parts if part.verbose]
        self.n_jobs = parts[0].n_jobs if parts else 1
        title = " + ".join(part._title() for part in parts)
        self.bar = progress_bar(title, "images", bool(self.talkative), total, done)

    def __enter__(self) -> Self:
        for part in self.talkative:
            part.verbose = False
        return self

    def __exit__(self, error: Any, *_: Any) -> None:
        self.bar.close()
        for part in self.talkative:
            part.verbose = True
        if not error and self.skipped == self.total:
            raise InputError(f"None of the images can be read. {self.fault}")
        if not error and self.skipped > max(10, self.total / 2):
            raise InputError(
                f"{self.skipped} of {self.total} images cannot be read. Is their drive there? "
                f"If so, leave them out. {self.fault}"
            )
        if not error and self.skipped:
            warnings.warn(f"Skipped {self.skipped} of {self.total} images.", stacklevel=3)

    def __call__(self, images: Any, skip: bool = True) -> tuple[list[int], Any]:
        """Return the positions of the images that can be read, and their features."""
        count, X = images.shape[0] if hasattr(images, "shape") else len(images), None
        wary = skip and (self.fault or self.describer is None)
        faults = decoding_faults(images, self.n_jobs, False) if wary else [""] * count
        while X is None and (kept := [i for i, fault in enumerate(faults) if not fault]):
            try:
                some = [images[i] for i in kept] if any(faults) else images
                X = some if self.describer is None else self.describer.transform(some)
            except (InputError, OSError) as error:
                if not skip or isinstance(error, ConnectionError):
                    raise
                if (faults := decoding_faults(images, self.n_jobs, False)).count("") >= len(kept):
                    raise  # no file is to blame
        for fault in filter(None, faults):
            logging.getLogger("hiersim_nb").warning(fault)
            self.skipped, self.fault = self.skipped + 1, self.fault or fault
        self.bar.update(count)
        return kept, X


def _has_gone(path: Path) -> bool:
    try:
        with suppress(PermissionError), path.open("rb") as file:
            file.read(1)
    except OSError:
        return True
    return False


def check_still_there(paths: Sequence[Path]) -> None:
    """Fail if more than a stray few of a batch, which was there at the start, have gone."""
    gone = list(filter(_has_gone, paths))
    folders = {path.parent for path in gone}
    if len(gone) > 10 or not all(f.is_dir() and any(f.iterdir()) for f in folders):
        raise OSError(
            f"{len(gone)} photographs have gone since the run began, such as {gone[0]}. "
            "Is their drive still there? Once it is back, run the command again; "
            "predict --out goes on from here with --resume."
        )


def describe_all(describer: Any, paths: Sequence[Path]) -> tuple[list[Path], Matrix]:
    """Return the photographs that can be read, and their features."""
    found: list[Path] = []
    X: Matrix = np.empty((0, 0))
    there = set(filter(os.path.exists, paths))
    with Describing(describer, len(paths)) as describe:
        for batch in in_batches(paths, batch_size()):
            kept, features = describe(batch)
            check_still_there([path for path in batch if path in there])
            if kept:
                X = X if found else scratch_matrix(len(paths), features.shape[1])
                X[len(found) : len(found) + len(kept)] = features
                found += [batch[i] for i in kept]
    return found, X[: len(found)]
