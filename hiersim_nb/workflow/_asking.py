"""What is asked of a model, and its `Answers`, whatever kind of model it is."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from .._core.arrays import Features, FilePath
from .._core.estimators import ScoreClassifier, final_estimator, model_scores
from .._core.options import check_integer
from .._core.results import Answers
from .._core.trees import flat_tree
from .._io.tables import numbered_lines, read_text, split_rows, without_comments
from ..decision import HierarchicalClassifier
from ..decision._allow import allowed_classes, restrict
from ..errors import InputError
from ..tagging._base import Tagger
from ..taxonomy.tree import Taxonomy
from ._run import tree_of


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
    for _, line in numbered_lines(without_comments(read_text(path, encoding))):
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
        self.is_tagger, self.has_probabilities = (
            isinstance(last, Tagger),
            hasattr(last, "predict_proba"),
        )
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
