"""A model on labelled photographs that it has not seen: its measures, and new thresholds."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from .. import metrics
from .._core.cross_validation import group_codes
from .._core.messages import log, quote_some, report_trained_on
from .._core.tags import indicator_matrix, tag_form, zero_one_matrix
from .._core.trees import flat_tree, label_text, spellings
from .._core.types import Answers, FilePath, Labels
from .._io.output import shown_names
from .._io.overwriting import check_replaceable
from .._io.sources import FOR_TESTING, Reading
from ..datasets.reading import Dataset
from ..errors import InputError
from ..metrics.classification import prediction_heights
from ..metrics.tagging import margins, mean_average_precision, pseudo_values, tag_table
from ..store import save
from ..taxonomy.tree import Taxonomy
from ._batches import check_input, describe_all, each_batch
from ._copies import check_random, new_rows
from ._data import Data, as_dataset, as_given, join
from ._labels import labels_in, respell_tags
from ._pages import index_page, render, write_page
from ._run import ModelSource, open_model, split_options
from .predicting import Predictor, Question


class Evaluation(dict[str, Any]):
    """The measures by name, the main three first. `by_class` has a row for each class or tag."""

    by_class: pd.DataFrame

    def _repr_html_(self) -> str:
        return render("evaluation", results=self)


def _test_data(predictor: Predictor, data: Data, labels: Any, reading: Reading) -> Dataset:
    tagger, classes = predictor.is_tagger, predictor.last.classes_
    if tagger and labels is not None and tag_form(labels) in ("matrix", "frame", "sparse"):
        names = np.asarray(getattr(labels, "columns", classes), str)
        labels = [names[row].tolist() for row in zero_one_matrix(labels)]
    if tagger and not reading.separator and any(" " in str(tag) for tag in classes):
        reading = reading._replace(separator=",;|")  # see _split_by_known
    # A classifier's test folder holds classes, whatever keywords its photographs carry.
    reading = reading._replace(lenient=True, keywords=tagger, purpose=FOR_TESTING)
    test = as_dataset(as_given(predictor.model, data), labels, reading, tree=predictor.tree)
    check_input(predictor.model, test)
    check_random(test)
    if tagger != test.is_tagged:
        has, needs = ("classes", "tags") if tagger else ("tags", "classes")
        raise InputError(f"The model predicts {needs}, but the data hold {has}.")
    return test


def _answered(predictor: Predictor, test: Dataset) -> Iterator[tuple[Dataset, Answers]]:
    """Yield each batch's photographs that are readable and new, and the answers for them."""
    seen = total = 0
    for batch, X in each_batch(predictor.model, test):
        new = new_rows(predictor.last, batch, X)
        seen, total = seen + len(batch) - len(new), total + len(batch)
        if new:
            yield replace(new, features=None), predictor.answers(new.features)
    report_trained_on(seen, total)


def _classes_below(labels: list[Any], classes: Labels, tree: Taxonomy) -> dict[Any, list[int]]:
    """Return, for each label that is a branch and no class, the positions of its classes."""
    paths, below, unseen = list(map(tree.path, classes)), {}, []
    present = np.unique(labels)
    for label in present[~np.isin(tree._find(present), tree._find(classes))]:
        branch = tree.path(label)
        if branch and (own := [k for k, path in enumerate(paths) if path[: len(branch)] == branch]):
            below[label] = own
        else:
            unseen.append(label)
    if unseen:
        warnings.warn(f"Not trained on, and so never right: {quote_some(unseen)}.", stacklevel=4)
    if below:
        log.info(f"Any class below these labels counts as right: {quote_some(below)}.")
    return below


