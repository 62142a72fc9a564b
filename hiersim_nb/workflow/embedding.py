"""Writing features to a file, and finding similar photographs."""

import io
import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import normalize

from .._core.messages import log
from .._core.tags import indicator_matrix
from .._core.types import FilePath, Indices, Matrix, Seed
from .._io.files import replacing
from .._io.overwriting import check_replaceable
from .._io.sources import Reading
from ..datasets.reading import Dataset
from ..decision import HierarchicalClassifier
from ..errors import InputError
from ..similarity import SimilarityClassifier, SimilaritySearch
from ..similarity.retrieval import most_alike
from ..store._archive import write_model
from ._batches import describe_all
from ._data import (
    Data,
    each_file_once,
    find_sources,
    full_paths,
    join,
    may_have_labels,
    read_labelled,
)
from ._pages import index_page, write_page, write_table
from ._run import ModelSource, open_model, split_model, split_options
from .predicting import Predictor, Question
from .training import Describer, fit_features


def _with_any_labels(data: Dataset, inputs: Data, reading: Reading) -> Dataset:
    """Add what labels the sources have. Only if a column was named is it an error to have none."""
    parts, named = [], reading.label or reading.tags or reading.group not in (None, "none")
    for source in filter(may_have_labels, sources := find_sources(inputs, reading)):
        try:
            parts.append(read_labelled(source, reading._replace(lenient=True), sources))
        except InputError as error:
            if named:
                raise
            log.info(f"Some features get no labels. {str(error).splitlines()[0]}")
    if len({part.is_tagged for part in parts}) > 1:
        log.info("A file of features cannot hold both tags and classes, so it gets the tags.")
        parts = [part for part in parts if part.is_tagged]
    if not parts:
        return data
    known, row_of = join(parts), dict[object, int]()
    for row, place in enumerate(full_paths(known)):
        if (label := known.labels[row_of.setdefault(place, row)]) != known.labels[row]:
            message = f"{place} is given twice, as {label!r} and as {known.labels[row]!r}."
            raise InputError(f"{message} Correct or remove one.")
    rows = list(map(row_of.get, full_paths(data)))
    labels = ["" if k is None else known.labels[k] for k in rows]
    groups = known.groups and [None if k is None else known.groups[k] for k in rows]
    return replace(data, labels=labels, taxonomy=known.taxonomy, groups=groups)


def _write_features(path: FilePath, data: Dataset) -> None:
    """Write an .npz file. A row whose label is not known has a blank one."""
    arrays = {"X": data.features, "paths": list(map(str, data._names))}
    if any(isinstance(own, list) for own in data.labels):
        tags = sorted({tag for own in data.labels for tag in own})
        arrays["labelled"] = [own != "" for own in data.labels]
        arrays |= {"Y": indicator_matrix(data.labels, tags).view(np.uint8), "tags": tags}
    elif data.labels:
        arrays["y"] = data.labels
    if data.groups:
        arrays["groups"] = [group or "" for group in data.groups]
    if tree := data.taxonomy:
        arrays["taxonomy"] = [json.dumps([tree.names, tree.parents, tree.readable_names])]
    write_model(data.describer, saved := io.BytesIO(), Path(path).resolve().parent)
    arrays["describer"] = np.frombuffer(saved.getbuffer(), np.uint8)
    with replacing(path) as file:
        np.savez(file, **arrays)


def embed(
    inputs: Data,
    out: FilePath,
    *,
    features: Describer = None,
    model: ModelSource | None = None,
    n_words: int | None = None,
    random_state: Seed = 0,
    **shared: Any,
) -> tuple[int, int]:
    """Write the features of photographs to an .npz file, with any labels, and return their shape.

    Parameters
    ----------
    inputs, out
        Photographs, as for `predict_table`, and the file to write.
    features, n_words, random_state, **shared
        As for `train`. SIFT learns its words from these photographs.
    model : pipeline or path, optional
        In place of `features`: a fitted model, whose own features are written.
    """
    reading, run = split_options(shared)
    if Path(out).suffix.lower() != ".npz":
        raise InputError(f"A file of features is known by its name, which must end in .npz: {out}")
    describer = None if model is None else split_model(open_model(model, run))[0]
    if model is not None and (features or describer is None):
        raise InputError("Give features= (--features) or a model that describes photographs.")
    if model is None and run.network:
        raise InputError("network= (--network) is for a model with a network. Give that model.")
    sources = find_sources(inputs, reading)
    check_replaceable(out, "a file of features", model, *sources)
    if (data := each_file_once(sources, reading)).features is not None:
        raise InputError("These data are features already.")
    data = _with_any_labels(data, sources, reading)
    if describer is None:
        data, X = fit_features(data, features, n_words, random_state, run, layers=True)
    else:
        data, X = describe_all(describer, replace(data, describer=describer))
    _write_features(out, replace(data, features=X))
    return X.shape[0], X.shape[1]


def _search(last: BaseEstimator, queries: Matrix, X: Matrix, top: int) -> tuple[Indices, Matrix]:
    if isinstance(last, HierarchicalClassifier):
        last = last.estimators_.get("similarity")
    if isinstance(last, SimilarityClassifier):
        return SimilaritySearch(FrozenEstimator(last)).fit(X).search(queries, top)
    log.info("The model has no learned similarity, so the score is the cosine of its features.")
    mean = X.mean(axis=0) if len(X) > 2 else 0  # of fewer, too little would be left
    return most_alike(normalize(queries - mean), normalize(X - mean), min(top, len(X)))


def similar(
    model: ModelSource,
    queries: Data,
    collection: Data,
    *,
    top: int = 10,
    report: FilePath | None = None,
    out: FilePath | BinaryIO | None = None,
    **shared: Any,
) -> pd.DataFrame:
    """Return the photographs most like each query, in the columns query, rank, image and score.

    Parameters
    ----------
    model, queries, collection, **shared
        A model and two inputs, as for `predict_table`.
    top : int
        How many to find for each query.
    report : path, optional
        A folder in which to write index.html, with thumbnails for the first 100 queries.
    out : path or binary file, optional
        Where to write the table as CSV.
    """
    reading, run = split_options(shared)
    predictor = Predictor(open_model(model, run), Question(top))
    page = index_page(report, "a page of similar photographs") if report else None
    sources = [find_sources(inputs, reading) for inputs in (queries, collection)]
    if isinstance(out, str | os.PathLike):
        check_replaceable(out, "a table of similar photographs", model, *sources[0], *sources[1])
    (asked, Q), (held, X) = (
        describe_all(predictor.model, each_file_once(own, reading)) for own in sources
    )
    rows, scores = _search(predictor.last, np.asarray(Q), np.asarray(X), top)
    names = held._names
    table = pd.DataFrame(
        {"query": query, "rank": k + 1, "image": names[row], "score": float(scores[i, k])}
        for i, query in enumerate(asked._names)
        for k, row in enumerate(rows[i])
    )
    if page:
        found = list(zip(asked.paths[:100], rows, scores, strict=False))
        write_page(page, "similar", title="Similar photographs", found=found, images=held.paths)
    if out:
        write_table(out, table.round(4))
    return table
