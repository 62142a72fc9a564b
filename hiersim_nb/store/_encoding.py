"""A model as JSON data and a list of arrays, and back. Only listed classes are ever built."""

import io
import math
import os
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline

from .._core.options import RUN_OPTIONS
from .._core.registry import CLASSIFIERS, FEATURES, TAGGERS, UNNAMED, import_class
from .._core.types import Bursts, Report
from .._io.cache import Entries, default_cache
from .._io.images import WHITES
from ..errors import InputError
from ..taxonomy.tree import Taxonomy
from ._upgrade import upgrade

_CONTAINERS = {  # their other parameters vary with scikit-learn's version
    FrozenEstimator: ["estimator"],
    Pipeline: ["steps"],
    FeatureUnion: ["transformer_list", "transformer_weights"],
}
_SOURCES = [*CLASSIFIERS.values(), *TAGGERS.values(), *FEATURES.values(), *UNNAMED]
CLASSES = {source.partition(":")[2]: source for source in _SOURCES}


def _listed_class(name: str) -> Any:
    """Return the class that a model file may hold under this name, or None."""
    containers = {cls.__name__: cls for cls in _CONTAINERS}
    return import_class(CLASSES[name]) if name in CLASSES else containers.get(name)


def saved_attributes(cls: type) -> set[str]:
    """Return the fitted attributes that a class and its bases declare, and scikit-learn's own."""
    declared = {name for base in cls.__mro__ for name in vars(base).get("_saved", ())}
    inputs = [] if cls in _CONTAINERS else ["n_features_in_", "feature_names_in_"]
    return {*declared, *inputs, "_sklearn_output_config"}


@dataclass
class Encoder:
    """Turns a model into JSON data, for a file in the folder `home`, and collects its arrays."""

    home: Path
    arrays: list[NDArray[Any]] = field(default_factory=list)

    def encode(self, value: Any) -> Any:
        match value:
            case np.number() | np.bool() | np.str_():
                return value.item()
            case None | bool() | int() | float() | str():
                return value
            case list():
                return [self.encode(item) for item in value]
            case Report():
                return {"report": self.encode(vars(value))}
            case Bursts():
                return {"bursts": list(value)}
            case tuple() | range():
                return {"tuple": self.encode(list(value))}
            case dict():
                return {"dict": [self.encode(list(pair)) for pair in value.items()]}
            case np.ndarray() if value.dtype == object:  # labels; as .npy these would be pickled
                return {"objects": self.encode(list(value))}
            case np.ndarray():
                self.arrays.append(value)
                return {"array": f"arrays/{len(self.arrays) - 1}.npy"}
            case pd.DataFrame():
                parts = [value.to_numpy(float), list(value.index), list(value.columns)]
                return {"table": self.encode(parts)}
            case np.random.RandomState():
                return {"random_state": self.encode(list(value.get_state()))}
            case Taxonomy():
                lists = [value.names, value.parents, value.readable_names, value.synonyms]
                return {"taxonomy": [*lists, value.ranks]}
        return {"estimator": self._estimator(value)}

    def _estimator(self, model: Any) -> list[Any]:
        """Return its class's name, its parameters, its fitted attributes and its report."""
        cls, state = type(model), vars(model)
        if cls is not _listed_class(cls.__name__):
            allowed = ", ".join([*CLASSES, *(container.__name__ for container in _CONTAINERS)])
            raise InputError(f"Cannot save a {cls.__name__}. A model file holds only {allowed}.")
        keys = _CONTAINERS.get(cls) or sorted(model.get_params(deep=False).keys() - RUN_OPTIONS)
        network = cls.__name__ == "PretrainedFeatures"
        parameters = [
            [key, self._network(model) if network and key == "model" else self.encode(state[key])]
            for key in keys
        ]
        fitted = {key: state[key] for key in sorted(saved_attributes(cls)) if key in state}
        return [cls.__name__, {"dict": parameters}, *self.encode([fitted, state.get("report_")])]

    def _network(self, features: Any) -> Any:
        """Return a network's name, or its folder in a form that names no place on this machine."""
        folder = Path(features.model)
        if "fingerprint_" not in vars(features) or not (folder.is_absolute() or folder.is_dir()):
            return os.fspath(features.model)
        folder, weights = folder.resolve(), features.weights_hash_ or str(features.fingerprint_[:4])
        if folder.is_dir():  # so that this machine still finds it after the model has moved
            with closing(Entries(default_cache())) as cache:
                cache.write(f"folder of {weights}", os.fsencode(folder))
        tops = [self.home, *self.home.parents]
        near = any(top.name and folder.is_relative_to(top) for top in tops)
        place = Path(os.path.relpath(folder, self.home)).as_posix() if near else folder.name
        return {"folder": [place, weights]}


def decode(data: Any, entries: dict[str, bytes], home: Path) -> Any:
    """Undo `Encoder`. Each of the archive's `entries` is used once, so a small file stays small."""
    if isinstance(data, list):
        return [decode(item, entries, home) for item in data]
    if not isinstance(data, dict):
        return data
    [(kind, content)] = data.items()
    match kind, decode(content, entries, home):
        case "folder", [place, _] if (home / place).is_dir():
            return str((home / place).resolve())
        case "folder", [place, weights]:
            with closing(Entries(default_cache())) as cache:
                return os.fsdecode(cache.read(f"folder of {weights}") or (home / place).resolve())
        case "report", fields:
            return Report(**fields)
        case "bursts", fields:
            return Bursts(*fields)
        case "tuple", items:
            return tuple(items)
        case "dict", pairs:
            return dict(pairs)
        case "objects", items:
            return np.array(items, dtype=object)
        case "array", name:
            return _read_array(entries.pop(name))
        case "table", [values, index, columns]:
            return pd.DataFrame(np.asarray(values), index, columns)
        case "random_state", state:
            rng = np.random.RandomState()
            rng.set_state(tuple(state))
            return rng
        case "taxonomy", lists:
            more = zip(["synonyms", "ranks"], lists[3:], strict=False)
            return Taxonomy(*lists[:3], **dict(more))
        case "estimator", parts:
            return _build(*parts)
    raise ValueError(f"it holds an unknown kind of entry, {kind!r}")


def _build(name: str, parameters: dict[str, Any], fitted: dict[str, Any], *report: Any) -> Any:
    """Return the estimator. In format 1 its entry has no `report`."""
    if not (cls := _listed_class(name)):
        raise ValueError(f"it holds a {name}, which may need a newer hiersim_nb")
    model = cls(**{key: parameters[key] for key in parameters.keys() - RUN_OPTIONS})
    if "n_features_out_" in fitted:  # a transformer of images; the first files have no white
        fitted.setdefault("whites_", WHITES)
    if not report:
        upgrade(model, fitted, saved_attributes(cls))
    elif unknown := fitted.keys() - saved_attributes(cls):
        raise ValueError(f"a {name} has no attribute {min(unknown)!r}")
    else:
        vars(model).update(fitted if report[0] is None else fitted | {"report_": report[0]})
    return model


def _read_array(data: bytes) -> NDArray[Any]:
    """Check the declared shape first, since NumPy would reserve that much memory."""
    stream = io.BytesIO(data)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    if not dtype.itemsize or math.prod(shape) * dtype.itemsize != len(data) - stream.tell():
        raise ValueError(f"an array does not have its declared shape, {shape}")
    return np.asarray(np.load(io.BytesIO(data), allow_pickle=False))
