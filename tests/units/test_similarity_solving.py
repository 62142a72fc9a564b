import numpy as np
from numpy.testing import assert_allclose
from pytest import warns
from sklearn.exceptions import ConvergenceWarning

from hiersim_nb.similarity import objective
from hiersim_nb.similarity._solving import Problem, make_solution
from hiersim_nb.similarity.problem import Checkpoint


def test_similarity_solving():
    rng = np.random.default_rng(0)
    Z, y, cost, S = (
        rng.normal(size=(90_000, 3)),
        rng.integers(3, size=90_000),
        1 - np.eye(3),
        np.eye(3),
    )
    problem = Problem(Z, y, cost, 0.1)
    assert_allclose(problem.value(S), objective(S, Z, y, cost))

    with warns(ConvergenceWarning, match="Guessing stopped after 3 iterations at a gap of 0.25"):
        assert make_solution("Guessing", S, [Checkpoint(3, 0.0, 4.0, 3.0)], False).gap == 0.25
