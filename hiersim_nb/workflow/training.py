"""From photographs to a fitted model: the tree, the features, the bursts, and the method."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias, cast

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.pipeline import Pipeline

from .._core.cross_validation import make_folds
from .._core.estimators import Model, ScoreClassifier
from .._core.messages import log, quote_some
from .._core.options import check_choice, check_classes, check_option
from .._core.registry import (
    CLASSIFIERS,
    DEFAULT_NETWORK,
    TAGGERS,
    TEXT_NETWORK,
    build,
    set_known_params,
)
from .._core.types import Bursts, Features, FilePath, Indices, Seed
from .._core.validation import as_matrix, check_taxonomy, class_labels
from .._io.images import thumbnails
from .._io.overwriting import check_replaceable
from .._io.sources import Reading
from ..datasets.reading import Dataset
from ..decision import HierarchicalClassifier, WhitenedKernelRidge
from ..decision._distances import group_rows
from ..decision._names import knows_names, name_prototypes
from ..decision._partial import partial_rows
from ..errors import InputError
from ..images import ColorHistogram, DenseSiftBow, PretrainedFeatures, make_features
from ..images._base import ImageTransformer
from ..images._network import probe_image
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


def given_tree(tree: TreeSource, reading: Reading) -> Taxonomy | None:
    if isinstance(tree, str | os.PathLike):
        tree = Taxonomy.read(
            tree, format=reading.format, columns=reading.columns, encoding=reading.encoding
        )
    elif reading.format or reading.columns:
        raise InputError("--format and --columns describe the file of --taxonomy.")
    if tree is not None:
        check_taxonomy(tree)
        return tree.with_names(reading.names, encoding=reading.encoding) if reading.names else tree
    return None


def data_with_tree(
    data: Data, labels: object, tree: TreeSource, reading: Reading, once: bool = True
) -> Dataset:
    """Return labelled data with the tree that was given, or else their own, and any names."""
    names, encoding, tree = reading.names, reading.encoding, given_tree(tree, reading)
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
    if not data:  # a model from names alone
        return data, describer.fit_transform([probe_image()])[:0]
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
    codes, given = np.unique(data.labels, return_inverse=True)[1], usable_groups(data)
    found = group_rows(as_matrix(data.features), codes, given)
    # SIFT's words change too much between two shots to show a burst. The colours hardly do.
    sift = parts_of(data.describer, DenseSiftBow) and len(data) <= 100_000 and data._has_pictures
    if sift and found.levels[1:] and not found.bursts.found:
        small = thumbnails(data.paths, 48, run.n_jobs, run.verbose)
        by_colour = group_rows(ColorHistogram(n_jobs=1).fit_transform(small), codes, given)
        found = by_colour if by_colour.bursts.found else found
    return found.groups, found.bursts


def _method(name: str, tagged: bool, tree: Taxonomy | None, keys: set[str], seed: Seed) -> Model:
    """Return the unfitted estimator for `name` that has options with these `keys`.

    A tagger's name stands for a search with that one candidate, unless a key is the tagger's own.
    """
    check_choice("method", name, CLASSIFIERS | TAGGERS)
    if tagged and name not in TAGGERS:
        raise InputError(f"The method {name} is for classes, but these are tags.")
    if not tagged and name not in CLASSIFIERS:
        raise InputError(f"The method {name} is for a table with a tags column, or lists of tags.")
    if not tagged and keys & {"k", "n_components"}:
        raise InputError("k (--top) and n_components (--components) need a tags column.")
    given = {"taxonomy": tree, "random_state": seed}
    forms: list[Model] = [build(TAGGERS if tagged else CLASSIFIERS, name, **given)]
    fixed = {"taxonomy", "cost", "estimator"}
    if tagged and name != "auto":
        forms.insert(0, build(TAGGERS, "auto", methods=[name], **given))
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


def _fit_rival(model: ScoreClassifier, data: Dataset, run: Run) -> None:
    """Fit on folds that keep bursts together, and report the held-out figures."""
    y, tree, (groups, bursts) = np.asarray(data.labels), data.taxonomy, find_groups(data, run)
    if len(inner := np.unique(y[partial_rows(y, tree)])):
        message = f"Only --method auto guesses the classes below {quote_some(inner)}."
        warnings.warn(f"{message} Here they are classes of their own.", stacklevel=1)
    if (scores := model._fit_held_out(data.features, y, groups)) is not None:
        codes = np.searchsorted(model.classes_, class_labels(model, y))
        truth = np.concatenate([codes[rows] for _, rows in make_folds(codes, model.cv, groups)])
        model.report_.held_out = summarise(truth, scores.argmax(axis=1), model.classes_, tree)
    model.report_.bursts = bursts
    if model.taxonomy is None:  # the method ignores the tree, but is measured by it
        model.report_.taxonomy = tree


def _prototypes(model: Model, data: Dataset) -> pd.DataFrame:
    """Return those of the exact labels, and of the tree's other leaves unless they are too many."""
    if data.is_tagged or not data:
        own = sorted({tag for tags in data.labels for tag in tags})
    else:
        own = np.unique(class_labels(model, np.asarray(data.labels))).tolist()
    tree = data.taxonomy or Taxonomy.from_paths([label] for label in own)
    trained = set(tree._find(own).tolist())
    nodes = dict(zip(tree.leaves, tree._find(tree.leaves), strict=True))
    others = [leaf for leaf, node in nodes.items() if node not in trained]
    if data and len(others) > 2000:
        log.info(f"The tree's {len(others):,} other leaves are too many to be answered by name.")
        others = []
    elif isinstance(model, HierarchicalClassifier) and model.partial_labels and own:
        own = np.array(own)[~partial_rows(np.array(own), tree, others)].tolist()
    check_classes([*own, *others])
    return name_prototypes(cast(PretrainedFeatures, data.describer), tree, [*own, *others])


