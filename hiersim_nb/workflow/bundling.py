"""A model that holds its own network."""

from copy import deepcopy
from typing import Any

from sklearn.utils.validation import check_is_fitted

from .._core.arrays import FilePath
from .._core.estimators import configure
from .._core.options import check_option
from ._data import networks_in, set_networks


def bundle(model: Any, *, precision: str | None = None, network: FilePath | None = None) -> Any:
    """Return a copy of a fitted model that holds its networks, to be written with `save`.

    Parameters
    ----------
    model : pipeline or transformer
        A fitted model. One without a network needs nothing more, and is only copied.
    precision : "auto", "float32" or "int8", optional
        By default the model's own. A graph in int8 has a quarter of the size.
    network : path, optional
        The folder to which the model's network has moved.
    """
    check_option("model", model, object, lambda m: hasattr(m, "get_params"), "a fitted model")
    set_networks(copy := configure(deepcopy(model)), precision, network)
    for part in networks_in(copy):
        check_is_fitted(part)
        part._bundle()
    return copy
