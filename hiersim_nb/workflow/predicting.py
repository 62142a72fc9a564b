"""A model's answers as a table: whole, or written as they come by a job that can be resumed."""

import os
import warnings
import zlib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import joblib
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from .. import __version__
from .._core.estimators import ScoreClassifier, final_estimator, model_scores
from .._core.messages import log
from .._core.options import check_integer
from .._core.trees import flat_tree
from .._core.types import Answers, Features, FilePath
from .._io.feature_files import is_feature_file
from .._io.files import is_stream
from .._io.jobs import open_job
from .._io.keywords import write_sidecars
from .._io.overwriting import check_replaceable, note_answers
from .._io.tables import naming_file, numbered_lines, read_text, split_rows, without_comments
from ..datasets.reading import Dataset
from ..decision import HierarchicalClassifier
from ..errors import InputError
from ..images import PretrainedFeatures
from ..metrics.classification import rank_columns
from ..tagging._base import Tagger
from ..taxonomy._ancestors import allowed_classes, restrict
from ..taxonomy.tree import Taxonomy
from ._batches import batch_size, check_input, describe_batches, each_batch
from ._copies import file_digest
from ._data import Data, as_dataset, as_given, find_sources, is_table, list_photographs
from ._pages import table_bytes
from ._run import ModelSource, open_model, parts_of, split_options, tree_of
from .sorting import Sorter


class Question(NamedTuple):
    """The options of `predict_table`."""

    top: int | None = None
    accuracy: float | None = None
    unknown: bool = False
    allow: Iterable[object] | FilePath | None = None
    probabilities: bool = False


def read_allow_list(path: FilePath, encoding: str | None) -> list[str]:
    """A spreadsheet puts quotation marks around a name with a comma, and commas after a row."""
    names = []
    with naming_file(path):
        text = without_comments(read_text(path, encoding))
    for _, line in numbered_lines(text):
        if cells := [cell for row in split_rows(line, ",") for cell in row.cells]:
            names.append(line.strip() if cells[1:] else cells[0])
    return names


class Predictor:
    """A fitted model that is able to answer a question."""

    def __init__(self, model: BaseEstimator, question: Question, encoding: str | None = None):
        last = final_estimator(model)
        if not hasattr(last, "predict"):
            raise InputError(f"Expected a classifier or a tagger, not a {type(last).__name__}.")
        self.model, self.last, self.question, self.tree = model, last, question, tree_of(last)
        self.is_tagger = isinstance(last, Tagger)
        self.headings = last.classes_[last._headings()] if self.is_tagger and self.tree else []
        self.expected = np.zeros(2)  # how many answers so far should be right, and of how many
        self.has_probabilities = hasattr(last, "predict_proba")
        top, accuracy, unknown, allow, probabilities = question
        check_integer("top", 1 if top is None else top)
        if accuracy is not None:
            self.require_default("accuracy= (--accuracy)")
        if unknown:
            self.require_default("unknown= (--unknown)")
        if probabilities and not self.has_probabilities:
            message = "probabilities= (--probabilities) needs a model from --method auto"
            raise InputError(f"{message}, or a tuned tagger. Train it again as one.")
        self.allowed = np.ones(len(last.classes_), bool)
        if allow is not None:
            self.require_classifier("allow= (--allow)")
            if isinstance(allow, str | os.PathLike):
                if not Path(allow).exists():
                    raise InputError(f"allow must be a list of labels or a file, not {allow!r}.")
                allow = read_allow_list(allow, encoding)
            tree = self.tree or Taxonomy(*flat_tree(last.classes_))
            self.allowed = allowed_classes(tree, tree._find(last.classes_), allow)

    def require_classifier(self, option: str) -> None:
        if self.is_tagger:
            raise InputError(f"{option} is for classifiers, but this is a tagger.")

    def require_default(self, option: str) -> None:
        self.require_classifier(option)
        if not isinstance(self.last, HierarchicalClassifier):
            raise InputError(f"{option} needs a HierarchicalClassifier (--method auto).")

    def answers(self, X: Features) -> Answers:
        """Run the last estimator on one batch."""
        last, allowed, question = self.last, self.allowed, self.question
        if isinstance(last, Tagger):
            return last.answers(X, question.top)
        if isinstance(last, HierarchicalClassifier):
            return last.answers(X, allowed, question.accuracy, question.unknown)
        if isinstance(last, ScoreClassifier):
            answers = last.answers(X, allowed)
        else:
            answers = Answers(np.where(allowed, model_scores(last, X), -np.inf))
        if question.probabilities and answers.probabilities is None:
            return replace(answers, probabilities=restrict(last.predict_proba(X), allowed))
        return answers


