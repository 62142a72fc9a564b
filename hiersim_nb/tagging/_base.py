"""The taggers' base classes: one input kernel and one set of decoders, for a fair comparison."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from attrs import define, field
from numpy.typing import NDArray
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._core.arrays import dense_rows, even_slices
from .._core.estimators import Model
from .._core.messages import reporting_failure
from .._core.options import check_choice, check_integer, check_memory, check_number, check_positive
from .._core.standardising import KERNELS, default_gamma, kernel_matrix
from .._core.tags import from_tag_matrix, tag_form, to_tag_matrix
from .._core.types import (
    Answers,
    Features,
    Indices,
    Labels,
    Matrix,
    Report,
    Seed,
    TagMatrix,
    TagsLike,
    Vector,
)
from .._core.validation import (
    check_features,
    check_magnitude,
    check_new_features,
    check_taxonomy,
    make_rng,
)
from ..decision._whitened import tag_whitening, whiten
from ..errors import InputError
from ..metrics.tagging import tag_scores
from ..taxonomy.tree import Taxonomy
from ._decoding import CERTAIN, balance_scores, choose_tags, threshold_for
from ._kernels import distinct_sets, tag_codes
from ._tree import find_headings, implied_tags, parents_first, with_ancestors
from .dual import Kernel

Decoded: TypeAlias = tuple[TagMatrix, Matrix, Matrix | None]  # answers, scores, probabilities
DECODERS = ["known_sets", "top_k", "threshold"]


def check_kernel_memory(n: int, n_components: int | None, bytes_a_pair: int) -> None:
    """Refuse `n` training images if their kernel, or its approximation, cannot be held."""
    if n_components is None or n_components >= n:
        remedy = (
            "Approximate the kernel: give n_components=2000 to JointSVM, KernelRidgeTagger or "
            "AutoTagger, or --components 2000 on the command line."
        )
        check_memory(bytes_a_pair * n**2, f"A kernel on {n:,} images", remedy)
    else:
        job = f"A kernel of rank {n_components:,} on {n:,} images"
        needed = 4 * n * n_components + 48 * n_components**2
        check_memory(needed, job, "Lower n_components (--components).")


def without_own_term(K: Matrix, rows: Indices) -> Matrix:
    """Given the kernel of these training `rows`, zero each one's entry for itself, in place."""
    K[np.arange(len(rows)), rows] = 0
    return K


def _named_tags(y: TagsLike) -> tuple[TagMatrix, Labels, str]:
    if (form := tag_form(y)) in ("matrix", "sparse"):
        raise InputError("With a taxonomy the tags need names: give lists, or a DataFrame.")
    return to_tag_matrix([[str(label)] for label in np.ravel(y)] if form == "labels" else y)


class Tagger(Model):
    """It is no scikit-learn classifier, since their cross-validation refuses lists of tags."""

    _saved: ClassVar[tuple[str, ...]] = "form_", "edges_", "frequency_"
    taxonomy: Taxonomy | None

    def _decode(self, X: Features, top: int | None = None) -> Decoded:
        raise NotImplementedError

    def _headings(self) -> NDArray[np.bool]:
        return find_headings(self.frequency_, self.edges_)

    def _measured(self, lists: Iterable[Iterable[str]]) -> list[list[str]]:
        """Return true tags as they are measured: with their ancestors, and without headings."""
        headings = set(self.classes_[self._headings()])
        lists = implied_tags(list(lists), self.taxonomy) if self.taxonomy else lists
        return [[tag for tag in tags if tag not in headings] for tags in lists]

    def predict(self, X: Features) -> Any:
        """Return tags in the form that `fit` was given. Lists have the likeliest tag first."""
        chosen, scores, _ = self._decode(X)
        order = np.argsort(-scores, axis=1, kind="stable")
        return from_tag_matrix(chosen, self.classes_, self.form_, order)

    def answers(self, X: Features, top: int | None = None) -> Answers:
        """Return each row's tags as text, by the decoder or the `top` best, and all scores."""
        chosen, scores, p = self._decode(X, top)
        order = np.argsort(-scores, axis=1, kind="stable")
        if self.form_ == "labels":
            labels = from_tag_matrix(chosen, self.classes_, "labels", order)
            tags = [[str(label)] for label in labels]
        else:
            tags = from_tag_matrix(chosen, self.classes_.astype(str), "lists", order)
        if scores.shape[1] < len(self.classes_):  # one column stands for two labels
            scores = np.hstack([-scores, scores])
        return Answers(scores, p, tags)

    def score(self, X: Features, y: TagsLike) -> float:
        """Return the pooled F1 of the predictions. With a tree, the ancestors count too."""
        if self.taxonomy is None:
            return tag_scores(y, self.predict(X))["pooled_f1"]
        Y, tags, _ = _named_tags(y)
        truth = self._measured(tags[row].astype(str).tolist() for row in Y)
        answers = [self.classes_[row].tolist() for row in self._decode(X)[0]]
        return tag_scores(truth, answers)["pooled_f1"]

    def _training_data(
        self, X: Features, y: TagsLike, more: Sequence[str] = ()
    ) -> tuple[Matrix, TagMatrix]:
        """Return the features and the tags, with columns also for `more` that no image has."""
        self.report_ = Report()
        if tag_form(y := [*y, list(more)] if more else y) != "lists" and more:
            raise InputError("With prototypes, give each image's tags as a list of strings.")
        X = dense_rows(check_features(self, X, ensure_min_samples=int(not more)))
        check_magnitude(X)
        if self.taxonomy is None:
            Y, self.classes_, self.form_ = to_tag_matrix(y)
            self.edges_: Indices = np.empty((0, 2), np.intp)
        else:
            check_taxonomy(self.taxonomy)
            Y, tags, self.form_ = _named_tags(y)
            Y, self.classes_, self.edges_ = with_ancestors(Y, tags, self.taxonomy)
        if len(X) != len(Y := Y[:-1] if more else Y):
            raise InputError(f"There are features for {len(X)} images but tags for {len(Y)}.")
        self.frequency_: Vector = Y.sum(axis=0) / max(len(Y), 1)
        return X, Y

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = tags.target_tags.multi_output = True
        tags.input_tags.pairwise = vars(self).get("kernel") == "precomputed"
        return tags


