"""How a job runs, and the parts of the model that it runs."""

import os
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar

from sklearn.base import BaseEstimator
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils.validation import check_is_fitted

from .._core.estimators import Model, configure
from .._core.options import RUN_OPTIONS
from .._core.types import FilePath
from .._io.cache import digest
from .._io.sources import Reading
from ..errors import InputError
from ..images._base import ImageTransformer
from ..images._weights import hash_weights
from ..images.pretrained import PretrainedFeatures
from ..store import load
from ..taxonomy.tree import Taxonomy

ModelSource: TypeAlias = BaseEstimator | FilePath
_Part = TypeVar("_Part")


class Run(NamedTuple):
    """The options that say how a job runs. None of them is saved with a model but the precision."""

    n_jobs: int | None = -1
    device: str = "cpu"
    precision: str | None = None  # None keeps a network's own
    network: FilePath | None = None  # the folder to which it has moved
    cache: FilePath | None = None
    verbose: bool = False

    def apply(self, model: BaseEstimator) -> BaseEstimator:
        """Set these options on all parts of the model."""
        networks = parts_of(model, PretrainedFeatures)
        if self.precision:
            for network in networks:
                network.set_params(precision=self.precision)
        if self.network:
            _move_network(networks, Path(self.network))
        return configure(model, self.n_jobs, self.device, self.verbose, self.cache)


def _move_network(networks: list[PretrainedFeatures], folder: Path) -> None:
    if not networks:
        raise InputError("network= (--network) is for a model with a network, and this has none.")
    if not (folder / "config.json").is_file():
        raise InputError(f"{folder} is not a network's folder: it has no config.json.")
    weights = hash_weights(folder) if networks[1:] else ""
    moved = [network for network in networks if network.weights_hash_ == weights]
    for network in moved or networks[:1]:  # each checks its weights when it is loaded
        network.set_params(model=str(folder.resolve()))


def split_options(options: dict[str, Any]) -> tuple[Reading, Run]:
    """Sort the keywords that all functions share."""
    if unknown := options.keys() - {*Reading._fields, *Run._fields}:
        raise TypeError(f"There is no option {min(unknown)!r}.")
    reading = {key: value for key, value in options.items() if key in Reading._fields}
    return Reading(**reading), Run(**{k: v for k, v in options.items() if k not in reading})


def open_model(model: ModelSource, run: Run) -> BaseEstimator:
    """Return the model, ready to run. One in memory is copied if the run would change it."""
    if isinstance(model, str | os.PathLike):
        return run.apply(load(model))
    if not isinstance(model, BaseEstimator):
        raise InputError(f"Expected a fitted model or its file, not {model!r}.")
    check_is_fitted(model)
    return model if run == Run() else run.apply(deepcopy(model))


def parts_of(model: object, kind: type[_Part]) -> list[_Part]:
    """Return the estimators of this kind that a model is or holds."""
    parts = [model, *model.get_params().values()] if isinstance(model, BaseEstimator) else []
    return [part for part in parts if isinstance(part, kind)]


def split_model(model: BaseEstimator) -> tuple[BaseEstimator | None, BaseEstimator | None]:
    """Return the describer, from photographs to features, and the head, from those to answers."""
    steps = [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]
    k = max((k for k, step in enumerate(steps, 1) if parts_of(step, ImageTransformer)), default=0)
    if k in (0, len(steps)):
        return (model, None) if k and not hasattr(model, "predict") else (None, model)
    return steps[0] if k == 1 else model[:k], model[k:]


def tree_of(estimator: BaseEstimator) -> Taxonomy | None:
    """Return the tree that an estimator was trained with, or is measured by."""
    measured_by = estimator.report_.taxonomy if isinstance(estimator, Model) else None
    return getattr(estimator, "taxonomy", None) or measured_by


_HOW_IT_RUNS = RUN_OPTIONS | {"precision", "model"}
_HOW_IT_RUNS |= {"bundle_", "fingerprint_", "int8_cosine_", "revision_"}


def _identity(describer: BaseEstimator) -> str:
    parts = parts_of(describer, BaseEstimator)
    states = (vars(part) for part in parts if not isinstance(part, Pipeline | FeatureUnion))
    return digest([{k: x[k] for k in x if k[0] != "_" and k not in _HOW_IT_RUNS} for x in states])


def check_same_features(*describers: BaseEstimator | None) -> None:
    """Two vocabularies give features of one width, and a head would answer nonsense unawares."""
    known = [describer for describer in describers if describer is not None]
    if known[1:] and len(set(map(_identity, known))) > 1:
        raise InputError(
            "These features were made with another vocabulary, network or settings. "
            "Make them with hiersim embed --model MODEL."
        )