def _answer_table(predictor: Predictor, batch: Dataset, X: Features) -> pd.DataFrame:
    answers, (top, accuracy, *_, probabilities) = predictor.answers(X), predictor.question
    classes, tree, p = predictor.last.classes_, predictor.tree, answers.probabilities
    table: dict[str, Any] = {"image": pd.Series(batch._names, dtype=object)}

    def add(heading: str, labels: Iterable[object], name: str) -> None:
        table[heading] = pd.Series(labels, dtype=object)
        if tree and tree.readable_names:
            table[name] = pd.Series(tree.readable(labels), dtype=object)

    if answers.tags is not None:
        table["tags"] = answers.tags
        if probabilities and p is not None:
            place = {str(tag): t for t, tag in enumerate(classes)}
            found = [{t: float(p[i, place[t]]) for t in own} for i, own in enumerate(answers.tags)]
            table["tags"] = [sorted(own, key=own.__getitem__, reverse=True) for own in found]
            table["probabilities"] = [sorted(own.values(), reverse=True) for own in found]
        if tree and tree.readable_names:
            table["names"] = list(map(tree.readable, table["tags"]))
        return pd.DataFrame(table)
    best, *others = rank_columns(answers.scores, min(top or 1, predictor.allowed.sum())).T
    chance = None if p is None else p[np.arange(len(p)), best].astype(float)
    predictor.expected += 0 if chance is None else [chance.sum(), len(chance)]
    add("label", classes[best], "name")
    if answers.nodes is not None:
        table["probability"] = chance
        add("node", answers.nodes, "node_name")
        table["node_probability"] = np.asarray(answers.node_probabilities, float)
    for k, column in enumerate(others, start=2):
        add(f"label_{k}", classes[column], f"name_{k}")
    if probabilities and accuracy is None:
        table["probability"] = chance
    for k, column in enumerate(others if probabilities else [], start=2):
        table[f"probability_{k}"] = np.asarray(p)[np.arange(len(batch)), column].astype(float)
    if answers.unknown is not None:
        table["unknown"] = answers.unknown
    return pd.DataFrame(table)


_READ_AS_ANSWERS = {"node", "node_name", "node_probability", "probability", "unknown"}


def carry_columns(
    table: pd.DataFrame, batch: Dataset, headings: Collection[str] = ()
) -> pd.DataFrame:
    """Add the input's own columns. One that has the name of ours becomes `given_label` or such."""
    rows = batch.columns or []
    for heading in (headings := headings or dict.fromkeys(chain(*rows))):
        name = heading
        while name in table or name in _READ_AS_ANSWERS or (name != heading and name in headings):
            name = f"given_{name}"
        table[name] = pd.Series([cells.get(heading, "") for cells in rows])
    return table


def predict_table(
    model: ModelSource,
    images: Data,
    *,
    top: int | None = None,
    accuracy: float | None = None,
    unknown: bool = False,
    allow: Iterable[object] | FilePath | None = None,
    probabilities: bool = False,
    **shared: Any,
) -> pd.DataFrame:
    """Return a model's answers as a table, with the columns of `hiersim predict`.

    Parameters
    ----------
    model : classifier, tagger, pipeline or path
        A fitted model, or its file.
    images, **shared
        As for `train`, but without labels. The column `image` holds each one's path, or else its
        position. A table's other columns follow the answers.
    top : int, optional
        How many labels or tags to give.
    accuracy : float, optional
        Adds `probability`, the safe `node` for this rate, its `node_probability`, and `unknown`.
    unknown : bool
        Adds `unknown`: whether the photograph is unlike the training set, at 5% false alarms.
    allow : list or path, optional
        The classes or branches to which the answers are restricted, or a file with one a line.
    probabilities : bool
        Adds each label's `probability`, or for a tagger the list of its tags' `probabilities`.
        With a `top` as large as the number of classes, that is every class.
    """
    reading, run = split_options(shared)
    question = Question(top, accuracy, unknown, allow, probabilities)
    predictor = Predictor(open_model(model, run), question, reading.encoding)
    data = as_dataset(as_given(predictor.model, images), None, reading, labelled=False)
    headings = list(dict.fromkeys(heading for cells in data.columns or [] for heading in cells))
    tables = [
        carry_columns(_answer_table(predictor, batch, X), batch, headings)
        for batch, X in each_batch(predictor.model, data)
    ]
    table = pd.concat(tables, ignore_index=True)
    if not data._is_on_disk:  # none was skipped, and a batch numbers its images from 0
        table["image"] = pd.Series(data._names, dtype=object)
    return table


def _as_text(table: pd.DataFrame, classes: Iterable[object]) -> pd.DataFrame:
    """Tags get spaces between them, or semicolons if one has a space, so they can be read back."""
    table = table.round(4)
    separator = "; " if any(" " in str(tag) for tag in classes) else " "
    formats = {
        "unknown": lambda flag: "true" if flag else "false",
        "tags": separator.join,
        "probabilities": lambda own: separator.join(f"{p:.4f}" for p in own),
        "names": "; ".join,
    }
    return table.assign(**{k: table[k].map(how) for k, how in formats.items() if k in table})


