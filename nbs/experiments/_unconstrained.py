"""The learned similarity without its PSD constraint."""

from functools import partial
from typing import Any

import numpy as np

from hiersim_nb import SimilarityClassifier
from hiersim_nb._core.arrays import centre_rows
from hiersim_nb.similarity import Solution
from hiersim_nb.similarity._admm_steps import QuadraticStep
from hiersim_nb.similarity._base import ROUGH_TOL
from hiersim_nb.similarity.admm import run_admm
from hiersim_nb.similarity.problem import Problem


class AnyMatrix(Problem):
    def project(self, S: Any) -> Any:
        return S.copy()


class AnySymmetricMatrix(Problem):
    def project(self, S: Any) -> Any:
        return (S + S.T) / 2


class AsymmetricStep(QuadraticStep):
    """Solves (1 + sigma) S + rho A S J = B: the rows' means apart from the rest."""

    def solve(self, B: Any) -> Any:
        rest = centre_rows(B)
        stiffness = 1 + self.sigma + self.rho * self.w[:, None]
        return self.Q @ (self.Q.T @ rest / stiffness) + (B - rest) / (1 + self.sigma)


def solve(Z: Any, y: Any, cost: Any, mu: float, symmetric: bool, *limits: Any) -> Solution:
    kind, step = (AnySymmetricMatrix, QuadraticStep) if symmetric else (AnyMatrix, AsymmetricStep)
    return run_admm(kind(Z, y, cost, mu), partial(step, *np.linalg.eigh(Z.T @ Z)), *limits)


class Unconstrained(SimilarityClassifier):
    symmetric = False

    def _learn(self, Z: Any, y: Any, final: bool = False) -> Any:
        limits = (self.tol, None) if final else (ROUGH_TOL, 500)
        return solve(Z, y, self.cost_, self.mu, self.symmetric, *limits).S


class OnlySymmetric(Unconstrained):
    symmetric = True
