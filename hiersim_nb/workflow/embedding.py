"""Writing features to a file, and finding similar photographs."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.neighbors import NearestNeighbors

from .._core.arrays import FilePath, Indices, Matrix, Seed
from .._core.estimators import last_step
from .._core.messages import log
from .._core.options import check_integer
from .._io.images import decodable_rows
from .._io.overwriting import check_replaceable
from ..datasets.reading import Dataset, options_for, read_labels
from ..errors import InputError
from ..similarity.classifier import SimilarityClassifier
from ..similarity.retrieval import SimilaritySearch
from ._batches import (
    describe_all,
    feature_files,
    input_paths,
    is_table,
    listed_photographs,
)
from ._data import check_request, default_features, named_features
from ._described import row_names, split_model, write_described
from ._joining import join_datasets
from ._pages import similar_page, write_page


def _photographs(inputs: list[Path], reading: dict[str, Any]) -> dict[str, Path]:
    listed = listed_photographs(inputs, reading.get("image"), reading.get("encoding"))
    return {os.path.abspath(path): path for path, _ in listed}  # noqa: PTH100


def _labelled(inputs: list[Path], reading: dict[str, Any]) -> Dataset:
    """Return what labels there are. Only if a column was named is it an error to have none."""
    options, parts = options_for(inputs, reading), []
    named = (
        reading.get("label") or reading.get("tags") or reading.get("group") not in (None, "none")
    )
    for path in (path for path in inputs if path.is_dir() or is_table(path)):
        try:
            parts.append(read_labels(path, True, **options[path]))
        except InputError as error:
            if named:
                raise
            log.info(f"The features of {path} get no labels. {str(error).splitlines()[0]}")
    if len({part.is_tagged for part in parts}) > 1:
        log.info("A file of features cannot hold both tags and classes, so it gets the tags.")
        parts = [part for part in parts if part.is_tagged]
    return join_datasets(parts, None, by_content=False) if parts else Dataset([], [])


def _for_paths(data: Dataset, paths: list[Path]) -> Dataset:
    place = {os.path.abspath(path): k for k, path in enumerate(data.paths)}  # noqa: PTH100
    rows = [place.get(os.path.abspath(path)) for path in paths]  # noqa: PTH100

    def column(values: Any, blank: Any) -> Any:
        return values and [blank if k is None else values[k] for k in rows]

    labels = column(data.labels, "")
    return replace(data, paths=paths, labels=labels, groups=column(data.groups, None))


def embed(
    inputs: Any,
    out: FilePath,
    *,
    features: str | None = None,
    model: Any = None,
    n_words: int = 1000,
    precision: str = "auto",
    random_state: Seed = 0,
    device: str = "cpu",
    cache: FilePath | None = None,
    n_jobs: int | None = -1,
    verbose: bool = False,
    **reading: Any,
) -> tuple[int, int]:
    """Write the features of photographs to an .npz file, and return their shape.

    Parameters
    ----------
    inputs : path or list of paths
        Photographs, folders and tables. Files that cannot be read are left out with a warning.
    out : path
        The file to write.
    features, n_words, precision, random_state, device, cache, n_jobs, verbose
        As for `train`. SIFT learns its words from these photographs.
    model : pipeline, optional
        In place of those options: a fitted model, whose own features are written.
    **reading
        Options of `read_dataset` for the tables, such as `label="species"`.
    """
    if Path(out).suffix.lower() != ".npz":
        raise InputError(f"A file of features is known by its name, which must end in .npz: {out}")
    describer = None if model is None else split_model(model)[0]
    if model is not None and (features or describer is None):
        raise InputError(
            "Give either features= (--features), or a model that describes photographs."
        )
    paths = list(_photographs(inputs := input_paths(inputs), reading).values())
    check_replaceable(out, "a file of features", *inputs, *paths)
    data = _labelled(inputs, reading)
    if describer is None:
        run = {"n_jobs": n_jobs, "device": device, "verbose": verbose, "cache": cache}
        name, seed = features or default_features(data), random_state
        describer = named_features(name, True, precision, run, n_words=n_words, random_state=seed)
        paths = [paths[i] for i in decodable_rows(paths, n_jobs, verbose)]
        X = describer.fit_transform(paths)
    else:
        paths, X = describe_all(describer, paths)
    write_described(out, _for_paths(data, paths), X, describer)
    return X.shape[0], X.shape[1]


def _search(last: Any, queries: Matrix, X: Matrix, top: int) -> tuple[Indices, Matrix]:
    member = getattr(last, "estimators_", {}).get("similarity", last)
    if isinstance(member, SimilarityClassifier):
        return SimilaritySearch(FrozenEstimator(member)).fit(X).search(queries, top)
    log.info("The model has no learned similarity, so the score is the cosine of its features.")
    mean = X.mean(axis=0) * (len(X) > 2)  # of fewer, too little would be left
    index = NearestNeighbors(n_neighbors=min(top, len(X)), metric="cosine").fit(X - mean)
    distances, rows = index.kneighbors(queries - mean)
    return rows, 1 - distances


def _described(model: Any, inputs: list[Path], reading: Any) -> tuple[list[Any], Matrix]:
    """Return the names of the inputs' photographs, and what the last estimator takes for them."""
    describer, head = split_model(model)
    if files := feature_files(inputs, model):
        names = [name for file in files for name in row_names(file)]
        X = np.concatenate([file.matrix() for file in files]) if files[1:] else files[0].matrix()
    else:
        names, X = describe_all(describer, list(_photographs(inputs, reading).values()))
    return names, np.asarray(last_step(head, X)[1])


def similar(
    model: Any,
    queries: Any,
    collection: Any,
    *,
    top: int = 10,
    report: FilePath | None = None,
    image: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Return the photographs most like each query, in the columns query, rank, image and score.

    Parameters
    ----------
    model : classifier, tagger or pipeline
        A fitted model.
    queries, collection : path or list of paths
        Photographs, folders and tables, or else .npz files of features.
    top : int
        How many to find for each query.
    report : path, optional
        A folder in which to write index.html, with thumbnails for the first 100 queries.
    image, encoding : str, optional
        A table's column of files, and its encoding, if they are not recognised.
    """
    last, sources = check_request(model), [input_paths(queries), input_paths(collection)]
    check_integer("top", top)
    if report:
        Path(report).mkdir(parents=True, exist_ok=True)
        check_replaceable(Path(report, "index.html"), "a page of similar photographs")
    reading = {"image": image, "encoding": encoding}
    (asked, Q), (names, X) = (_described(model, inputs, reading) for inputs in sources)
    found = [
        {"query": query, "rank": rank, "image": names[row], "score": float(score)}
        for query, rows, scores in zip(asked, *_search(last, Q, X, top), strict=True)
        for rank, (row, score) in enumerate(zip(rows, scores, strict=True), start=1)
    ]
    if report:
        write_page(Path(report, "index.html"), similar_page(found))
    return pd.DataFrame(found)