def _stamp(path: FilePath) -> list[int] | None:
    """Tell apart files of one name, as on two camera cards. A missing file has None."""
    try:
        with Path(path).open("rb") as file:
            return [os.fstat(file.fileno()).st_size, zlib.crc32(file.read(2**14))]
    except (OSError, ValueError):
        return None


def _say_what_to_expect(predictor: Predictor) -> None:
    right, count = predictor.expected
    if isinstance(predictor.last, HierarchicalClassifier) and count:
        if predictor.last.cv_results_ and predictor.last.held_out_:
            log.info(f"Expect about {right / count:.0%} of these {count:,.0f} labels to be right.")
        else:
            log.info("Nothing was measured in training, so the probabilities are not calibrated.")


def write_predictions(
    model: FilePath,
    inputs: Data,
    out: FilePath | BinaryIO,
    *,
    resume: bool = False,
    xmp: bool = False,
    sort_into: FilePath | None = None,
    **options: Any,
) -> int:
    """Write a model's answers as CSV, batch by batch, and return the number of rows.

    Parameters
    ----------
    model, inputs, **options
        A model file, and the inputs and options of `predict_table`.
    out : path or binary file
        A path is written only once the table is whole. Until then the rows are in `out.part`.
    resume : bool
        Whether to go on with a run that broke off. If there is none, it starts.
    xmp : bool
        Also add the answers, as keywords, to a sidecar file beside each photograph.
    sort_into : path, optional
        Also copy the photographs as `sort_into` does. The default `accuracy` is then 0.95.
    """
    question = Question(**{key: options.pop(key) for key in Question._fields if key in options})
    reading, run = split_options(options)
    predictor = Predictor(open_model(model, run), question, reading.encoding)
    sources = find_sources(inputs, reading)
    file = Path(out) if isinstance(out, str | os.PathLike) and not is_stream(out) else None
    if file:
        check_replaceable(file, "a table of answers", model, question.allow, *sources)
    # Features are read whole. Photographs may be too many, so their list goes into the journal.
    held = None
    if any(is_feature_file(x) or (isinstance(x, Dataset) and not x._is_on_disk) for x in sources):
        sources = [held := as_dataset(sources, None, reading, labelled=False)]
    check_input(predictor.model, held)
    firsts = [next(list_photographs(source, reading))[1] for source in filter(is_table, sources)]
    headings = list(dict.fromkeys(heading for cells in firsts for heading in cells))

    def items() -> Iterator[list[object]]:
        for source in sources:
            for path, cells in list_photographs(source, reading):
                row = {key: "" if pd.isna(x) is True else str(x) for key, x in cells.items()}
                yield [] if held else [str(path), row, _stamp(path)]

    sorter = None
    if sort_into:
        predictor.require_classifier("sort_into= (--sort-into)")
        if isinstance(predictor.last, HierarchicalClassifier):
            predictor.question = question._replace(accuracy=question.accuracy or 0.95)
        listed = (path for source in sources for path, _ in list_photographs(source, reading))
        sorter = Sorter(sort_into, listed, predictor.last.classes_)
    # Half a table from one model and half from another would look like a whole one.
    networks = parts_of(predictor.model, PretrainedFeatures)
    settings = {
        "model": file_digest(model),
        **predictor.question._replace(allow=predictor.allowed.tolist())._asdict(),
        "precision": [[part._title(), part._settings()["precision"]] for part in networks],
        "features": held and joblib.hash([held.paths, held.features], coerce_mmap=True),
        "version": __version__,
        "sort_into": str(sort_into),
        "xmp": xmp,
    }
    missing, failures = set[str](), 0

    def journal_batches() -> Iterator[Dataset]:
        for batch in job.batches(batch_size()):
            missing.update(path for path, _, stamp in batch if stamp is None)
            yield Dataset([item[0] for item in batch], [], columns=[item[1] for item in batch])

    with open_job(out, settings, items(), resume, lambda x: not held and not _stamp(x[0])) as job:
        done, skipped = job.progress.done, job.progress.skipped
        batches = held._batches(batch_size(), done) if held else journal_batches()
        described = describe_batches(predictor.model, batches, job.total, missing, done, skipped)
        for batch, X, size in described:
            rows = b""
            if batch:
                table = _answer_table(predictor, batch, X)
                if sorter:
                    sorter(table)
                if xmp:
                    failures += write_sidecars(table, predictor.tree, predictor.headings)
                table = carry_columns(_as_text(table, predictor.last.classes_), batch, headings)
                rows = table_bytes(table, header=not job.progress.size)
            job.write(rows, size, job.progress.skipped + size - len(batch))
    if file:
        note_answers(file.resolve())
    if failures:
        warnings.warn(f"The keywords of {failures} images could not be written.", stacklevel=2)
    if sorter:
        log.info(str(sorter))
    _say_what_to_expect(predictor)
    return int(job.total - job.progress.skipped)
