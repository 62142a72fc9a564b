"""Choosing photographs to label, and the page on which a person labels them."""

import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from .._core.arrays import sketch
from .._core.options import check_choice, check_integer
from .._core.registry import PICKS
from .._core.trees import ROOT, SEPARATOR, flat_tree, label_text
from .._core.types import FilePath, Matrix, Seed, Vector
from .._core.validation import make_rng
from .._io.cache import digest
from .._io.output import shown_names
from .._io.overwriting import check_replaceable, note_answers
from ..datasets.reading import Dataset
from ..decision._picking import pick_informative
from ..errors import InputError
from ..taxonomy.tree import Taxonomy
from ._batches import each_batch
from ._copies import new_rows, trained_on
from ._data import Data, each_file_once, find_sources, join
from ._pages import write_page, write_table
from ._run import ModelSource, open_model, split_options
from .predicting import Predictor, Question, carry_columns
from .training import Describer, TreeSource, fit_features, given_tree


class Card(NamedTuple):
    """One photograph of a page."""

    heading: str  # of its group
    suggestion: list[str]  # a class, some tags, or nothing
    note: str = ""
    other: object = None  # a photograph to show beside it


def _choices(tree: Taxonomy) -> list[list[str]]:
    """Return for each node its label, its readable name, its place, and any other names."""
    labels = list(map(tree._directory.label, nodes := range(len(tree.names))))
    places = (SEPARATOR.join(tree._directory.path(node)[:-1]) for node in nodes)
    found = list(map(list, zip(labels, tree.readable(labels), places, strict=True)))
    for name, node in tree.synonyms:
        found[node].append(name)
    return found[tree.names[0] == ROOT :]


def write_review(
    page: Path, title: str, data: Dataset, cards: list[Card], picked: str, tagged: bool = False
) -> pd.DataFrame:
    """Write the page for the photographs and the tree of `data`. Return its table, unlabelled."""
    places = [x if isinstance(x, int) else Path(x).absolute() for x in data._names]
    suggestions = [card.suggestion for card in cards]
    said = [json.dumps(own, ensure_ascii=False) if tagged else "".join(own) for own in suggestions]
    kind = "tags" if tagged else "label"
    ours = {"image": places, kind: "", "suggestion": said, "picked": picked}
    table = carry_columns(pd.DataFrame(ours), data).fillna("")
    rows = [list(map(str, row)) for row in [table.columns, *table.to_numpy()]]
    state = {
        "rows": rows,
        "choices": _choices(data.taxonomy) if data.taxonomy else [],
        "suggestions": suggestions,
        "tagged": tagged,
        "key": digest(rows),
        "file": f"{page.stem}{'-labels' if picked == 'audit' else ''}.csv",
    }
    links = [x.as_uri() if isinstance(x, Path) else "" for x in places]
    groups = defaultdict[str, list[object]](list)
    for row, (card, image, link) in enumerate(zip(cards, data.paths, links, strict=True)):
        groups[card.heading].append((row, card, image, link))
    write_page(page, "review", title=title, groups=groups, state=state)
    return table


def _ask(predictor: Predictor, data: Dataset) -> tuple[Dataset, list[Card], Matrix, Vector]:
    """Return the photographs that are new to the model, with cards, sketches and its doubt."""
    parts, cards, sketches, doubts = [], [], [], []
    for batch, X in each_batch(predictor.model, data):
        if new := new_rows(predictor.last, batch, X):
            answers = predictor.answers(new.features)
            if (p := answers.probabilities) is None:
                p = softmax(answers.scores, axis=1)
            best = [[label_text(x)] for x in predictor.last.classes_[answers.scores.argmax(axis=1)]]
            for own in best if answers.tags is None else answers.tags:
                heading = "".join(shown_names(own[:1], predictor.tree))
                cards.append(Card(heading or "No tag", own))
            doubts.append(np.sum(p * (1 - p), axis=1) if predictor.is_tagger else 1 - p.max(axis=1))
            sketches.append(sketch(np.asarray(new.features)))
            parts.append(replace(new, features=None))
    if not parts:
        raise InputError("The model was trained on all these photographs. Give it other ones.")
    return join(parts), cards, np.concatenate(sketches), np.concatenate(doubts)


def review(
    inputs: Data,
    out: FilePath,
    *,
    model: ModelSource | None = None,
    taxonomy: TreeSource = None,
    pick: str = "informative",
    count: int = 100,
    features: Describer = None,
    n_words: int | None = None,
    random_state: Seed = 0,
    **shared: Any,
) -> pd.DataFrame:
    """Choose photographs, and write a page to label them on. Return the table that is beside it.

    Parameters
    ----------
    inputs, out
        Photographs, as for `predict_table`, and the HTML file to write.
    model : classifier, tagger, pipeline or path, optional
        It suggests the answers. Photographs that it was trained on are left out.
    pick, count
        "informative" ones to train on, "random" ones to measure with, or "all"; and how many.
    taxonomy, features, n_words, random_state, **shared
        As for `train`. The tree is by default the model's, whose features are also used.
    """
    reading, run = split_options(shared)
    check_choice("pick", pick, PICKS)
    check_integer("count", count)
    if (table := Path(out).with_suffix(".csv")) == Path(out):
        raise InputError(f"The page cannot be called {out}, as its table is. End it in .html.")
    check_replaceable(out, "a review's page")
    check_replaceable(table, "a table of answers", taxonomy, *find_sources(inputs, reading))
    data, tree, predictor = each_file_once(inputs, reading), given_tree(taxonomy, reading), None
    if model is not None:
        predictor = Predictor(open_model(model, run), Question())
        tree = tree or predictor.tree or Taxonomy(*flat_tree(predictor.last.classes_))
    if pick == "random":
        seen = trained_on(predictor and predictor.last, data, data.features)
        data = data._take(sorted(make_rng(random_state).permutation(np.flatnonzero(~seen))[:count]))
    cards, doubt = [Card("No suggestion", [])] * len(data), None
    if predictor:
        data, cards, Z, doubt = _ask(predictor, data)
    elif pick == "informative":
        data, X = fit_features(data, features, n_words, random_state, run, layers=True)
        Z = sketch(X)
    else:
        data = data._readable(run.n_jobs, run.verbose)
        cards = cards[: len(data)]
    if pick == "informative":
        rows = pick_informative(Z, count, doubt, random_state).tolist()
        data, cards = data._take(rows), [cards[k] for k in rows]
    title, tagged = f"Review of {len(data)} photographs", bool(predictor and predictor.is_tagger)
    result = write_review(Path(out), title, replace(data, taxonomy=tree), cards, pick, tagged)
    write_table(table, result)
    note_answers(table.resolve())
    return result
