"""A model's table of predictions, and its full evaluation."""

import os
import warnings
from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils import _safe_indexing

from .._core.arrays import FilePath, in_batches
from .._core.estimators import last_step, model_scores
from .._core.messages import quote_some, report_trained_on
from .._core.options import check_option
from .._core.tags import tag_form, zero_one_matrix
from .._core.trees import flat_tree, label_text, spellings
from .._io.images import decodable_rows, find_photographs, image_list
from .._io.overwriting import check_replaceable
from ..datasets.reading import Dataset
from ..errors import InputError
from ..metrics._heights import rank_columns
from ..metrics.classification import classification_scores
from ..metrics.hierarchy import (
    accuracy_by_level,
    correctness_specificity_curve,
    hierarchical_prf,
    mistake_height,
    node_accuracy,
    specificity,
    top_k_distance,
)
from ..tagging._base import Tagger
from ..taxonomy._ancestors import allowed_classes, restrict
from ..taxonomy.tree import Taxonomy
from ._batches import Describing, batch_size, check_still_there
from ._copies import was_trained_on
from ._data import (
    as_dataset,
    check_request,
    keywords_for,
    labels_in,
    paths_or_positions,
    separator_for,
    tree_of,
)
from ._described import Described, check_same_features, reads_images, split_model
from ._pages import write_page
from ._tag_results import tag_columns, tag_results


def _allowed(classifier: Any, allow: Any) -> NDArray[np.bool]:
    if allow is None:
        return np.ones(len(classifier.classes_), bool)
    tree = tree_of(classifier) or Taxonomy(*flat_tree(classifier.classes_))
    return allowed_classes(tree, tree._find(classifier.classes_), allow)


def _class_columns(
    classifier: Any, X: Any, top: int, accuracy: float | None, allowed: NDArray[np.bool]
) -> dict[str, Any]:
    if calibrated := hasattr(classifier, "predict_node"):
        p = restrict(classifier.predict_proba(X), allowed)
    scores = classifier._negative_cost(p) if calibrated else model_scores(classifier, X)
    ranking = rank_columns(np.where(allowed, scores, -np.inf), min(top, int(allowed.sum())))
    best, *others = classifier.classes_[ranking].T
    columns = {"label": best}
    if accuracy is not None:
        columns["probability"] = p[np.arange(len(p)), ranking[:, 0]]
        columns["node"], columns["node_probability"] = classifier._back_off(p, accuracy, allowed)
    columns |= {f"label_{k}": labels for k, labels in enumerate(others, start=2)}
    tree, named = tree_of(classifier), {}
    for heading, values in columns.items():
        named[heading] = values
        if tree and tree.readable_names and "probability" not in heading:
            name = heading.replace("label", "name").replace("node", "node_name")
            named[name] = tree.readable(values)
    return named


def predict_table(
    model: Any,
    images: Any,
    *,
    top: int | None = None,
    accuracy: float | None = None,
    unknown: bool = False,
    allow: Any = None,
    probabilities: bool = False,
) -> pd.DataFrame:
    """Return a model's answers as a table, with the columns of `hiersim predict`.

    Parameters
    ----------
    model : classifier, tagger or pipeline
        A fitted model.
    images : path, or what the model takes
        A folder is searched for photographs, and unreadable ones are left out with a warning.
        The column `image` holds each one's path, or else its position.
    top : int, optional
        How many labels or tags to give.
    accuracy : float, optional
        Adds `probability`, and the safe `node` for this rate with its `node_probability`.
    unknown : bool
        Adds `unknown`: whether the photograph is unlike the training set, at 5% false alarms.
    allow : list, optional
        The classes or branches to which the answers are restricted.
    probabilities : bool
        Adds the best label's `probability`, or for a tagger the list of its tags' `probabilities`.
    """
    estimator = check_request(
        model, top, accuracy=accuracy, unknown=unknown, allow=allow, probabilities=probabilities
    )
    allowed = _allowed(estimator, allow)
    if isinstance(images, str | os.PathLike):
        is_folder = Path(images).is_dir()
        paths = [file for _, file in find_photographs(images)] if is_folder else [Path(images)]
        images = [paths[i] for i in decodable_rows(paths, -1, False)]
    elif isinstance(images, Dataset | Iterator):
        images = images.paths if isinstance(images, Dataset) else list(images)
    X = last_step(model, images)[1]
    if isinstance(estimator, Tagger):
        table = pd.DataFrame(tag_columns(estimator, X, top, probabilities))
    else:
        columns = _class_columns(estimator, X, top or 1, accuracy, allowed)
        table = pd.DataFrame(columns, dtype=object)
        table = table.astype({heading: float for heading in table if "probability" in str(heading)})
        if probabilities and accuracy is None:
            p = restrict(estimator.predict_proba(X), allowed)
            best = pd.Index(estimator.classes_).get_indexer(pd.Index(table["label"]))
            table["probability"] = p[np.arange(len(p)), best]
    if unknown:
        table["unknown"] = estimator.predict_unknown(X)
    table.insert(0, "image", pd.Series(paths_or_positions(images, len(table)), dtype=object))
    return table


