"""A model's two halves, and a data set whose photographs are described already."""

import io
import json
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.pipeline import FeatureUnion, Pipeline

from .._core.arrays import FilePath, Matrix
from .._io.cache import digest
from .._io.feature_files import FeatureFile
from .._io.files import replacing
from ..datasets.reading import Dataset
from ..errors import InputError
from ..images._base import ImageTransformer
from ..store._archive import read_model, write_model
from ..taxonomy.tree import Taxonomy


def parts_of(model: Any) -> list[Any]:
    """Return an estimator and all those within it."""
    parts = [model, *model.get_params().values()] if hasattr(model, "get_params") else []
    return [part for part in parts if hasattr(part, "get_params")]


def reads_images(model: Any) -> bool:
    return any(isinstance(part, ImageTransformer) for part in parts_of(model))


def split_model(model: Any) -> tuple[Any, Any]:
    """Return the describer and the head. Either may be None."""
    steps = [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]
    k = max((k for k, step in enumerate(steps, 1) if reads_images(step)), default=0)
    if k in (0, len(steps)):
        return (model, None) if k and not hasattr(model, "predict") else (None, model)
    return steps[0] if k == 1 else model[:k], model[k:]


_HOW_IT_RUNS = {"n_jobs", "verbose", "device", "cache", "batch_size", "precision", "model"}
_HOW_IT_RUNS |= {"bundle_", "fingerprint_", "int8_cosine_", "revision_"}


def _identity(describer: Any) -> str:
    parts = [part for part in parts_of(describer) if not isinstance(part, Pipeline | FeatureUnion)]
    states = [
        {k: v for k, v in vars(p).items() if k[0] != "_" and k not in _HOW_IT_RUNS} for p in parts
    ]
    return digest(states)


def check_same_features(describer: Any, other: Any) -> None:
    if describer is not None and other is not None and _identity(describer) != _identity(other):
        raise InputError(
            "These features were made with another vocabulary, network or settings. "
            "Make them with hiersim embed --model MODEL."
        )


def describer_in(file: FeatureFile) -> Any:
    if "describer" not in file.keys:
        return None
    return read_model(io.BytesIO(file.array("describer").tobytes()), file.path)


@dataclass(frozen=True, repr=False)
class Described(Dataset):
    X: Any = None
    describer: Any = None  # if it is known

    def _readable(self, n_jobs: int | None = -1, verbose: bool = False) -> Self:
        return self

    @property
    def has_files(self) -> bool:
        return all(isinstance(path, str) and Path(path).is_file() for path in self.paths)


def features_for(describer: Any, photos: Dataset) -> Any:
    if isinstance(photos, Described):
        check_same_features(describer, photos.describer)
        return photos.X
    if describer is None:
        raise InputError(
            "Nothing is known to describe these photographs. Give an .npz of features."
        )
    return describer.transform(photos.paths)


def row_names(file: FeatureFile) -> list[Any]:
    return file.texts("paths") or list(range(file.shape[0]))


def read_described(path: FilePath) -> Described:
    file, tree = FeatureFile(path), None
    labels, names, groups = file.labels(), row_names(file), file.texts("groups")
    if text := file.texts("taxonomy", 1):
        tree = Taxonomy(*json.loads(text[0]))
    X, own_groups = file.matrix(), [group or None for group in groups] if groups else None
    if len(kept := [k for k, label in enumerate(labels) if label != ""]) < len(labels):
        if not kept:
            raise InputError(f"{path}: all its labels are blank.")
        message = f"{path}: skipped {len(labels) - len(kept)} of {len(labels)} rows"
        warnings.warn(f"{message}, which have no label.", stacklevel=1)
        for place, row in enumerate(kept):  # in place, since X may be larger than memory
            X[place] = X[row]
    columns: list[Any] = [own and [own[k] for k in kept] for own in (names, labels, own_groups)]
    return Described(columns[0], columns[1], tree, columns[2], X[: len(kept)], describer_in(file))


def write_described(path: FilePath, data: Dataset, X: Matrix, describer: Any) -> None:
    arrays: dict[str, Any] = {"X": X, "paths": list(map(str, data.paths))}
    if any(isinstance(own, list) for own in data.labels):
        arrays["labelled"] = [own != "" for own in data.labels]
        tags = {tag: k for k, tag in enumerate(sorted({t for own in data.labels for t in own}))}
        arrays |= {"Y": np.zeros((len(X), len(tags)), np.uint8), "tags": list(tags)}
        for row, own in zip(arrays["Y"], data.labels, strict=True):
            row[[tags[tag] for tag in own]] = 1
    elif data.labels:
        arrays["y"] = data.labels
    if data.groups:
        arrays["groups"] = [group or "" for group in data.groups]
    if tree := data.taxonomy:
        arrays["taxonomy"] = [json.dumps([tree.names, tree.parents, tree.readable_names])]
    write_model(describer, saved := io.BytesIO(), Path(path).resolve().parent)
    arrays["describer"] = np.frombuffer(saved.getbuffer(), np.uint8)
    with replacing(path) as file:
        np.savez(file, **arrays)
