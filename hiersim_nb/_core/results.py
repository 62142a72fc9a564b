"""What a model says of photographs, and what it knows of itself."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays import Labels, Matrix, Vector

if TYPE_CHECKING:
    from ..taxonomy.tree import Taxonomy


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