def _class_results(predictor: Predictor, test: Dataset, page: Path | None) -> Evaluation:
    classes, tree, k = predictor.last.classes_, predictor.tree, predictor.question.top or 5
    if tree is None:
        spelling = spellings(test.labels, classes)
        test = replace(test, labels=[spelling[label] for label in test.labels])
        tree = Taxonomy(*flat_tree(sorted(set(map(label_text, [*classes, *test.labels])))))
    test = replace(test, labels=labels_in(test, tree))
    below = _classes_below(test.labels, classes, tree)

    # The scores of all photographs might not fit in memory, but their measures are means.
    sums = defaultdict[str, float](float)
    images, given, truth, best, nodes, leads = [], [], [], [], [], []
    some_truth, some_p = [], []
    every = 1 + len(test) * len(classes) // 1_000_000  # the page's curve needs only some rows
    for batch, answers in _answered(predictor, test):
        exact = [  # a branch stands for the best of its classes
            classes[below[label]][row[below[label]].argmax()] if label in below else label
            for label, row in zip(batch.labels, answers.scores, strict=True)
        ]
        scored = exact, answers.scores, classes, tree, k
        for name, mean in metrics.classification_scores(*scored).items():
            total = mean * len(batch)
            sums[name] += total if name == "ranking_precision" else round(total)
        sums[f"top_{k}_distance"] += metrics.top_k_distance(*scored) * len(batch)
        images += batch.paths
        given += batch.labels
        truth += exact
        best += list(classes[answers.scores.argmax(axis=1)])
        leads += list(np.diff(np.sort(answers.scores)[:, -2:])[:, 0])
        nodes += [] if answers.nodes is None else list(answers.nodes)
        if page and answers.probabilities is not None:
            some_truth += exact[::every]
            some_p += list(answers.probabilities[::every].copy())
    means = {name: total / len(truth) for name, total in sums.items()}
    results = Evaluation({name: means[name] for name in ["accuracy", "hierarchical_loss"]})
    right = [t == b for t, b in zip(truth, best, strict=True)]
    results.by_class = metrics.class_table(given, best, tree, right)
    results |= {"mean_recall": float(results.by_class["recall"].mean()), **means}
    results["mistake_height"] = metrics.mistake_height(truth, best, tree)
    results |= metrics.hierarchical_prf(truth, best, tree)
    results["accuracy_by_level"] = metrics.accuracy_by_level(truth, best, tree)
    for rank, share in metrics.accuracy_by_rank(given, best, tree).items():
        results[f"accuracy_at_{rank}"] = share
    if nodes:
        results["node_accuracy"] = metrics.node_accuracy(truth, nodes, tree)
        results["node_specificity"] = metrics.specificity(nodes, classes, tree)
    results["n_images"] = len(truth)
    if page:
        from ..plots import plot_back_off, plot_confusion  # late: it loads matplotlib

        curve = None
        if some_p:
            curve = metrics.correctness_specificity_curve(some_truth, some_p, classes, tree)
        heights = prediction_heights(truth, best, tree)
        said = [label if ok else b for label, ok, b in zip(given, right, best, strict=True)]
        worst = np.lexsort((-np.array(leads), -heights))[: min(24, np.count_nonzero(heights))]
        write_page(
            page,
            "classes",
            title=f"{len(truth)} photographs, {len(classes)} classes",
            results=results,
            tree=tree,
            back_off=None if curve is None else plot_back_off(curve),
            confusion=plot_confusion(given, said, tree),
            mistakes=[(images[i], given[i], best[i], heights[i]) for i in worst],
        )
    return results


def _split_by_known(labels: list[list[str]], known: list[str]) -> list[list[str]]:
    """If no cell was split, split at spaces those with a known tag in them, but keep that whole."""
    if any(tags[1:] for tags in labels) or not any(" " in tag for tag in known):
        return labels
    longest_first = map(re.escape, sorted(known, key=len, reverse=True))
    pattern = re.compile(rf"(?:{'|'.join(longest_first)})(?!\S)|\S+")
    parts = [pattern.findall("".join(tags)) for tags in labels]
    return [new if set(new) & set(known) else old for old, new in zip(labels, parts, strict=True)]


