"""The comparison of methods, from photographs to a table and a plot."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._core.messages import report_trained_on
from .._core.options import check_choice
from .._core.registry import CLASSIFIERS, COMPARED_BY_DEFAULT, TAGGERS
from .._core.types import FilePath, Seed
from .._io.output import write_png
from .._io.overwriting import check_replaceable
from .._io.sources import FOR_TESTING
from ..comparison import Comparison, compare
from ..errors import InputError
from ._batches import describe_all
from ._copies import are_among, digests, without_copies
from ._data import Data, as_dataset
from ._labels import fit_to_learn, labels_in
from ._pages import write_table
from ._run import open_model, split_options
from .training import Describer, TreeSource, data_with_tree, find_groups, fit_features


def compare_methods(
    data: Data,
    labels: object = None,
    *,
    test: Data = None,
    n_splits: int | None = None,
    methods: str | Sequence[str] = COMPARED_BY_DEFAULT,
    taxonomy: TreeSource = None,
    features: Describer = None,
    n_words: int | None = None,
    random_state: Seed = 0,
    out: FilePath | None = None,
    **shared: Any,
) -> Comparison:
    """Describe photographs and `compare` methods on them, as `hiersim compare` does.

    Parameters
    ----------
    data, labels, taxonomy, features, n_words, random_state, **shared
        As for `train`. The features are fitted on `data` alone.
    test, n_splits
        Labelled test data, without any that are in `data`; or else how many test sets to draw, 5.
    methods : list of str, or "all"
        The names of classifiers or of taggers.
    out : path, optional
        A folder in which to write comparison.csv, comparison.png and, for taggers, tags.csv.
    """
    reading, run = split_options(shared)
    if test is not None and n_splits:
        raise InputError("Give test= (--test) or n_splits= (--splits), not both.")
    photos = fit_to_learn(data_with_tree(data, labels, taxonomy, reading))
    tagged, tree = photos.is_tagged, photos.taxonomy
    for_testing = reading._replace(split=None, purpose=FOR_TESTING)
    others = None if test is None else as_dataset(test, None, for_testing)
    if others and others.is_tagged != tagged:
        raise InputError("Of the training and the test data, one holds classes and the other tags.")
    if others and tree and not tagged:
        others = replace(others, labels=labels_in(others, tree))
    if methods not in ("all", COMPARED_BY_DEFAULT):
        for name in methods:
            check_choice("A method", name, TAGGERS if tagged else CLASSIFIERS)
    if out:
        table, plot = Path(out, "comparison.csv"), Path(out, "comparison.png")
        Path(out).mkdir(parents=True, exist_ok=True)
        check_replaceable(table if table.exists() else plot, "a comparison")  # it vouches for both
        if tagged:
            check_replaceable(Path(out, "tags.csv"), "a comparison")

    photos, X = fit_features(photos, features, n_words, random_state, run, layers=tagged)
    test_set = None
    if others:
        describer = photos.describer
        if photos.features is not None and describer is not None:  # it came with the features
            describer = open_model(describer, run)
        if describer is None and others.features is None:
            raise InputError("Nothing is known to describe the test photographs. Give an .npz.")
        others, X_test = describe_all(describer, others)
        seen = are_among(digests(others, X_test), np.unique(digests(photos, X)))
        report_trained_on(seen.sum(), len(others))
        others = replace(others, features=X_test)._take(np.flatnonzero(~seen).tolist())
        test_set = others.features, others.labels, others.groups
    photos = without_copies(replace(photos, features=X), [len(photos)])
    groups, bursts = (photos.groups, None) if tagged else find_groups(photos, run)
    result = compare(
        photos.features,
        pd.Series(photos.labels) if tagged else photos.labels,
        tree,
        methods=methods,
        test=test_set,
        groups=groups,
        n_splits=n_splits or 5,
        random_state=random_state,
        n_jobs=run.n_jobs,
        verbose=run.verbose,
    )
    if bursts:
        result = replace(result, notes=(*result.notes, bursts.description))
    if out:
        write_table(table, result.table.round(6).reset_index())
        write_png(plot, result.plot())
        if result.by_tag is not None:
            write_table(Path(out, "tags.csv"), result.by_tag.round(6).reset_index())
    return result
