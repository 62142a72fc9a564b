"""The classifiers' base class, and helpers that work on any estimator or pipeline."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import accuracy_score
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from .messages import reporting_failure
from .registry import set_known_params
from .types import Answers, Features, FilePath, Labels, Matrix, Report
from .validation import check_new_features, one_spelling


class Model(BaseEstimator):
    """A classifier or a tagger. Each class lists in `_saved` what it adds to a model file."""

    _saved: ClassVar[tuple[str, ...]] = ("classes_",)
    classes_: Labels
    report_: Report

    @property
    def held_out_(self) -> dict[str, Any] | None:
        """The figures of cross-validation."""
        return self.report_.held_out

    @property
    def bursts_(self) -> str | None:
        """A sentence on the groups that validation kept together."""
        return self.report_.bursts.description if self.report_.bursts else None

    def _repr_mimebundle_(self, **options: object) -> dict[str, str]:
        """Show the report below scikit-learn's diagram."""
        shown: dict[str, str] = super()._repr_mimebundle_(**options)
        report = self.report_._repr_html_() if "report_" in vars(self) else ""
        return shown | {"text/html": shown.get("text/html", "") + report} if report else shown


class ScoreClassifier(ClassifierMixin, Model):
    """A classifier that predicts the class with the highest of its `_scores`."""

    def _scores(self, X: Features) -> Matrix:
        raise NotImplementedError

    def _fit(self, X: Features, y: ArrayLike, groups: ArrayLike | None) -> Matrix | None:
        """Train, and return the held-out scores of the chosen settings if any were validated."""
        raise NotImplementedError

    def _features(self, X: Features) -> Features:
        return check_new_features(self, X)

    def fit(self, X: Features, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Train on features `X` and labels `y`. Rows of one of the `groups` share their folds."""
        self._fit_held_out(X, y, groups)
        return self

    def _fit_held_out(
        self, X: Features, y: ArrayLike, groups: ArrayLike | None, **more: Any
    ) -> Matrix | None:
        """Train as `fit` does, and return what `_fit` returns."""
        self.report_ = Report()
        with reporting_failure(type(self).__name__):
            return self._fit(X, y, groups, **more)

    def answers(self, X: Features, allowed: NDArray[np.bool] | None = None) -> Answers:
        """Return the scores of the classes, or only of those that a mask has `allowed`."""
        scores = self._scores(self._features(X))
        return Answers(scores if allowed is None else np.where(allowed, scores, -np.inf))

    def decision_function(self, X: Features) -> Matrix:
        """Return the scores, (n, c); for two classes, the second minus the first, (n,)."""
        scores = self._scores(self._features(X))
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: Features) -> Labels:
        """Return the class with the highest score."""
        best = self._scores(self._features(X)).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def score(self, X: Features, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy. Labels that name one node of the tree are one class, as in `fit`."""
        truth, answers = column_or_1d(y), self.predict(X)
        if tree := getattr(self, "taxonomy", None):
            truth, answers = tree._directory.keys(truth), tree._directory.keys(answers)
        else:
            truth = one_spelling(truth, self.classes_)
        return float(accuracy_score(truth, answers, sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def score_matrix(scores: ArrayLike) -> Matrix:
    """Return a column for each class. One margin d becomes two scores that differ by d."""
    array = np.asarray(scores, dtype=np.float64)
    return np.column_stack([-array, array]) / 2 if array.ndim == 1 else array


def model_scores(model: BaseEstimator, X: Features) -> Matrix:
    """Return any classifier's scores, or else its probabilities, with a column for each class."""
    has_scores = hasattr(model, "decision_function")
    return score_matrix(model.decision_function(X) if has_scores else model.predict_proba(X))


def fit_copy(
    model: BaseEstimator, X: Features, y: Labels, groups: ArrayLike | None
) -> BaseEstimator:
    """Return a trained copy of `model`, which gets the groups if it takes them."""
    if groups is None or len(set(np.ravel(groups))) < 2 or not (keyword := _groups_keyword(model)):
        return clone(model).fit(X, y)
    routed = get_config()["enable_metadata_routing"]
    if routed and get_routing_for_object(model).consumes("fit", ["groups"]):
        return clone(model).fit(X, y, groups=groups)
    with config_context(enable_metadata_routing=False):  # no step has asked for the groups
        return clone(model).fit(X, y, **{keyword: groups})


def _groups_keyword(model: BaseEstimator) -> str | None:
    """Return the argument of `fit` that takes groups, also for a search or a pipeline's end."""
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return (inner := _groups_keyword(last)) and f"{name}__{inner}"
    searches = {"param_grid", "param_distributions"} & model.get_params(deep=False).keys()
    return "groups" if searches or has_fit_parameter(model, "groups") else None


def _steps(model: BaseEstimator) -> list[BaseEstimator]:
    if isinstance(model, FrozenEstimator):
        return _steps(model.estimator)
    if hasattr(model, "best_params_") and hasattr(model, "best_estimator_"):  # a search
        return _steps(model.best_estimator_)
    if not isinstance(model, Pipeline):
        return [model]
    return ([model[:-1]] if len(model) > 1 else []) + _steps(model[-1])


def final_estimator(model: BaseEstimator) -> BaseEstimator:
    """Return the estimator inside any pipeline, search or freezing."""
    return _steps(model)[-1]


def last_step(model: BaseEstimator, X: Features) -> tuple[BaseEstimator, Features]:
    """Return the `final_estimator`, and `X` as it sees it."""
    *transformers, final = _steps(model)
    for transformer in transformers:
        X = transformer.transform(X)
    return final, X


def configure(
    model: BaseEstimator,
    n_jobs: int | None = -1,
    device: str = "cpu",
    verbose: bool = False,
    cache: FilePath | None = None,
) -> BaseEstimator:
    """Set these options on a model, on its parameters at all depths, and on their members."""
    parts = [model, *model.get_params().values()]
    parts += [member for part in parts for member in getattr(part, "estimators_", {}).values()]
    for part in parts:
        if isinstance(part, BaseEstimator) and type(part).__module__.startswith("hiersim_nb"):
            set_known_params(part, n_jobs=n_jobs, device=device, verbose=verbose, cache=cache)
    return model
