"""Training of the default pipeline, from photographs to a fitted model."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import TransformerMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from .._core.arrays import FilePath, Seed
from .._core.estimators import configure
from .._core.folds import make_folds
from .._core.messages import quote_some
from .._core.options import check_choice, check_option
from .._core.registry import CLASSIFIERS, TAGGERS, build, set_known_params
from .._core.results import Bursts
from .._core.validation import check_taxonomy, class_labels
from .._io.images import is_photograph
from ..datasets.reading import Dataset
from ..decision._partial import warn_of_partial_labels
from ..decision._whitened import WhitenedKernelRidge
from ..decision.hierarchical import HierarchicalClassifier
from ..errors import InputError
from ..metrics._summary import summarise
from ..tagging.auto import AutoTagger
from ..taxonomy.tree import Taxonomy
from ._copies import remember_training, without_copied_rows, without_copies
from ._data import (
    as_dataset,
    default_features,
    groups_of,
    named_features,
    paths_or_positions,
    training_labels,
    training_tags,
    usable_groups,
)
from ._described import Described
from ._joining import join_datasets


def _method(name: str, tagged: bool, tree: Taxonomy | None, keys: set[str], seed: Seed) -> Any:
    """Return the unfitted estimator for `name` that has options with these `keys`."""
    check_choice("method", name, CLASSIFIERS | TAGGERS)
    if tagged and name not in TAGGERS:
        raise InputError(f"The method {name} is for classes, but these are tags.")
    if not tagged and name not in CLASSIFIERS:
        raise InputError(f"The method {name} is for a table with a tags column, or lists of tags.")
    forms = [build(TAGGERS if tagged else CLASSIFIERS, name, taxonomy=tree, random_state=seed)]
    fixed = {"taxonomy", "cost", "estimator"}
    if tagged and name != "auto":
        forms.insert(0, build(TAGGERS, "auto", methods=[name], taxonomy=tree, random_state=seed))
        fixed.add("methods")
    known = [sorted(form.get_params(deep=False).keys() - fixed) for form in forms]
    for form, own in zip(forms, known, strict=True):
        if keys <= set(own):
            return form
    if not (wrong := sorted(keys.difference(*known))):
        set_, tuned = (quote_some(sorted(keys - set(names))) for names in known)
        raise InputError(f"With {set_} there is no search, and only the search takes {tuned}.")
    choices = "; or, to train it without a search, ".join(", ".join(own) for own in known)
    raise InputError(
        f"The method {name} cannot take {quote_some(wrong)}. Its options are {choices}."
    )


def _try_options(estimator: Any, options: Mapping[str, Any]) -> None:
    defaults = estimator.get_params(deep=False)
    for key, value in options.items():
        if isinstance(defaults[key], bool):  # any text would count as true
            check_choice(key, value, [True, False])
    general = {k: v for k, v in options.items() if k != "block_weights"}  # that needs the features
    y, by_tree = np.arange(12) % 2, options.get("output_kernel") == "tree" and defaults["taxonomy"]
    X = np.random.default_rng(0).normal(size=(12, 2)) + y[:, None]
    with warnings.catch_warnings(action="ignore"):
        set_known_params(
            clone(estimator),
            **general,
            taxonomy=Taxonomy.from_paths(["0", "1"]) if by_tree else None,
        ).fit(X, y)


def _fit_classifier(
    model: Any, X: Any, y: Any, tree: Taxonomy | None, groups: Any, bursts: Bursts | None
) -> None:
    if isinstance(model, HierarchicalClassifier):
        model.fit(X, y, groups)
    else:
        warn_of_partial_labels(np.asarray(y), tree)
        scores = model._fit_held_out(X, y, groups)
        codes = np.searchsorted(model.classes_, class_labels(model, np.asarray(y)))
        if scores is not None:
            truth = np.concatenate([codes[rows] for _, rows in make_folds(codes, model.cv, groups)])
            model.report_.held_out = summarise(truth, scores.argmax(axis=1), model.classes_, tree)
    model.report_.bursts = bursts or model.report_.bursts
    if tree and model.taxonomy is None:  # the method ignores the tree, but is measured by it
        model.report_.taxonomy = tree


def _describer(features: Any, estimator: Any, precision: str, run: Any, **options: Any) -> Any:
    if not isinstance(features, str):
        check_option(
            "features", features, TransformerMixin | Pipeline, bool, "text or a transformer"
        )
        return clone(features)
    whitens = isinstance(estimator, HierarchicalClassifier | WhitenedKernelRidge | AutoTagger)
    return named_features(features, whitens, precision, run, **options)


def _photographs(data: Any, labels: Any, tree: Taxonomy | None, **run: Any) -> Dataset:
    several = labels is None and isinstance(data, list | tuple) and len(data) > 0
    if several and all(
        isinstance(x, Dataset | str | os.PathLike) and not is_photograph(x) for x in data
    ):
        return join_datasets([without_copies(as_dataset(x, None, **run)) for x in data], tree)
    return without_copies(as_dataset(data, labels, **run))


def train(
    data: Any,
    labels: Any = None,
    *,
    taxonomy: Taxonomy | FilePath | None = None,
    method: str = "auto",
    options: Mapping[str, Any] | None = None,
    features: Any = None,
    n_words: int = 1000,
    precision: str = "auto",
    random_state: Seed = 0,
    device: str = "cpu",
    cache: FilePath | None = None,
    n_jobs: int | None = -1,
    verbose: bool = False,
) -> Pipeline:
    """Train a classifier or a tagger on photographs, as `hiersim train` does.

    Parameters
    ----------
    data : path, Dataset, a list of those, or a list of images
        Class folders or tables, whose unreadable files are left out with a warning; .npz files
        of features; or images.
    labels : list, optional
        With a list of images: the class of each, or its list of tags.
    taxonomy : Taxonomy or path, optional
        The tree of the classes or tags. By default, that of the folders or of keywords' paths.
    method : str
        The name of a classifier or a tagger. "auto" is the default for either job.
    options : dict, optional
        Options of that method, such as `{"solver": "subgradient"}` or `{"partial_labels": True}`.
    features : str or transformer, optional
        Text as for `make_features`. By default "sift", and for tags "sift+color".
    n_words, precision, random_state, device, cache, n_jobs, verbose
        Passed to the method, and to features that are named. A transformer keeps its own.
    """
    tree = Taxonomy.read(taxonomy) if isinstance(taxonomy, str | os.PathLike) else taxonomy
    if tree is not None:
        check_taxonomy(tree)
    photos = _photographs(data, labels, tree, n_jobs=n_jobs, verbose=verbose)
    photos = photos if tree else photos._respelled()
    y, tree = training_tags(photos, tree) if photos.is_tagged else ([], tree or photos.taxonomy)
    check_option("options", options := options or {}, Mapping, lambda _: True, "a dict")
    options = {"decoder": "top_k", **options} if "k" in options and photos.is_tagged else options
    estimator = _method(method, photos.is_tagged, tree, set(options), random_state)
    if options:
        _try_options(estimator, options)
    estimator = configure(estimator, n_jobs, device, verbose).set_params(**options)
    if photos.is_tagged:
        estimator._check_room(len(photos))
    y = y if photos.is_tagged else training_labels(photos, tree)
    partial = options.get("partial_labels", False)
    if partial and tree is None:
        raise InputError("Partial labels need a tree: give taxonomy= (--taxonomy).")

    if isinstance(photos, Described):
        if features:
            raise InputError("These data are features already. Leave out features= (--features).")
        describer, X = photos.describer, photos.X
    else:
        if features is None or features == "":
            features = default_features(photos)
        run = {"n_jobs": n_jobs, "device": device, "verbose": verbose, "cache": cache}
        describer = _describer(
            features, estimator, precision, run, n_words=n_words, random_state=random_state
        )
        X = describer.fit_transform(photos.paths, y)
    files = [] if isinstance(photos, Described) else paths_or_positions(photos.paths, len(photos))
    photos, X = without_copied_rows(replace(photos, labels=y), X)
    y = photos.labels
    if photos.is_tagged:
        given = {"groups": photos.groups} if has_fit_parameter(estimator, "groups") else {}
        estimator.fit(X, y, **given)
    elif partial:
        _fit_classifier(estimator, X, y, tree, usable_groups(photos), None)
    else:
        groups, said = groups_of(photos, y, describer, X, n_jobs=n_jobs, verbose=verbose)
        _fit_classifier(estimator, X, y, tree, groups, said)
    remember_training(estimator, files, X)
    estimator.report_.n_images = len(y)
    steps = [] if describer is None else [("features", describer)]
    return Pipeline([*steps, ("model", estimator)])