def _test_labels(classifier: Any, photos: Dataset) -> tuple[list[Any], Taxonomy]:
    """Return the labels of `photos`, and the model's tree: a flat one if it has none."""
    if (tree := tree_of(classifier)) is None:
        spelling = spellings(photos.labels, classifier.classes_)
        photos = replace(photos, labels=[spelling[label] for label in photos.labels])
        names = set(map(label_text, [*classifier.classes_, *photos.labels]))
        tree = Taxonomy(*flat_tree(sorted(names)))
    labels = labels_in(photos, tree)
    present = np.unique(labels)
    if len(unseen := present[~np.isin(tree._find(present), tree._find(classifier.classes_))]):
        warnings.warn(f"Not trained on, and so never right: {quote_some(unseen)}.", stacklevel=4)
    return labels, tree


def _batches(
    model: Any, photos: Dataset, skip: bool
) -> Generator[tuple[list[int], Any], None, None]:
    """Yield each batch's rows that are readable and new, and their input to the last estimator."""
    describer, head = split_model(model)
    images: Any = photos.paths
    if isinstance(photos, Described):
        check_same_features(describer, photos.describer)
        describer, images = None, photos.X
    images = images.tocsr() if issparse(images) else images
    names = paths_or_positions(photos.paths, len(photos))
    there, trained_on = set(filter(os.path.exists, names)) if skip else set(), 0
    with Describing(describer, len(photos)) as describe:
        for rows in in_batches(range(len(photos)), batch_size()):
            kept, X = describe(_safe_indexing(images, slice(rows.start, rows.stop)), skip)
            check_still_there([Path(names[i]) for i in rows if names[i] in there])
            if kept:
                last, X = last_step(head, X)
                own = [None if isinstance(photos, Described) else names[rows[i]] for i in kept]
                new = np.flatnonzero(~was_trained_on(last, own, X))
                trained_on += len(kept) - len(new)
                if len(new):
                    yield [rows[kept[i]] for i in new], _safe_indexing(X, new)
    report_trained_on(trained_on, len(photos) - describe.skipped)