@define(slots=False, eq=False, repr=False, kw_only=True)
class KernelTagger(Tagger):
    """A tagger whose scores are K D + b. Its subclasses differ in how they find D."""

    kernel: str = field(default="rbf", kw_only=False)
    gamma: float | Literal["scale"] = "scale"
    degree: int = 2
    coef0: float = 1.0
    decoder: str = "threshold"
    k: int = 5
    threshold: float | Literal["auto"] = "auto"
    balance: float = 0.0
    pivot: float | None = None
    shrinkage: float | None = None
    taxonomy: Taxonomy | None = None

    _saved: ClassVar[tuple[str, ...]] = "X_fit_", "gamma_", "whitening_", "known_sets_"
    _saved += "set_index_", "dual_coef_", "intercept_", "threshold_"
    _bytes_a_pair = 8  # of memory, while training
    _sharpness = 2.0  # of the default Gaussian kernel
    _penalty = "C"  # the option that the default tagger tunes
    _readouts: ClassVar[Sequence[Mapping[str, object]]] = [{}]  # the ways to score that it tries
    _absent = 0.0  # the score of a tag for which there is no evidence

    def _solve(self, K: Matrix, Y: TagMatrix) -> None:
        """Set `dual_coef_`, (n, T), and `intercept_`, (T,)."""
        raise NotImplementedError

    def _check_options(self) -> None:
        check_choice("kernel", self.kernel, [*KERNELS, "precomputed"])
        check_choice("decoder", self.decoder, DECODERS)
        check_integer("degree", self.degree)
        check_integer("k", self.k)
        check_number("balance", self.balance, 0, 1)
        if self.gamma != "scale":
            check_positive(gamma=self.gamma)
        if KERNELS.get(self.kernel) == "poly":
            check_number("coef0", self.coef0)
        if self.threshold != "auto":
            check_number("threshold", self.threshold)
        if self.pivot is not None:
            check_number("pivot", self.pivot)
        if self.shrinkage is not None:
            check_positive(shrinkage=self.shrinkage)
            if self.kernel == "precomputed":
                raise InputError("shrinkage needs features, and not a precomputed kernel.")

    def _check_room(self, n: int) -> None:
        check_kernel_memory(n, vars(self).get("n_components"), self._bytes_a_pair)

    def fit(self, X: Features, y: TagsLike) -> Self:
        """Train on features (or a precomputed kernel) `X` and tags `y`: lists or a 0/1 matrix."""
        self._check_options()
        X, Y = self._training_data(X, y)
        self._check_room(len(X))
        self.whitening_ = tag_whitening(X, Y, self.shrinkage) if self.shrinkage else None
        X = whiten(X, self.whitening_) if self.whitening_ else X
        if self.kernel != "precomputed":
            kind, given = KERNELS[self.kernel], self.gamma != "scale"
            self.gamma_ = float(self.gamma) if given else default_gamma(X, kind, self._sharpness)
        elif X.shape[0] != X.shape[1]:
            raise InputError(f"A precomputed kernel must be square, not of shape {X.shape}.")
        self.known_sets_, self.set_index_ = distinct_sets(Y)
        rows = np.random.default_rng(0).permutation(len(Y))[:500]  # these set the threshold
        with reporting_failure(type(self).__name__):
            left_out = self._train(X, Y, rows)
        self.threshold_ = None
        if self.threshold == "auto":
            self.threshold_ = threshold_for(self._balanced(left_out), Y[rows].sum())
        return self

    def _train(self, X: Matrix, Y: TagMatrix, rows: Indices) -> Matrix:
        """Solve, and return the left-out scores of `rows` if the threshold needs them."""
        K = X
        if self.kernel != "precomputed":
            self.X_fit_, K = X.copy(), kernel_matrix(X, None, *self._kernel_options())
        if not np.isfinite(K.sum()):
            raise InputError("The kernel overflows. Lower degree or gamma, or scale the features.")
        self._solve(K, Y)
        return self._left_out(K, rows) if self.threshold == "auto" else np.empty(0)

    def _kernel_options(self) -> Kernel:
        return KERNELS[self.kernel], self.gamma_, self.degree, self.coef0

    def _kernel_batches(self, X: Features) -> Iterator[Matrix]:
        X = check_new_features(self, X)
        self._check_options()
        size = int(np.clip(2**25 // max(len(self.dual_coef_), len(self.known_sets_)), 1, 2048))
        for rows in even_slices(X.shape[0], size):
            batch = dense_rows(X, rows)
            batch = whiten(batch, self.whitening_) if self.whitening_ else batch
            given = self.kernel == "precomputed"
            yield batch if given else kernel_matrix(batch, self.X_fit_, *self._kernel_options())

    def _raw_scores(self, K: Matrix) -> Matrix:
        return np.asarray(K @ self.dual_coef_ + self.intercept_)

    def _raw(self, X: Features) -> Matrix:
        return np.concatenate([self._raw_scores(K) for K in self._kernel_batches(X)])

    def _left_out(self, K: Matrix, rows: Indices) -> Matrix:
        return self._raw_scores(without_own_term(K[rows], rows))

    def _balanced(self, raw: Matrix) -> Matrix:
        pivot = self._absent if self.pivot is None else self.pivot
        return parents_first(balance_scores(raw, self.frequency_, self.balance, pivot), self.edges_)

    def _set_scores(self, K: Matrix) -> Matrix:
        """Score each known set by the dot product of its centred code with the centred scores."""
        estimate = (self._raw_scores(K) - self._absent) / (1 - self._absent)  # 0 absent, 1 present
        codes = tag_codes(self.known_sets_, self.frequency_, 0)
        return np.asarray((estimate - self.frequency_) @ codes.T)

    def _best_sets(self, K: Matrix) -> TagMatrix:
        return np.asarray(self.known_sets_[self._set_scores(K).argmax(axis=1)])

    def _decode(self, X: Features, top: int | None = None) -> Decoded:
        check_is_fitted(self)
        if self.form_ == "labels" or (self.decoder == "known_sets" and not top):
            parts = [(self._best_sets(K), self._raw_scores(K)) for K in self._kernel_batches(X)]
            chosen, raw = map(np.concatenate, zip(*parts, strict=True))
            return chosen & ~self._headings(), self._balanced(raw), None
        k = top or (self.k if self.decoder == "top_k" else None)
        threshold = self.threshold_ if self.threshold == "auto" else self.threshold
        if not k and threshold is None:
            raise InputError("threshold='auto' is worked out in fit. Fit again, or give a number.")
        scores = self._balanced(self._raw(X))
        answerable = np.where(self._headings(), -CERTAIN, scores)
        return choose_tags(answerable, k, threshold or 0.0), scores, None

    def decision_function(self, X: Features) -> Matrix:
        """Return a score for each tag, (n, T); (n,) if trained on one of two labels an image."""
        scores = self._balanced(self._raw(X))
        return scores[:, 0] if self.form_ == "labels" and scores.shape[1] == 1 else scores


@define(slots=False, eq=False, repr=False, kw_only=True)
class LandmarkTagger(KernelTagger):
    """A kernel tagger that can also train on the kernel with a few landmarks."""

    n_components: int | None = None
    random_state: Seed = 0

    def _solve_low_rank(self, X: Matrix, Y: TagMatrix, landmarks: Matrix, rows: Indices) -> Matrix:
        """Do as `_solve` does, and set `X_fit_`. Return the left-out scores of `rows`."""
        raise NotImplementedError

    def _check_options(self) -> None:
        super()._check_options()
        if self.n_components is not None:
            check_integer("n_components", self.n_components)
            if self.kernel == "precomputed":
                raise InputError("n_components needs features, and not a precomputed kernel.")

    def _train(self, X: Matrix, Y: TagMatrix, rows: Indices) -> Matrix:
        if self.n_components is None or self.n_components >= len(X):
            return super()._train(X, Y, rows)
        chosen = np.sort(make_rng(self.random_state).permutation(len(X))[: self.n_components])
        return self._solve_low_rank(X, Y, X[chosen], rows)
