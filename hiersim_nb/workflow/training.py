"""From photographs to a fitted model: the tree, the features, the bursts, and the method."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.pipeline import Pipeline

from .._core.arrays import Features, FilePath, Indices, Seed
from .._core.cross_validation import make_folds
from .._core.estimators import Model, ScoreClassifier
from .._core.messages import quote_some
from .._core.options import check_choice, check_option
from .._core.registry import CLASSIFIERS, DEFAULT_NETWORK, TAGGERS, build, set_known_params
from .._core.results import Bursts
from .._core.validation import as_matrix, check_taxonomy, class_labels
from .._io.images import thumbnails
from .._io.overwriting import check_replaceable
from ..datasets.reading import Dataset, Reading
from ..decision import HierarchicalClassifier, WhitenedKernelRidge
from ..decision._distances import choose_groups
from ..decision._partial import warn_of_partial_labels
from ..errors import InputError
from ..images import ColorHistogram, DenseSiftBow, PretrainedFeatures, make_features
from ..images._base import ImageTransformer
from ..metrics.classification import summarise
from ..store import save
from ..tagging import AutoTagger
from ..taxonomy.tree import Taxonomy
from ._batches import UNREADABLE, describe_all
from ._copies import digests, without_copies
from ._data import Data, as_dataset, as_given
from ._labels import fit_to_learn, labels_in, respell_tree
from ._run import Run, parts_of, split_options

TreeSource: TypeAlias = Taxonomy | FilePath | None
Describer: TypeAlias = BaseEstimator | str | None


def data_with_tree(
    data: Data, labels: object, tree: TreeSource, reading: Reading, once: bool = True
) -> Dataset:
    """Return labelled data with the tree that was given, or else their own, and any names."""
    names, encoding = reading.names, reading.encoding
    if isinstance(tree, str | os.PathLike):
        tree = Taxonomy.read(
            tree, format=reading.format, columns=reading.columns, encoding=encoding
        )
    elif reading.format or reading.columns:
        raise InputError("--format and --columns describe the file of --taxonomy.")
    if tree is not None:
        check_taxonomy(tree)
        tree = tree.with_names(names, encoding=encoding) if names else tree
    photos = as_dataset(data, labels, reading, tree=tree, once=once)
    if tree is None:
        tree = (photos := respell_tree(photos)).taxonomy
        if names and photos.is_tagged:
            raise InputError("With tags, --names needs the --taxonomy whose nodes it names.")
        if names:
            tree = tree or Taxonomy.from_paths([label] for label in photos.labels)
            tree = tree.with_names(names, encoding=encoding)
    if tree and not photos.is_tagged:
        photos = replace(photos, labels=labels_in(photos, tree))
    return replace(photos, taxonomy=tree)


def fit_features(
    data: Dataset,
    features: Describer,
    n_words: int | None,
    random_state: Seed,
    run: Run,
    layers: bool,
) -> tuple[Dataset, Features]:
    """Return the readable photographs with a describer that is fitted to them, and their features.

    A named network that stands alone pools its `layers`, for a method that can weigh them.
    """
    if data.features is not None:
        if features is None or features == "":
            return data, data.features
        if isinstance(features, str) or parts_of(features, ImageTransformer) or data.describer:
            raise InputError("These data are features already. Leave out features= (--features).")
    if features is None or isinstance(features, str):
        words = "sift+color" if data.is_tagged else "sift"
        name = features or (DEFAULT_NETWORK if n_words is None else words)
        size = 1000 if n_words is None else n_words
        describer = make_features(name, n_words=size, random_state=random_state)
        run._replace(precision=run.precision or "auto", network=None).apply(describer)
        if layers and isinstance(describer, PretrainedFeatures):
            describer.set_params(pooling="layers")
    else:
        kinds = TransformerMixin | Pipeline
        check_option("features", features, kinds, bool, "text or a transformer")
        describer = clone(features)
    data = replace(data, describer=describer)
    if not isinstance(describer, ImageTransformer):  # it describes all as it is fitted
        data = data._readable(run.n_jobs, run.verbose)
        X = data.paths if data.features is None else data.features
        return data, describer.fit_transform(X, data.labels)
    try:
        describer.fit(data.paths)  # it looks at a sample at most
    except UNREADABLE:
        if len(readable := data._readable(run.n_jobs, run.verbose)) == len(data):
            raise  # no file is to blame
        describer.fit((data := readable).paths)
    return describe_all(describer, data)


def usable_groups(data: Dataset) -> Sequence[Any] | None:
    """Return the groups, unless they are kinds of classes, as in `image,group,species`."""
    if data.groups is None or data.is_tagged:
        return data.groups
    pairs = set(zip(data.labels, data.groups, strict=True))
    if len(pairs) > len(set(data.labels)) or len(pairs) == len(data):
        return data.groups
    message = "Each class lies within one group, so the column of groups cannot mark bursts"
    warnings.warn(f"{message} to hold out. It is not used for that.", stacklevel=1)
    return None


def find_groups(data: Dataset, run: Run) -> tuple[Indices, Bursts]:
    """Return the groups that validation keeps together, given or found, and a sentence on them."""

    def views() -> Iterator[Features]:
        if (matrix := as_matrix(data.features)) is not None:
            yield matrix
        # SIFT's words change too much between two shots to show a burst. The colours hardly do.
        if parts_of(data.describer, DenseSiftBow) and len(data) <= 100_000 and data._has_pictures:
            small = thumbnails(data.paths, 48, run.n_jobs, run.verbose)
            yield ColorHistogram(n_jobs=1).fit_transform(small)

    codes = np.unique(data.labels, return_inverse=True)[1]
    return choose_groups(views(), codes, usable_groups(data))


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
    if not tagged and keys & {"k", "n_components"}:
        raise InputError("k (--top) and n_components (--components) need a tags column.")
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
    taxonomy: TreeSource = None,
    method: str = "auto",
    options: Mapping[str, object] | None = None,
    features: Describer = None,
    n_words: int | None = None,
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
    taxonomy : Taxonomy or path, optional
        The tree of the classes or tags. By default, that of the folders or of keywords' paths.
    method : str
        The name of a classifier or a tagger. "auto" is the default for either job.
    options : dict, optional
        Options of that method, such as `{"solver": "subgradient"}` or `{"partial_labels": True}`.
    features, n_words, random_state
        A transformer, or text as for `make_features`. The default is "facebook/dinov2-small".
        With `n_words`, which is otherwise 1,000, it is "sift", or for tags "sift+color".
    out : path, optional
        A file in which to save the model.
    **shared
        Options that all these functions take. For tables, as in `read_dataset`: `image`, `label`,
        `tags`, `group`, `separator` and `encoding`. For the tree, as in `Taxonomy.read`: `format`,
        `columns` and `names`. For the run: `n_jobs`, `device`, `cache`, `verbose`, a network's
        `precision`, and the folder to which a fitted `network` has moved. A transformer keeps its
        own. So does a model in memory, unless any is given: then a copy runs with these.
    """
    reading, run = split_options(shared)
    check_option("options", options := options or {}, Mapping, lambda _: True, "a dict")
    if out:
        check_replaceable(out, "a model", taxonomy, reading.names)
    if isinstance(features, BaseEstimator):
        data = as_given(features, data)
    photos = fit_to_learn(data_with_tree(data, labels, taxonomy, reading))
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
