"""The counts of a collection, corrected by a checked sample, as a table and a plot."""

import os
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from .._core.messages import log, quote_some
from .._core.trees import label_text, loosely
from .._core.types import FilePath, Labels
from .._io.files import replacing
from .._io.output import png_bytes
from .._io.overwriting import check_replaceable
from ..datasets.reading import Dataset
from ..decision._counting import draw_counts, site_weights, stratum_weights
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


def _sites(data: Dataset, heading: str | None) -> Labels:
    if heading is None:
        return np.zeros(len(data), int)
    rows = [{loosely(key): x for key, x in cells.items()} for cells in data.columns or []]
    if not any(loosely(heading) in cells for cells in rows):
        found = quote_some(dict.fromkeys(chain(*rows)), 20) or "none; give a table, or --folders"
        raise InputError(f"by= (--by) names no column of the photographs. They have {found}.")
    return np.array([label_text(cells.get(loosely(heading))) for cells in rows])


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
    file = Path(out) if isinstance(out, str | os.PathLike) else None
    if file:
        check_replaceable(file, "a table of counts", checked)
        check_replaceable(file if file.exists() else file.with_suffix(".png"), "a table of counts")
    check_random(sample := as_dataset(checked, None, reading._replace(purpose=["all"], split=None)))
    if sample.is_tagged:
        raise InputError("Counting needs one class for each checked photograph, and not tags.")
    classes = predictor.last.classes_
    labels, tree = grown_tree([sample], predictor.tree or Taxonomy.from_paths([x] for x in classes))
    nodes = np.union1d(own := tree._find(classes), found := tree._find(labels))
    known = dict(zip(full_paths(sample), nodes.searchsorted(found), strict=True))
    _sites(data := each_file_once(inputs, reading), by)
    if strays := known.keys() - set(full_paths(data)):
        raise InputError(
            f"Checked, but not among those to count: {quote_some(sorted(map(str, strays)))}."
        )

    parts, columns = [], nodes.searchsorted(own)
    for batch, X in each_batch(predictor.model, data):
        said, p = predictor.answers(X), np.zeros((len(batch), len(nodes)), np.float32)
        best = said.scores.argmax(axis=1)
        p[:, columns] = np.eye(len(own))[best] if said.probabilities is None else said.probabilities
        given = np.array([known.get(place, -1) for place in full_paths(batch)])
        parts.append(
            (p, columns[best], given, trained_on(predictor.last, batch, X), _sites(batch, by))
        )
    p, answers, truth, seen, sites = map(np.concatenate, zip(*parts, strict=True))
    if n_seen := np.sum(seen & (truth >= 0)):
        raise InputError(
            f"The model was trained on {n_seen} of the checked photographs. Check others."
        )
    if seen.any():
        log.info(
            f"{seen.sum():,} photographs were trained on, and count as the model answers them."
        )

    ancestors, weights = (
        Ancestors(tree, nodes),
        stratum_weights(p[~seen], answers[~seen], truth[~seen]),
    )
    under, tables = ancestors.probabilities(np.eye(len(nodes)))[:, 1:], []
    names = [tree._directory.label(node) for node in ancestors.nodes[1:].tolist()]
    for site in np.unique(sites):
        new = (here := sites == site) & ~seen
        local = site_weights(weights, answers[new], truth[new]) if by else weights
        draws = draw_counts(local, answers[here], np.where(seen, answers, truth)[here]) @ under
        low, high = np.quantile(draws, [0.025, 0.975], axis=0, method="nearest").astype(int)
        table = pd.DataFrame(
            {"label": names, "count": draws.mean(axis=0).round(1), "low": low, "high": high}
        )
        table["predicted"] = (np.bincount(answers[here], minlength=len(nodes)) @ under).astype(int)
        table = table.assign(name=tree.readable(names)) if tree.readable_names else table
        tables.append(table.assign(**{f"given_{by}" if by in table else by: site}) if by else table)
    result = pd.concat(tables, ignore_index=True)
    if out:
        write_table(out, result)
    if file:
        from ..plots import plot_counts  # late: it loads matplotlib

        with replacing(file.with_suffix(".png")) as picture:
            picture.write(png_bytes(plot_counts(result)))
    return result