def _tag_results(predictor: Predictor, test: Dataset, page: Path | None) -> Evaluation:
    tagger, tree = predictor.last, predictor.tree
    counted = ~tagger._headings() if tree else slice(None)
    known = list(map(str, tagger.classes_[counted]))
    labels = _split_by_known(test.labels, known)
    labels = tagger._measured(labels) if tree else respell_tags(labels, known)
    if unseen := sorted({tag for tags in labels for tag in tags} - set(known)):
        message = f"Tags not seen in training, and so never found: {quote_some(unseen)}."
        warnings.warn(message, stacklevel=3)

    # Average precision needs all scores at once. Beyond 20 million, it takes evenly spaced rows.
    every, padding = 1 + len(test) * len(known) // 20_000_000, ((0, 0), (0, len(unseen)))
    wanted, given, some, some_given, scores, p = [], list[list[str]](), [], [], [], []
    for batch, answers in _answered(predictor, replace(test, labels=labels)):
        wanted += batch.labels
        given += answers.tags or []
        some.append(batch._take(range(0, len(batch), every)))
        some_given += given[-len(batch) :: every]
        scores.append(np.pad(answers.scores[::every, counted].astype(np.float32), padding))
        if page and answers.probabilities is not None:
            p.append(np.pad(answers.probabilities[::every, counted].astype(np.float32), padding))
    shown, F = join(some), np.concatenate(scores)
    truth, found = (indicator_matrix(own, known + unseen) for own in (shown.labels, some_given))
    measures = metrics.tag_scores(wanted, given)
    results = Evaluation({name: measures[name] for name in ["pooled_f1", "per_tag_f1"]})
    results["mean_average_precision"] = mean_average_precision(truth, F)
    results |= measures | {"unseen_tags": unseen, "n_images": len(wanted)}
    names = np.array([*shown_names(known, tree), *unseen])
    results.by_class = tag_table(truth, found, F, list(names)).query("images + answers > 0")
    if tree:
        results["hierarchical_f1"] = results["pooled_f1"]
    if page:
        from ..plots import plot_reliability  # late: it loads matplotlib

        errors = np.sum(truth != found, axis=1)
        worst = np.argsort(-errors, kind="stable")[: min(24, np.count_nonzero(errors))]
        groups = group_codes(shown.groups, len(shown)) if shown.groups else None
        write_page(
            page,
            "tags",
            title=f"{len(shown)} photographs, {len(names)} tags",
            results=results,
            margins=margins(pseudo_values(truth, found, F, groups)).dropna().to_dict(),
            reliability=plot_reliability(truth, np.concatenate(p)) if p else None,
            worst=[(shown.paths[i], [*names[truth[i]]], [*names[found[i]]]) for i in worst],
        )
    return results


def evaluate(
    model: ModelSource,
    data: Data,
    labels: object = None,
    *,
    top: int | None = None,
    accuracy: float | None = None,
    report: FilePath | None = None,
    **shared: Any,
) -> Evaluation:
    """Return all measures of a model by name, as `hiersim evaluate` prints them.

    The result's attribute `by_class` has each class's or tag's precision and recall. Where a
    label is only a branch, any class in it is right.

    Parameters
    ----------
    model : classifier, tagger, pipeline or path
        A fitted model, or its file.
    data, labels, **shared
        As for `train`. Photographs that the model was trained on are left out, with a warning.
    top : int, optional
        The k of the top-k measures, by default 5. For a tagger, how many tags to give an image.
    accuracy : float, optional
        Also measure the safe answers that are promised to be right at this rate.
    report : path, optional
        A folder in which to write index.html: the figures, plots, and the worst mistakes.
    """
    reading, run = split_options(shared)
    predictor, page = Predictor(open_model(model, run), Question(top, accuracy)), None
    test = _test_data(predictor, data, labels, reading)
    if report:
        if not test._has_pictures:
            raise InputError("A report shows images, but these features have no `paths` to any.")
        page = index_page(report, "a report")
        predictor.question = Question(top, accuracy, probabilities=predictor.has_probabilities)
    return (_tag_results if predictor.is_tagger else _class_results)(predictor, test, page)


def calibrate(
    model: ModelSource,
    data: Data,
    labels: object = None,
    *,
    out: FilePath | None = None,
    **shared: Any,
) -> BaseEstimator:
    """Return a copy of a default classifier with the thresholds of a new place.

    This is `hiersim calibrate`: it calls `conformalize` with the photographs that were not trained
    on, and saves the model in `out` if that is given. The other parameters are as for `evaluate`.
    """
    reading, run = split_options(shared)
    predictor = Predictor(open_model(deepcopy(model), run), Question())
    predictor.require_default("Calibrating")
    if out:
        check_replaceable(out, "a model")
    test = _test_data(predictor, data, labels, reading)
    if predictor.tree:
        test = replace(test, labels=labels_in(test, predictor.tree))
    test, X = describe_all(predictor.model, test)
    new = new_rows(predictor.last, test, X)
    report_trained_on(len(test) - len(new), len(test))
    classes = {label_text(name): name for name in predictor.last.classes_}  # a file's 1 is text
    predictor.last.conformalize(new.features, [classes.get(label_text(x), x) for x in new.labels])
    if out:
        save(predictor.model, out)
    return predictor.model
