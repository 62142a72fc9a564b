"""Classifiers from other libraries, tuned as ours are: same folds, same search, same loss."""

from typing import Any, Self

import numpy as np
from hiclass import LocalClassifierPerParentNode
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.linear_model import LogisticRegression

from hiersim_nb import Taxonomy
from hiersim_nb._core.cross_validation import make_folds, search_scale
from hiersim_nb.decision._distances import group_rows
from hiersim_nb.metrics import hierarchical_loss


class Peer(ClassifierMixin, BaseEstimator):
    """Centres and scales the features, and chooses the penalty `C` by 3-fold cross-validation."""

    def __init__(self, taxonomy: Taxonomy, C: Any = "auto") -> None:
        self.taxonomy = taxonomy
        self.C = C

    def train(self, X: Any, y: Any) -> Any:
        raise NotImplementedError

    def groups(self, X: Any, codes: Any) -> Any:
        return None

    def scaled(self, X: Any) -> Any:
        return (X - self.mean_) / self.scale_

    def fit(self, X: Any, y: Any) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.mean_, self.scale_ = X.mean(axis=0), np.sqrt(X.var(axis=0).sum())

        def loss(C: float) -> float:
            model, folds = clone(self).set_params(C=C), make_folds(codes, 3, self.groups(X, codes))
            answers = [model.fit(X[train], y[train]).predict(X[rows]) for train, rows in folds]
            truth = [y[rows] for _, rows in folds]
            return hierarchical_loss(np.concatenate(truth), np.concatenate(answers), self.taxonomy)

        self.C_ = self.C
        if self.C == "auto":
            self.C_ = next(iter(search_scale(lambda values: list(map(loss, values)), 4.0, reach=8)))
        self.model_ = self.train(self.scaled(X), y)
        return self


class LeastCostRegression(Peer):
    """scikit-learn's `LogisticRegression`, answering with the class of least expected cost."""

    def train(self, X: Any, y: Any) -> Any:
        return LogisticRegression(C=self.C_, max_iter=1000).fit(X, y)

    def decision_function(self, X: Any) -> Any:
        return -self.model_.predict_proba(self.scaled(X)) @ self.taxonomy.cost_matrix(self.classes_)

    def predict(self, X: Any) -> Any:
        return self.classes_[self.decision_function(X).argmax(axis=1)]


class BurstAwareRegression(LeastCostRegression):
    """The same, tuned on folds that keep bursts together, as our default is on a network."""

    def groups(self, X: Any, codes: Any) -> Any:
        return group_rows(X, codes, None).groups


class PerParent(Peer):
    """HiClass's top-down classifier, with a logistic regression at each parent."""

    def train(self, X: Any, y: Any) -> Any:
        # A node with one child decides nothing, so it is left out of the paths.
        paths = {name: self.taxonomy.path(name) for name in self.classes_}
        children: dict[tuple[str, ...], set[str]] = {}
        for path in paths.values():
            for depth, node in enumerate(path):
                children.setdefault(path[:depth], set()).add(node)
        short = {
            name: [node for depth, node in enumerate(path) if len(children[path[:depth]]) > 1]
            for name, path in paths.items()
        }
        self.class_of_ = {tuple(path): name for name, path in short.items()}
        width = max(map(len, short.values()))
        padded = np.array([short[name] + [""] * (width - len(short[name])) for name in y])
        local = LogisticRegression(C=self.C_, max_iter=1000)
        return LocalClassifierPerParentNode(local).fit(X, padded)

    def predict(self, X: Any) -> Any:
        paths = self.model_.predict(self.scaled(X))
        return np.array([self.class_of_[tuple(filter(None, path))] for path in paths])
