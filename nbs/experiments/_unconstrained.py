"""The learned similarity without its PSD constraint."""

from functools import partial
from typing import Any

import numpy as np

from hiersim_nb import SimilarityClassifier
from hiersim_nb.similarity._tuning import _ROUGH
from hiersim_nb.similarity.admm import _centre_rows, _QuadraticStep, _run_admm
from hiersim_nb.similarity.problem import Solution, _Problem


class AnyMatrix(_Problem):
    def project(self, S: Any) -> Any:
        return S.copy()


class AnySymmetricMatrix(_Problem):
    def project(self, S: Any) -> Any:
        return (S + S.T) / 2


class AsymmetricStep(_QuadraticStep):
    """Solves (1 + sigma) S + rho A S J = B: the rows' means apart from the rest."""

    def solve(self, B: Any) -> Any:
        rest = _centre_rows(B)
        stiffness = 1 + self.sigma + self.rho * self.w[:, None]
        return self.Q @ (self.Q.T @ rest / stiffness) + (B - rest) / (1 + self.sigma)


def solve(Z: Any, y: Any, cost: Any, mu: float, symmetric: bool, *limits: Any) -> Solution:
    kind, step = (AnySymmetricMatrix, _QuadraticStep) if symmetric else (AnyMatrix, AsymmetricStep)
    return _run_admm(kind(Z, y, cost, mu), partial(step, *np.linalg.eigh(Z.T @ Z)), *limits)


class Unconstrained(SimilarityClassifier):
    symmetric = False

    def _learn(self, Z: Any, y: Any, final: bool = False) -> Any:
        limits = (self.tol, None) if final else (_ROUGH, 500)
        return solve(Z, y, self.cost_, self.mu, self.symmetric, *limits).S


class OnlySymmetric(Unconstrained):
    symmetric = True
