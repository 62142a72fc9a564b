"""Training of the default pipeline, from photographs to a fitted model."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from .._core.arrays import FilePath, Seed
from .._core.estimators import Model, ScoreClassifier
from .._core.folds import make_folds
from .._core.messages import quote_some
from .._core.options import check_choice, check_option
from .._core.registry import CLASSIFIERS, TAGGERS, build, set_known_params
from .._core.validation import class_labels
from .._io.overwriting import check_replaceable
from ..datasets.reading import Dataset
from ..decision import HierarchicalClassifier, WhitenedKernelRidge
from ..decision._partial import warn_of_partial_labels
from ..errors import InputError
from ..metrics._summary import summarise
from ..store import save
from ..tagging import AutoTagger
from ..taxonomy.tree import Taxonomy
from ._copies import digests, without_copies
from ._data import Data
from ._labels import fit_to_learn
from ._learning import data_with_tree, find_groups, fit_features, usable_groups
from ._run import Run, split_options


def _method(name: str, data: Dataset, keys: set[str], seed: Seed) -> Model:
    """Return the unfitted estimator for `name` that has options with these `keys`.

    A tagger's name stands for a search with that one candidate, unless a key is the tagger's own.
    """
    tagged, tree = data.is_tagged, data.taxonomy
    check_choice("method", name, CLASSIFIERS | TAGGERS)
    if tagged and name not in TAGGERS:
        raise InputError(f"The method {name} is for classes, but these are tags.")
    if not tagged and name not in CLASSIFIERS:
        raise InputError(f"The method {name} is for a table with a tags column, or lists of tags.")
    forms: list[Model] = [
        build(TAGGERS if tagged else CLASSIFIERS, name, taxonomy=tree, random_state=seed)
    ]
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


def _try_options(estimator: Model, options: Mapping[str, object]) -> None:
    """Fit a copy on a few made-up rows, so that a slip shows before hours of describing."""
    defaults = estimator.get_params(deep=False)
    for key, value in options.items():
        if isinstance(defaults[key], bool):  # any text would count as true
            check_choice(key, value, [True, False])
    general = {k: v for k, v in options.items() if k != "block_weights"}  # that needs the features
    y, by_tree = np.arange(12) % 2, options.get("output_kernel") == "tree" and defaults["taxonomy"]
    X = np.random.default_rng(0).normal(size=(12, 2)) + y[:, None]
    tree = Taxonomy.from_paths(["0", "1"]) if by_tree else None
    with warnings.catch_warnings(action="ignore"):
        set_known_params(clone(estimator), **general, taxonomy=tree).fit(X, y)


def _fit_classifier(model: ScoreClassifier, data: Dataset, run: Run) -> None:
    """Fit on folds that keep bursts together, and report the held-out figures."""
    X, y, tree = data.features, data.labels, data.taxonomy
    if isinstance(model, HierarchicalClassifier) and model.partial_labels:
        model.fit(X, y, usable_groups(data))  # it must guess the classes before it can find bursts
        return
    groups, bursts = find_groups(data, run)
    if isinstance(model, HierarchicalClassifier):
        model.fit(X, y, groups)
    else:
        warn_of_partial_labels(np.asarray(y), tree)
        if (scores := model._fit_held_out(X, y, groups)) is not None:
            codes = np.searchsorted(model.classes_, class_labels(model, np.asarray(y)))
            truth = np.concatenate([codes[rows] for _, rows in make_folds(codes, model.cv, groups)])
            model.report_.held_out = summarise(truth, scores.argmax(axis=1), model.classes_, tree)
    model.report_.bursts = bursts
    if model.taxonomy is None:  # the method ignores the tree, but is measured by it
        model.report_.taxonomy = tree


def train(
    data: Data,
    labels: object = None,
    *,
    taxonomy: Taxonomy | FilePath | None = None,
    names: FilePath | None = None,
    method: str = "auto",
    options: Mapping[str, object] | None = None,
    features: str | BaseEstimator | None = None,
    n_words: int = 1000,
    random_state: Seed = 0,
    out: FilePath | None = None,
    **shared: Any,
) -> Pipeline:
    """Train a classifier or a tagger on photographs, as `hiersim train` does.

    Parameters
    ----------
    data : path, DataFrame, Dataset or a list of those; a list of images; or a matrix of features
        Class folders, tables or .npz files of features. Unreadable files are left out with a
        warning. A DataFrame with a column of files is a table, whose paths start from here.
    labels : list, optional
        With images or a matrix: the class of each, or its list of tags.
    taxonomy, names : Taxonomy or path, and path, optional
        The tree of the classes or tags, and a file of its readable names. By default the tree is
        that of the folders or of keywords' paths.
    method : str
        The name of a classifier or a tagger. "auto" is the default for either job.
    options : dict, optional
        Options of that method, such as `{"solver": "subgradient"}` or `{"partial_labels": True}`.
    features, n_words, random_state
        A transformer, or text as for `make_features`: by default "sift", for tags "sift+color".
    out : path, optional
        A file in which to save the model.
    **shared
        Options that all these functions take. For tables, as in `read_dataset`: `image`, `label`,
        `tags`, `group`, `separator` and `encoding`. For the run: `n_jobs`, `device`, `cache`,
        `verbose`, a network's `precision`, and the folder to which a fitted `network` has moved.
        A transformer or a model in memory is never changed by them.
    """
    reading, run = split_options(shared)
    check_option("options", options := options or {}, Mapping, lambda _: True, "a dict")
    if out:
        check_replaceable(out, "a model", taxonomy, names)
    photos = fit_to_learn(data_with_tree(data, labels, taxonomy, names, reading))
    options = {"decoder": "top_k", **options} if "k" in options and photos.is_tagged else options
    model = _method(method, photos, set(options), random_state)
    if options:
        _try_options(model, options)
    run.apply(model).set_params(**options)
    if photos.is_tagged:
        model._check_room(len(photos))
    if options.get("partial_labels") and photos.taxonomy is None:
        raise InputError("Partial labels need a tree: give taxonomy= (--taxonomy).")

    whitens = isinstance(model, HierarchicalClassifier | WhitenedKernelRidge | AutoTagger)
    photos, X = fit_features(photos, features, n_words, random_state, run, layers=whitens)
    known = np.setdiff1d(digests(photos, X), [0])
    photos = without_copies(replace(photos, features=X), [len(photos)])
    if isinstance(model, ScoreClassifier):
        _fit_classifier(model, photos, run)
    elif isinstance(model, AutoTagger):
        model.fit(photos.features, photos.labels, photos.groups)
    else:
        model.fit(photos.features, photos.labels)
    model.report_.digests, model.report_.n_images = known, len(photos)
    steps = [] if photos.describer is None else [("features", photos.describer)]
    pipeline = Pipeline([*steps, ("model", model)])
    if out:
        save(pipeline, out)
    return pipeline
