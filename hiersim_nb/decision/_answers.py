"""What a fitted, calibrated model answers, and how it is calibrated anew."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils import Tags, _safe_indexing, check_consistent_length, column_or_1d, get_tags
from sklearn.utils.validation import check_is_fitted

from .._core.arrays import (
    Features,
    Indices,
    Labels,
    Matrix,
    Vector,
    dense_rows,
    even_slices,
)
from .._core.estimators import ScoreClassifier
from .._core.messages import quote_some, report_trained_on
from .._core.results import Answers
from .._core.sketches import spread_out, tells_apart
from .._core.validation import check_new_features, class_labels
from ..errors import InputError
from ..metrics._summary import summarise
from ..taxonomy._ancestors import Ancestors, conformal_threshold, nonconformity_scores
from ._allow import allowed_classes, restrict
from ._calibration import blend_scores
from ._foreign import scores_of
from ._unknown import novelty, novelty_threshold


class _Thresholds(ScoreClassifier):
    calibration_: Any

    def _by_batch(self, answer: Callable[[Any], Any], X: Any) -> Any:
        """The scores of all rows at once might not fit in memory."""
        if self.estimator is not None or getattr(X, "ndim", 0) != 2 or not X.shape[0] > 8192:
            return answer(X)
        X, batches = X.tocsr() if issparse(X) else X, even_slices(X.shape[0], 8192)
        return np.concatenate([answer(_safe_indexing(X, rows)) for rows in batches])

    def _in_reference(self, X: Any) -> Any:
        """Return whether each row is one that was trained on, as far as that is known."""
        if self.reference_ is None:
            return np.zeros(X.shape[0] if hasattr(X, "shape") else len(X), bool)
        X, few = check_new_features(self, X), self.reference_[:100]
        seen = novelty(X, self.reference_) < 1e-3 * np.median(self.novelties_)
        continuous = X.shape[1] > 1 and len(np.unique(few)) > 0.9 * few.size
        seen[seen] = continuous or tells_apart(dense_rows(X, np.flatnonzero(seen)))
        return seen

    def _negative_cost(self, p: Matrix, allowed: Any = True) -> Matrix:
        """For "most_probable", as if all mistakes cost 1."""
        scores = -(p @ self.cost_) if self.decision == "least_cost" else p - 1
        return np.where(allowed, scores, -np.inf)

    def _nonconformity(self, p: Matrix, y: Indices, allowed: Any = True) -> Vector:
        ancestors = Ancestors(self.taxonomy_, self.class_nodes_)
        node_p, start = ancestors.probabilities(p), self._negative_cost(p, allowed).argmax(axis=1)
        return np.sort(nonconformity_scores(ancestors, node_p, start, self.class_nodes_[y]))

    def _calibrate(self, p: Matrix, y: Indices) -> dict[str, Any]:
        """Set the thresholds from held-out probabilities, and return their summary."""
        self.nonconformity_ = self._nonconformity(p, y)
        some = spread_out(np.arange(len(y)), 4_000_000 // p.shape[1])
        self.calibration_ = p[some].astype(np.float32), y[some]
        if self.reference_ is None and self.novelties_ is not None:
            self.novelties_ = np.sort(1 - p.max(axis=1))
        return summarise(y, self._negative_cost(p).argmax(axis=1), self.classes_, self.taxonomy)

    def _back_off(self, p: Matrix, accuracy: float, allowed: Any = None) -> tuple[Labels, Matrix]:
        """Return the safe node for each row of restricted probabilities, and its probability."""
        ancestors, scores = Ancestors(self.taxonomy_, self.class_nodes_), self.nonconformity_
        allowed, top = np.ones(p.shape[1], bool) if allowed is None else allowed, 0
        if not allowed.all():
            shares = ancestors.probabilities(allowed[None] / allowed.sum())
            top = np.flatnonzero(shares > 1 - 1e-9)[-1]  # the lowest node above all allowed classes
            if self.calibration_:
                held_out, y = (part[allowed[self.calibration_[1]]] for part in self.calibration_)
                scores = self._nonconformity(restrict(held_out, allowed), y, allowed)
        threshold = conformal_threshold(scores, accuracy)
        if threshold == np.inf and accuracy < 1 and allowed.sum() > 1:
            message = f"{len(scores)} held-out images are too few to promise {accuracy}."
            answer = repr(str(self.nodes_[top])) if top else "the root"
            warnings.warn(f"{message} Every answer is {answer}.", stacklevel=3)
        node_p = ancestors.probabilities(p)
        places = ancestors.climb(node_p, self._negative_cost(p, allowed).argmax(axis=1), threshold)
        places = np.maximum(places, top)  # on one path, the lower node has the higher number
        return self.nodes_[places], node_p[np.arange(len(p)), places]


class CalibratedModel(_Thresholds):
    def _probabilities(self, X: Any) -> Matrix:
        scores = [scores_of(member, X, self.classes_) for member in self.estimators_.values()]
        return blend_scores(scores, self.log_prior_, self.weights_)

    def _scores(self, X: Features) -> Matrix:
        return self._negative_cost(self._probabilities(X))

    def _features(self, X: Any) -> Any:
        check_is_fitted(self)
        return check_new_features(self, X) if self.estimator is None else X

    def _restricted(self, X: Any, allow: Any) -> tuple[Matrix, NDArray[np.bool]]:
        X = self._features(X)
        allowed = allowed_classes(self.taxonomy_, self.class_nodes_, allow)
        return restrict(self._probabilities(X), allowed), allowed

    def _novelty(self, X: Any) -> Vector:
        X = self._features(X)
        if self.reference_ is None:
            return np.asarray(1 - self._probabilities(X).max(axis=1))
        checked = X if self.estimator is None else check_new_features(self, X)
        return novelty(checked, self.reference_)

    def answers(
        self,
        X: Features,
        allowed: NDArray[np.bool] | None = None,
        accuracy: float | None = None,
        unknown: bool = False,
    ) -> Answers:
        """Return scores and probabilities, and if asked the safe nodes and the unknown rows."""
        allowed = np.ones(len(self.classes_), bool) if allowed is None else allowed
        p = restrict(self.predict_proba(X), allowed)
        safe = (None, None) if accuracy is None else self._back_off(p, accuracy, allowed)
        flags = self.predict_unknown(X) if unknown else None
        return Answers(self._negative_cost(p, allowed), p, None, *safe, flags)

    def predict(self, X: Features, *, allow: Any = None) -> Labels:
        """Return the best class; with `allow`, a list of classes or branches, the best of those."""
        best = self._by_batch(
            lambda B: self._negative_cost(*self._restricted(B, allow)).argmax(1), X
        )
        return np.asarray(self.classes_[best])

    def predict_proba(self, X: Features, *, allow: Any = None) -> Matrix:
        """Return the calibrated probability of each class, (n, c); 0 for those not allowed."""
        return np.asarray(self._by_batch(lambda B: self._restricted(B, allow)[0], X))

    def predict_node_proba(self, X: Features, *, allow: Any = None) -> Matrix:
        """Return the probability of each of `nodes_`: the sum of its children's.

        An inner node that was itself a training label adds the probability of that class.
        """
        p = self.predict_proba(X, allow=allow)
        return Ancestors(self.taxonomy_, self.class_nodes_).probabilities(p)

    def predict_node(self, X: Features, accuracy: float = 0.95, *, allow: Any = None) -> Labels:
        """Return the most specific nodes, at or above `predict`'s, that are right at this rate."""

        def nodes(batch: Features) -> Labels:
            p, allowed = self._restricted(batch, allow)
            return self._back_off(p, accuracy, allowed)[0]

        return np.asarray(self._by_batch(nodes, X))

    def predict_unknown(self, X: Features, false_alarms: float = 0.05) -> NDArray[np.bool]:
        """Return whether each row is unlike the training set, with this rate of false alarms."""
        check_is_fitted(self)
        if self.novelties_ is None:
            raise InputError("This model is from a release that kept no reference. Train it again.")
        novelties: Vector = self._by_batch(self._novelty, X)
        return novelties > novelty_threshold(self.novelties_, false_alarms)

    def conformalize(self, X: Features, y: Any) -> Self:
        """Set the thresholds of `predict_node` and `predict_unknown` from new labelled images."""
        p = self.predict_proba(X)
        y = class_labels(self, column_or_1d(y), self.classes_)
        check_consistent_length(p, y)
        if len(unknown := np.setdiff1d(y, self.classes_)):
            raise InputError(f"The model was not trained on {quote_some(unknown)}.")
        new = ~self._in_reference(X)
        report_trained_on(len(y) - new.sum(), len(y))
        if self.reference_ is not None:
            self.novelties_ = np.sort(self._novelty(X)[new])
        self.report_.calibrated = self._calibrate(p[new], np.searchsorted(self.classes_, y[new]))
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.estimator is not None:
            tags.input_tags = replace(get_tags(self.estimator).input_tags, pairwise=False)
        return tags
