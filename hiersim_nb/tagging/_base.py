"""Base classes of the taggers."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from .._core.arrays import Features, Indices, Matrix, dense_rows, even_slices
from .._core.estimators import Model
from .._core.kernels import KERNELS, default_gamma, kernel_matrix
from .._core.messages import reporting_failure
from .._core.options import (
    check_choice,
    check_integer,
    check_memory,
    check_number,
    check_positive,
)
from .._core.results import Answers, Report
from .._core.tags import TagMatrix, from_tag_matrix, tag_form, to_tag_matrix
from .._core.validation import (
    check_features,
    check_magnitude,
    check_new_features,
    check_taxonomy,
)
from ..errors import InputError
from ..metrics.tagging import tag_scores
from ._decoding import balance_scores, mark_top_k, threshold_for
from ._kernels import distinct_sets, tag_codes
from ._tree import implied_tags, parents_first, with_ancestors
from ._whitening import tag_whitening, whitened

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


def _named_tags(y: Any) -> tuple[TagMatrix, Any, str]:
    if (form := tag_form(y)) in ("matrix", "sparse"):
        raise InputError("With a taxonomy the tags need names: give lists, or a DataFrame.")
    return to_tag_matrix([[str(label)] for label in y] if form == "labels" else y)


class Tagger(Model):
    _saved: tuple[str, ...] = "form_", "edges_"

    taxonomy: Any
    edges_: Indices

    def _decode(self, X: Features, top: int | None = None) -> tuple[TagMatrix, Matrix]:
        """Return the tags chosen, by the decoder or as the `top` best, and all tags' scores."""
        raise NotImplementedError

    def predict(self, X: Features) -> Any:
        """Return tags in the form that `fit` was given. Lists have the likeliest tag first."""
        chosen, scores = self._decode(X)
        order = np.argsort(-scores, axis=1, kind="stable")
        return from_tag_matrix(chosen, self.classes_, self.form_, order)

    def answers(self, X: Features, top: int | None = None) -> Answers:
        """Return each row's tags as text, by the decoder or the `top` best, and all scores."""
        return self._as_answers(*self._decode(X, top))

    def _as_answers(self, chosen: TagMatrix, scores: Matrix, p: Matrix | None = None) -> Answers:
        order = np.argsort(-scores, axis=1, kind="stable")
        if self.form_ != "labels":
            return Answers(
                scores, p, from_tag_matrix(chosen, self.classes_.astype(str), "lists", order)
            )
        labels = from_tag_matrix(chosen, self.classes_, "labels", order)
        both = np.hstack([-scores, scores]) if scores.shape[1] < len(self.classes_) else scores
        return Answers(both, p, [[str(label)] for label in labels])

    def score(self, X: Features, y: Any) -> float:
        """Return the pooled F1 of the predictions. With a tree, the ancestors count too."""
        if self.taxonomy is not None:
            Y, tags, _ = _named_tags(y)
            truth = implied_tags([tags[row].astype(str).tolist() for row in Y], self.taxonomy)
            answers = [self.classes_[row].tolist() for row in self._decode(X)[0]]
            return tag_scores(truth, answers)["pooled_f1"]
        return tag_scores(y, self.predict(X))["pooled_f1"]

    def _training_data(self, X: Features, y: Any) -> tuple[Matrix, TagMatrix]:
        tag_form(y)
        X = dense_rows(check_features(self, X))
        check_magnitude(X)
        if self.taxonomy is None:
            Y, self.classes_, self.form_ = to_tag_matrix(y)
            self.edges_ = np.empty((0, 2), np.intp)
        else:
            check_taxonomy(self.taxonomy)
            Y, tags, self.form_ = _named_tags(y)
            Y, self.classes_, self.edges_ = with_ancestors(Y, tags, self.taxonomy)
        if len(X) != len(Y):
            raise InputError(f"There are features for {len(X)} images but tags for {len(Y)}.")
        return X, Y

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = tags.target_tags.multi_output = True
        tags.input_tags.pairwise = getattr(self, "kernel", None) == "precomputed"
        return tags


