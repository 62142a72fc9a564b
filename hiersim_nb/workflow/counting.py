"""The counts of a collection, corrected by a checked sample, as a table and a plot."""

import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._core.messages import log, quote_some
from .._core.trees import label_text, loosely
from .._core.types import FilePath, Indices, Labels, Matrix
from .._io.output import write_png
from .._io.overwriting import check_replaceable
from ..datasets.reading import Dataset
from ..decision._counting import draw_counts, node_counts, site_weights, stratum_weights
from ..errors import InputError
from ..taxonomy._ancestors import Ancestors
from ..taxonomy.tree import Taxonomy
from ._batches import each_batch
from ._copies import check_random, trained_on
from ._data import Data, as_dataset, each_file_once, full_paths
from ._labels import grown_tree
from ._pages import write_table
from ._run import ModelSource, open_model, split_options
from .predicting import Predictor, Question


def _sites(data: Dataset, heading: str | None) -> list[str]:
    if heading is None:
        return [""] * len(data)
    rows = [{loosely(key): x for key, x in cells.items()} for cells in data.columns or []]
    if not any(loosely(heading) in cells for cells in rows):
        found = quote_some(dict.fromkeys(chain(*rows)), 20) or "none; give a table, or --folders"
        raise InputError(f"by= (--by) names no column of the photographs. They have {found}.")
    return [label_text(cells.get(loosely(heading))) for cells in rows]


class _Tally(NamedTuple):
    """A row for each photograph, with the classes as their positions among all that are counted."""

    p: Matrix
    answers: Indices
    truth: Indices  # -1 if it was not checked
    trained_on: NDArray[np.bool]
    sites: Labels


def _tables(
    tally: _Tally, ancestors: Ancestors, own: Indices, by: str | None
) -> Iterator[pd.DataFrame]:
    """Yield the counts at each site. `own` has the positions of the model's classes."""
    (p, answers, truth, seen, sites), tree = tally, ancestors.taxonomy
    weights = stratum_weights(p[~seen], answers[~seen], truth[~seen])
    partial = np.isin(ancestors.classes, ancestors.parents[1:])
    partial[own] = False
    names = [tree._directory.label(node) for node in ancestors.nodes[1:].tolist()]
    for site in np.unique(sites):
        new = (here := sites == site) & ~seen
        local = site_weights(weights, answers[new], truth[new]) if by else weights
        draws = draw_counts(local, answers[here], np.where(seen, answers, truth)[here])
        predicted = np.bincount(answers[here], minlength=p.shape[1]).astype(float)
        table = node_counts(draws, ancestors, partial)
        table["predicted"] = ancestors.sums(predicted[None])[0].astype(int)
        table = table.iloc[1:]  # without the root
        table.insert(0, "label", names)
        table = table.assign(name=tree.readable(names)) if tree.readable_names else table
        yield table.assign(**{f"given_{by}" if by in table else by: site}) if by else table


def count(
    model: ModelSource,
    inputs: Data,
    checked: Data,
    *,
    by: str | None = None,
    out: FilePath | BinaryIO | None = None,
    **shared: Any,
) -> pd.DataFrame:
    """Return the `count` of each class and branch, its 95% interval, and the number `predicted`.

    Parameters
    ----------
    model, inputs, **shared
        A classifier and the photographs to count, as for `predict_table`.
    checked : path, DataFrame or Dataset
        The true labels of a random sample of them, as from `review(pick="random")`.
    by : str, optional
        The heading of a column of the inputs, such as the site. Each of its values is counted.
    out : path or binary file, optional
        Where to write the table as CSV. Beside a path goes a plot, as PNG.
    """
    reading, run = split_options(shared)
    predictor = Predictor(open_model(model, run), Question())
    predictor.require_classifier("Counting")
    if file := Path(out) if isinstance(out, str | os.PathLike) else None:
        check_replaceable(file, "a table of counts", checked)
        check_replaceable(file if file.exists() else file.with_suffix(".png"), "a table of counts")
    check_random(sample := as_dataset(checked, None, reading._replace(purpose=["all"], split=None)))
    if sample.is_tagged:
        raise InputError("Counting needs one class for each checked photograph, and not tags.")
    classes, data = predictor.last.classes_, each_file_once(inputs, reading)
    labels, tree = grown_tree([sample], predictor.tree or Taxonomy.from_paths([x] for x in classes))
    nodes = np.union1d(own := tree._find(classes), found := tree._find(labels))
    known = dict(zip(full_paths(sample), nodes.searchsorted(found), strict=True))
    if strays := sorted(map(str, known.keys() - set(full_paths(data)))):
        raise InputError(f"Checked, but not among those to count: {quote_some(strays)}.")

    parts, columns = [], nodes.searchsorted(own)
    for batch, X in each_batch(predictor.model, replace(data, groups=_sites(data, by))):
        said, p = predictor.answers(X), np.zeros((len(batch), len(nodes)), np.float32)
        best = said.scores.argmax(axis=1)
        p[:, columns] = np.eye(len(own))[best] if said.probabilities is None else said.probabilities
        truth = [known.get(place, -1) for place in full_paths(batch)]
        parts.append((p, columns[best], truth, trained_on(predictor.last, batch, X), batch.groups))
    tally = _Tally(*map(np.concatenate, zip(*parts, strict=True)))
    if n_seen := np.sum(tally.trained_on & (tally.truth >= 0)):
        message = f"The model was trained on {n_seen} of the checked photographs. Check others."
        raise InputError(message)
    if n_seen := tally.trained_on.sum():
        log.info(f"{n_seen:,} photographs were trained on, and count as the model answers them.")

    result = pd.concat(_tables(tally, Ancestors(tree, nodes), columns, by), ignore_index=True)
    if out:
        write_table(out, result)
    if file:
        from ..plots import plot_counts  # late: it loads matplotlib

        write_png(file.with_suffix(".png"), plot_counts(result))
    return result
