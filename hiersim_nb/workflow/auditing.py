"""The audit of a labelled collection, from photographs to a table and a page."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from .._core.options import check_option
from .._core.trees import label_text
from .._core.types import FilePath, Seed
from .._io.images import image_list, thumbnails
from .._io.output import shown_names
from .._io.overwriting import check_replaceable
from ..datasets.reading import Dataset
from ..decision._audit import ISSUES, find_issues
from ..errors import InputError
from ..taxonomy.tree import Taxonomy
from ._data import Data
from ._pages import write_table
from ._run import split_options
from .reviewing import Card, write_review
from .training import Describer, TreeSource, data_with_tree, fit_features


def _write_report(page: Path, table: pd.DataFrame, data: Dataset) -> None:
    """Write a page of review for the first rows of each issue. A photograph is on it once."""
    rows, cards = table.drop_duplicates("image").groupby("issue").head(120), []
    for _, label, issue, score, suggestion, other in rows.to_numpy():
        note = f"{score:.2f}; labelled {shown_names([label], data.taxonomy)[0]}"
        answer = [label_text(label if suggestion is None else suggestion)]
        twin = None if other is None else data.paths[other]
        cards.append(Card(ISSUES[issue], answer, note, twin))
    tree = data.taxonomy or Taxonomy.from_paths([label] for label in data.labels)
    shown = Dataset([data.paths[k] for k in rows["image"]], [], tree)
    write_review(page, "Audit of the labels", shown, cards, "audit")


def audit(
    X: Data,
    y: object = None,
    taxonomy: TreeSource = None,
    *,
    images: object = None,
    report: FilePath | None = None,
    out: FilePath | None = None,
    features: Describer = None,
    n_words: int | None = None,
    random_state: Seed = 0,
    **shared: Any,
) -> pd.DataFrame:
    """Return a table of likely wrong labels, duplicates, conflicting copies and outliers.

    Its columns are `image`, `label`, `issue`, `score`, `suggestion` (a likelier class) and `other`
    (the photograph that it copies). Within each `issue` the highest score comes first. Its `attrs`
    hold `n_images`, and the `report` that was written.

    Parameters
    ----------
    X, y, taxonomy, features, n_words, random_state, **shared
        The data, their labels and the rest, as for `train`.
    images : list, optional
        The photographs of a matrix `X`, so that copies are found by their pixels. If they are
        paths, `image` and `other` hold those, and otherwise the positions of rows.
    report : path, optional
        An HTML file to write: a page on which to correct the first rows of each issue.
    out : path, optional
        A CSV file to write. If there are photographs to show, the report goes beside it.
    """
    reading, run = split_options(shared)
    data = data_with_tree(X, y, taxonomy, reading._replace(purpose=["all"]), once=False)
    if data.is_tagged:
        raise InputError("audit is for classes, but these data hold tags.")
    if images is not None:
        data = replace(data, paths=image_list(images))
        check_option("images", len(data), int, lambda n: n == len(data.labels), "one a row")
    shown = images is not None or data._has_pictures
    if out:
        check_replaceable(out, "an audit's table", X, taxonomy, reading.names)
        report = report or (Path(out).with_suffix(".html") if shown else None)
    if report:
        if not shown:
            raise InputError("A report shows photographs: give images= with the features.")
        if out and Path(report) == Path(out):
            raise InputError(f"The page of thumbnails would overwrite {out}. Give it another name.")
        check_replaceable(report, "an audit's page")

    data, matrix = fit_features(data, features, n_words, random_state, run, layers=True)
    small = thumbnails(data.paths, 16, run.n_jobs, run.verbose) if shown else None
    how = {"n_jobs": run.n_jobs, "verbose": run.verbose}
    table = find_issues(matrix, data.labels, data.taxonomy, small, **how)
    if report:
        _write_report(Path(report), table, data)
    named = data._names
    for column in ["image", "other"]:
        cells = [k if k is None else named[k] for k in table[column]]
        table[column] = pd.Series(cells, dtype=object)
    if not shown:
        table["image"] = table["image"].infer_objects()
    if out:
        write_table(out, table.round(6))
    table.attrs = {"n_images": len(data), "report": report}
    return table
