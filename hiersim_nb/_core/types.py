"""The types that pass between the layers: arrays, a model's answers, and its report."""

import os
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

if TYPE_CHECKING:
    from ..taxonomy.tree import Taxonomy

Matrix: TypeAlias = NDArray[np.floating[Any]]  # two dimensions
Vector: TypeAlias = NDArray[np.floating[Any]]  # one dimension
Indices: TypeAlias = NDArray[np.integer[Any]]  # positions of classes, rows or nodes
Folds: TypeAlias = list[tuple[Indices, Indices]]  # the training and held-out rows of each fold
Labels: TypeAlias = NDArray[Any]  # class labels in the user's own type
LabelsLike: TypeAlias = Collection[Hashable]  # labels or groups, as a list, an array or a Series
Pixels: TypeAlias = NDArray[np.uint8]  # an image, (height, width) or (height, width, 3)
Features: TypeAlias = Any  # (n, d): an array, a DataFrame or a sparse matrix
FilePath: TypeAlias = str | os.PathLike[str]
Seed: TypeAlias = int | np.random.RandomState | None
TagMatrix: TypeAlias = NDArray[np.bool]  # a row for each image, and a column for each tag
TagsLike: TypeAlias = Any  # lists of strings, a 0/1 matrix of any kind, or one label for each image


@dataclass(frozen=True)
class Answers:
    """A model's answers for a batch, with a row for each photograph. What it lacks is None."""

    scores: Matrix  # a column for each class or tag; the highest is best, and -inf is not allowed
    probabilities: Matrix | None = None
    tags: list[list[str]] | None = None  # a tagger's choice, the highest score first
    nodes: Labels | None = None  # the safe answers
    node_probabilities: Vector | None = None
    unknown: NDArray[np.bool] | None = None


class Bursts(NamedTuple):
    """Whether bursts of near-copies were found, and what validation kept together."""

    found: bool
    description: str


@dataclass
class Report:
    """What a model was trained on, and how good it proved. Its answers depend on none of this."""

    n_images: int | None = None
    bursts: Bursts | None = None
    held_out: dict[str, Any] | None = None  # the figures of cross-validation
    calibrated: dict[str, Any] | None = None  # those of the photographs that last calibrated it
    digests: NDArray[np.int64] | None = None  # of the training files and their features, sorted
    taxonomy: "Taxonomy | None" = None  # the tree that measures a method which ignores trees

    def _repr_html_(self) -> str:
        parts = {"held out": self.held_out, "calibrated since": self.calibrated}
        table = pd.DataFrame({name: pd.Series(own) for name, own in parts.items() if own})
        figures = table.filter(regex="n_images|accuracy$|loss|f1", axis=0)
        return figures.astype(float).round(3).to_html()