def train(
    data: Data = None,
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
        With none, the model comes from the names in `taxonomy`, by SigLIP. It is a tagger if
        `method` names one, or if `options` has a number `k` of tags.
    labels : list, optional
        With images or a matrix: the class of each, or its list of tags.
    taxonomy : Taxonomy or path, optional
        The tree of the classes or tags. By default, that of the folders or of keywords' paths.
    method : str
        The name of a classifier or a tagger. "auto" is the default for either job.
    options : dict, optional
        Options of that method, such as `{"solver": "subgradient"}` or `{"cv": 5}`.
    features, n_words, random_state
        A transformer, or text as for `make_features`. The default is "facebook/dinov2-small".
        With `n_words`, which is otherwise 1,000, it is "sift", or for tags "sift+color".
    out : path, optional
        A file in which to save the model.
    **shared
        Options that all these functions take. As in `read_dataset`: `image`, `label`, `tags`,
        `group`, `separator`, `encoding`, `folders`, `split` and `root`. As in `Taxonomy.read`:
        `format`, `columns` and `names`. For the run: `n_jobs`, `device`, `cache`, `verbose`, a
        network's `precision`, and the folder to which a `network` has moved. A transformer keeps
        its own. So does a model in memory, unless any is given: then a copy runs with these.
    """
    reading, run = split_options(shared)
    check_option("options", options := options or {}, Mapping, lambda _: True, "a dict")
    if out:
        check_replaceable(out, "a model", taxonomy, reading.names)
    if isinstance(features, BaseEstimator):
        data = as_given(features, data)
    if taxonomy is not None and (data is None or (isinstance(data, tuple) and not data)):
        photos, features = Dataset([], [], given_tree(taxonomy, reading)), features or TEXT_NETWORK
        tagged = "k" in options or method in TAGGERS.keys() - {"auto"}
    else:
        photos = fit_to_learn(data_with_tree(data, labels, taxonomy, reading))
        tagged = photos.is_tagged
    options = {"decoder": "top_k", **options} if "k" in options and tagged else options
    model = _method(method, tagged, photos.taxonomy, set(options), random_state)
    if options:
        _try_options(model, options)
    run.apply(model).set_params(**options)
    if tagged:
        model._check_room(len(photos))

    blends = isinstance(model, HierarchicalClassifier | AutoTagger)
    whitens = blends or isinstance(model, WhitenedKernelRidge)
    if not photos and not blends:
        raise InputError("Only the default methods can do without photographs. Give some.")
    photos, X = fit_features(photos, features, n_words, random_state, run, layers=whitens)
    if not photos or (whitens and "prototypes" not in options and knows_names(photos.describer)):
        model.set_params(prototypes=_prototypes(model, photos))
    known = np.setdiff1d(digests(photos, X), [0])
    photos = without_copies(replace(photos, features=X), [len(photos)])
    picked = np.equal(photos._picked, "informative") if photos else np.zeros(0, bool)
    if isinstance(model, HierarchicalClassifier):
        model.fit(photos.features, photos.labels, usable_groups(photos), picked)
    elif blends:
        model.fit(photos.features, photos.labels, usable_groups(photos))
    elif isinstance(model, ScoreClassifier):
        _fit_rival(model, photos, run)
    else:
        model.fit(photos.features, photos.labels)
    if picked.any() and not (isinstance(model, HierarchicalClassifier) and model.held_out_):
        log.info("Informative labels measure nothing. For that, label some with --pick random.")
        model.report_.held_out = None
    model.report_.digests, model.report_.n_images = known, len(photos)
    steps = [] if photos.describer is None else [("features", photos.describer)]
    pipeline = Pipeline([*steps, ("model", model)])
    if out:
        save(pipeline, out)
    return pipeline