def _check_kernel_options(tagger: "KernelTagger") -> None:
    check_choice("kernel", tagger.kernel, [*KERNELS, "precomputed"])
    check_choice("decoder", tagger.decoder, DECODERS)
    check_positive(**({} if tagger.gamma == "scale" else {"gamma": tagger.gamma}))
    check_integer("degree", tagger.degree)
    check_integer("k", tagger.k)
    check_number("balance", tagger.balance, 0, 1)
    if KERNELS.get(tagger.kernel) == "poly":
        check_number("coef0", tagger.coef0)
    if tagger.threshold != "auto":
        check_number("threshold", tagger.threshold)
    if tagger.pivot is not None:
        check_number("pivot", tagger.pivot)
    if tagger.shrinkage is not None:
        check_positive(shrinkage=tagger.shrinkage)
        if tagger.kernel == "precomputed":
            raise InputError("shrinkage needs features, and not a precomputed kernel.")
    if (m := getattr(tagger, "n_components", None)) is not None:
        check_integer("n_components", m)
        if tagger.kernel == "precomputed":
            raise InputError("n_components needs features, and not a precomputed kernel.")


def _kernel_batches(tagger: "KernelTagger", X: Features) -> Iterator[Matrix]:
    X = check_new_features(tagger, X)
    tagger._check_options()
    size = int(np.clip(2**25 // max(len(tagger.dual_coef_), len(tagger.known_sets_)), 1, 2048))
    for rows in even_slices(X.shape[0], size):
        batch = dense_rows(X, rows)
        batch = whitened(batch, tagger.whitening_) if tagger.whitening_ else batch
        given = tagger.kernel == "precomputed"
        yield batch if given else kernel_matrix(batch, tagger.X_fit_, *tagger._kernel_options())


def _decode_tags(tagger: "KernelTagger", X: Features, top: int | None) -> tuple[TagMatrix, Matrix]:
    decoder, k = ("top_k", top) if top else (tagger.decoder, tagger.k)
    automatic = tagger.threshold == "auto"
    threshold = getattr(tagger, "threshold_", 0) if automatic else tagger.threshold
    if decoder == "threshold" and threshold is None:
        raise InputError("threshold='auto' is worked out in fit. Fit again, or give a number.")
    chosen, parts = [], []
    for K in _kernel_batches(tagger, X):
        scores = tagger._balanced(tagger._raw_scores(K))
        if decoder == "known_sets" or tagger.form_ == "labels":
            chosen.append(tagger.known_sets_[tagger._set_scores(K).argmax(axis=1)])
        elif decoder == "top_k":
            chosen.append(mark_top_k(scores, k) & (tagger.frequency_ > 0))
        else:
            chosen.append(np.greater(scores, np.asarray(threshold)))
        parts.append(scores)
    return np.concatenate(chosen), np.concatenate(parts)


def without_own_term(K: Matrix, rows: Indices) -> Matrix:
    """Given the kernel of these training `rows`, zero each one's entry for itself, in place."""
    K[np.arange(len(rows)), rows] = 0
    return K


class KernelTagger(Tagger):
    _saved: tuple[str, ...] = (
        "X_fit_",
        "gamma_",
        "whitening_",
        "known_sets_",
        "set_index_",
        "frequency_",
        "dual_coef_",
        "intercept_",
        "threshold_",
    )

    _bytes_a_pair = 8  # of memory, while training
    _sharpness = 2.0  # of the default Gaussian kernel
    _penalty = "C"  # the option that the default tagger tunes
    _readouts: Sequence[Mapping[str, Any]] = [{}]  # and the ways to score tags that it tries
    _absent = 0.0  # the score of a tag for which there is no evidence
    whitening_: Any

    def _solve(self, K: Matrix, Y: TagMatrix) -> None:
        """Set `dual_coef_`, (n, T), and `intercept_`, (T,)."""
        raise NotImplementedError

    def _solve_low_rank(self, X: Matrix, Y: TagMatrix, m: int, rows: Indices) -> Matrix:
        """Do the same with `m` landmarks, and set `X_fit_`. Return `_left_out` for `rows`."""
        raise NotImplementedError

    def _check_options(self) -> None:
        _check_kernel_options(self)

    def _check_room(self, n: int) -> None:
        check_kernel_memory(n, getattr(self, "n_components", None), self._bytes_a_pair)

    def fit(self, X: Features, y: Any) -> Self:
        """Train on features (or a precomputed kernel) `X` and tags `y`: lists or a 0/1 matrix."""
        self._check_options()
        self.report_ = Report()
        X, Y = self._training_data(X, y)
        self._check_room(len(X))
        self.whitening_ = self.shrinkage and tag_whitening(X, Y, self.shrinkage)
        X = whitened(X, self.whitening_) if self.whitening_ else X
        if self.kernel != "precomputed":
            kind, given = KERNELS[self.kernel], self.gamma != "scale"
            self.gamma_ = float(self.gamma) if given else default_gamma(X, kind, self._sharpness)
        elif X.shape[0] != X.shape[1]:
            raise InputError(f"A precomputed kernel must be square, not of shape {X.shape}.")
        self.known_sets_, self.set_index_ = distinct_sets(Y)
        self.frequency_ = Y.mean(axis=0)
        rows = np.random.default_rng(0).permutation(len(Y))[:500]
        with reporting_failure(type(self).__name__):
            left_out = self._train(X, Y, rows)
        self.threshold_ = None
        if self.threshold == "auto":
            self.threshold_ = threshold_for(self._balanced(left_out), Y[rows].sum())
        return self

    def _train(self, X: Matrix, Y: TagMatrix, rows: Indices) -> Matrix:
        """Solve, and return the left-out scores of `rows` if the threshold needs them."""
        if (m := getattr(self, "n_components", None)) is not None and m < len(X):
            return self._solve_low_rank(X, Y, m, rows)
        K = X
        if self.kernel != "precomputed":
            self.X_fit_, K = X.copy(), kernel_matrix(X, None, *self._kernel_options())
        if not np.isfinite(K.sum()):
            raise InputError("The kernel overflows. Lower degree or gamma, or scale the features.")
        self._solve(K, Y)
        return self._left_out(K, rows) if self.threshold == "auto" else np.empty(0)

    def _kernel_options(self) -> tuple[str, float, int, float]:
        return KERNELS[self.kernel], self.gamma_, self.degree, self.coef0

    def _raw_scores(self, K: Matrix) -> Matrix:
        return np.asarray(K @ self.dual_coef_ + self.intercept_)

    def _left_out(self, K: Matrix, rows: Indices) -> Matrix:
        return self._raw_scores(without_own_term(K[rows], rows))

    def _balanced(self, raw: Matrix) -> Matrix:
        pivot = self._absent if self.pivot is None else self.pivot
        return parents_first(balance_scores(raw, self.frequency_, self.balance, pivot), self.edges_)

    def _set_scores(self, K: Matrix) -> Matrix:
        estimate = (self._raw_scores(K) - self._absent) / (1 - self._absent)  # 0 absent, 1 present
        codes = tag_codes(self.known_sets_, self.frequency_, 0)
        return np.asarray((estimate - self.frequency_) @ codes.T)

    def _raw(self, X: Features) -> Matrix:
        return np.concatenate([self._raw_scores(K) for K in _kernel_batches(self, X)])

    def _decode(self, X: Features, top: int | None = None) -> tuple[TagMatrix, Matrix]:
        return _decode_tags(self, X, top)

    def decision_function(self, X: Features) -> Matrix:
        """Return a score for each tag, (n, T); (n,) if trained on one of two labels an image."""
        scores = self._balanced(self._raw(X))
        return scores[:, 0] if self.form_ == "labels" and scores.shape[1] == 1 else scores
