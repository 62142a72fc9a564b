"""The checked data of eq. 11, in blocks of rows, and the making of a solver's result."""

from functools import cached_property
from typing import Any

import numpy as np

from .._core.arrays import Matrix, even_slices
from .._core.messages import solver_failure, warn_unconverged
from .._core.options import check_positive
from .._core.parallel import over_blocks
from .._core.validation import check_problem
from .problem import Checkpoint, Solution, project_psd


class Problem:
    """The data of eq. 11.

    The scores are `Z @ weights(S)`. Here the weights are S itself; a rival that computes its scores
    otherwise replaces `weights` and `adjoint`, and can then use the same solver.
    """

    def __init__(self, Z: Any, y: Any, cost: Any, mu: float) -> None:
        self.Z, self.y, self.cost = check_problem(Z, y, cost, mu)
        self.mu = mu
        self.prior = 1 - self.cost
        self.blocks = even_slices(len(self.y), max(2**17 // len(self.cost), 1024))

    def check_scale(self, solver: str, also: type | None = None) -> None:
        if (top := max(float(self.Z.max()), -float(self.Z.min()), self.cost.max())) > 1e30:
            raise solver_failure(solver, f"numbers as large as {top:.0e} overflow", also)

    def rows(self, block: slice, dtype: Any = np.float64) -> Matrix:
        return np.ascontiguousarray(self.Z[block], dtype=dtype)

    @cached_property
    def gram(self) -> Matrix:
        """Z'Z."""
        return np.asarray(sum(over_blocks(lambda b: (Z := self.rows(b)).T @ Z, self.blocks)))

    def weights(self, S: Matrix) -> Matrix:
        return S

    def adjoint(self, G: Matrix) -> Matrix:
        """Turn a gradient with respect to the weights into one with respect to S."""
        return G

    def project(self, S: Matrix) -> Matrix:
        return project_psd(S)

    def regulariser(self, S: Matrix) -> float:
        return float((1 - self.mu) * np.sum((S - self.prior) ** 2))

    def value(self, S: Matrix) -> float:
        weights = self.weights(S)

        def slack(b: slice) -> float:
            F, y = self.rows(b) @ weights, self.y[b]
            F -= F[np.arange(len(y)), y][:, None]
            F += self.cost[y]
            return float(np.maximum(F, 0, out=F).sum())

        return self.mu * sum(over_blocks(slack, self.blocks)) + self.regulariser(S)


def relative_gap(difference: float, objective: float) -> float:
    return max(difference, 0.0) / max(objective, 1e-4)


def check_limits(tol: float, max_iter: int | None, default: int) -> int:
    """Return the most iterations to make."""
    limit = default if max_iter is None else max_iter
    check_positive(tol=tol, max_iter=limit)
    return max(int(limit), 1)


def make_solution(
    solver: str, S: Matrix, history: list[Checkpoint], converged: bool, stalled: bool = False
) -> Solution:
    """Make the record from the last checkpoint, and warn if the solver stopped short."""
    n_iter, _, value, bound = history[-1]
    if not np.isfinite(value):
        raise solver_failure(solver, "its numbers overflowed")
    gap = None if bound is None else relative_gap(value - bound, value)
    if stalled:
        remedy = "Scale the data to sizes near 1, or try another solver."
        warn_unconverged(solver, f"{n_iter} iterations", remedy, "far above the optimum")
    elif not converged:
        state = "while still improving" if gap is None else gap
        warn_unconverged(solver, f"{n_iter} iterations", "Raise tol, or any max_iter.", state)
    return Solution(S, value, bound, gap, n_iter, converged and not stalled, history)