def _class_results(
    classifier: Any, photos: Dataset, batches: Any, k: int, accuracy: float | None, report: Any
) -> dict[str, Any]:
    (labels, tree), classes = _test_labels(classifier, photos), classifier.classes_
    sums, rows, best, nodes, margins, some = defaultdict[str, float](float), [], [], [], [], []
    every = 1 + len(photos) * len(classes) // 1_000_000  # the report's curve needs only some rows
    for batch, X in batches:
        truth, scores = [labels[i] for i in batch], model_scores(classifier, X)
        means = classification_scores(truth, scores, classes, tree, k)
        means[f"top_{k}_distance"] = top_k_distance(truth, scores, classes, tree, k)
        for name, mean in means.items():
            total, whole = mean * len(batch), name not in ("ranking_precision", f"top_{k}_distance")
            sums[name] += round(total) if whole else total
        rows += batch
        best.append(scores.argmax(axis=1))
        margins.append(np.diff(np.sort(scores)[:, -2:])[:, 0])
        if hasattr(classifier, "predict_proba") and (report or accuracy is not None):
            p = classifier.predict_proba(X)
            nodes += [] if accuracy is None else list(classifier._back_off(p, accuracy)[0])
            some.append((truth[::every], p[::every].copy()))
    truth, answers = [labels[i] for i in rows], classes[np.concatenate(best)]
    results: dict[str, Any] = {
        **{name: total / len(rows) for name, total in sums.items()},
        "mistake_height": mistake_height(truth, answers, tree),
        **hierarchical_prf(truth, answers, tree),
        "accuracy_by_level": accuracy_by_level(truth, answers, tree),
    }
    if accuracy is not None:
        results["node_accuracy"] = node_accuracy(truth, nodes, tree)
        results["node_specificity"] = specificity(nodes, classes, tree)
    if report:
        from ._report import Outcome, report_page  # late: it loads matplotlib

        images, curve = image_list(photos.paths), None
        if some:
            own, p = [label for part, _ in some for label in part], np.vstack([p for _, p in some])
            curve = correctness_specificity_curve(own, p, classes, tree)
        outcome = Outcome([images[i] for i in rows], truth, answers, np.concatenate(margins), tree)
        title = f"{len(rows)} photographs, {len(classes)} classes"
        write_page(Path(report, "index.html"), report_page(title, results, outcome, curve))
    return results | {"n_images": len(rows)}


def evaluate(
    model: Any,
    data: Any,
    labels: Any = None,
    *,
    top: int | None = None,
    accuracy: float | None = None,
    report: FilePath | None = None,
) -> dict[str, Any]:
    """Return all measures of a model by name, as `hiersim evaluate` prints them.

    Parameters
    ----------
    model : classifier, tagger or pipeline
        A fitted model.
    data, labels
        Test data, as for `train`. A model that takes features is given those in place of images.
        Photographs that the model was trained on are left out, with a warning.
    top : int, optional
        The k of the top-k measures, by default 5. For a tagger, how many tags to give an image.
    accuracy : float, optional
        Also measure the safe answers that are promised to be right at this rate.
    report : path, optional
        A folder in which to write index.html: the figures, plots, and the worst mistakes.
    """
    tags = isinstance(estimator := check_request(model, top, accuracy=accuracy), Tagger)
    if tags and labels is not None and tag_form(labels) in ("matrix", "frame", "sparse"):
        names = np.asarray(getattr(labels, "columns", estimator.classes_), str)
        labels = [names[row].tolist() for row in zero_one_matrix(labels)]
    photos = as_dataset(
        data, labels, separator=separator_for(model), lenient=True, keywords=keywords_for(model)
    )
    if tags != photos.is_tagged:
        has, needs = ("classes", "tags") if tags else ("tags", "classes")
        raise InputError(f"The model predicts {needs}, but the data hold {has}.")
    if report:
        check_option("report", report, str | os.PathLike, bool, "a folder")
        if np.asarray(image_list(photos.paths)[0]).ndim == 1:
            raise InputError("A report shows images, but these are features.")
        if isinstance(photos, Described) and not photos.has_files:
            raise InputError(
                "A report shows photographs, but these features have no `paths` to any."
            )
        Path(report).mkdir(parents=True, exist_ok=True)
        check_replaceable(Path(report, "index.html"), "a report")
    listed = labels is None and not isinstance(photos, Described)
    files = listed and isinstance(next(iter(photos.paths), None), str | os.PathLike)
    if files and not reads_images(model):
        raise InputError("The model does not go from photographs. Give it an .npz of features.")
    with closing(_batches(model, photos, skip=files)) as batches:
        if tags:
            return tag_results(estimator, photos, batches, top, report)
        return _class_results(estimator, photos, batches, top or 5, accuracy, report)
