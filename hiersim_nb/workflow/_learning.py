"""The steps that come before any learning: the data with their tree, features, and bursts."""

import os
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.pipeline import Pipeline

from .._core.arrays import Features, FilePath, Indices, Seed
from .._core.options import check_option
from .._core.results import Bursts
from .._core.sketches import as_matrix
from .._core.validation import check_taxonomy
from .._io.images import thumbnails
from ..datasets.reading import Dataset, Reading
from ..decision._bursts import choose_groups
from ..errors import InputError
from ..images import ColorHistogram, DenseSiftBow, PretrainedFeatures, make_features
from ..images._base import ImageTransformer
from ..taxonomy.tree import Taxonomy
from ._batches import UNREADABLE, describe_all
from ._data import Data, as_dataset
from ._labels import labels_in, respell_tree
from ._run import Run, parts_of


def data_with_tree(
    data: Data,
    labels: object,
    taxonomy: Taxonomy | FilePath | None,
    names: FilePath | None,
    reading: Reading,
    once: bool = True,
) -> Dataset:
    """Return labelled data with the tree that was given, or else their own, and its `names`."""
    tree = taxonomy
    if isinstance(tree, str | os.PathLike):
        tree = Taxonomy.read(tree, encoding=reading.encoding)
    if tree is not None:
        check_taxonomy(tree)
        tree = tree.with_names(names, encoding=reading.encoding) if names else tree
    photos = as_dataset(data, labels, reading, tree=tree, once=once)
    if tree is None:
        photos = respell_tree(photos)
        tree = photos.taxonomy
        if names and photos.is_tagged:
            raise InputError("With tags, --names needs the --taxonomy whose nodes it names.")
        if names:
            tree = tree or Taxonomy.from_paths([label] for label in photos.labels)
            tree = tree.with_names(names, encoding=reading.encoding)
    if tree and not photos.is_tagged:
        photos = replace(photos, labels=labels_in(photos, tree))
    return replace(photos, taxonomy=tree)


def fit_features(
    data: Dataset,
    features: str | BaseEstimator | None,
    n_words: int,
    random_state: Seed,
    run: Run,
    layers: bool,
) -> tuple[Dataset, Features]:
    """Return the readable photographs with a describer that is fitted to them, and their features.

    A named network that stands alone pools its `layers`, for a method that can weigh them.
    """
    if data.features is not None:
        if features:
            raise InputError("These data are features already. Leave out features= (--features).")
        return data, data.features
    if features is None or isinstance(features, str):
        name = features or ("sift+color" if data.is_tagged else "sift")
        describer = make_features(name, n_words=n_words, random_state=random_state)
        run._replace(precision=run.precision or "auto", network=None).apply(describer)
        if layers and isinstance(describer, PretrainedFeatures):
            describer.set_params(pooling="layers")
    else:
        check_option(
            "features", features, TransformerMixin | Pipeline, bool, "text or a transformer"
        )
        describer = clone(features)
    data = replace(data, describer=describer)
    if not isinstance(describer, ImageTransformer):  # it describes all as it is fitted
        data = data._readable(run.n_jobs, run.verbose)
        return data, describer.fit_transform(data.paths, data.labels)
    try:
        describer.fit(data.paths)  # it looks at a sample at most
    except UNREADABLE:
        if len(readable := data._readable(run.n_jobs, run.verbose)) == len(data):
            raise  # no file is to blame
        describer.fit((data := readable).paths)
    return describe_all(describer, data)


def usable_groups(data: Dataset) -> Sequence[str | None] | None:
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
