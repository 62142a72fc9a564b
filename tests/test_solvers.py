from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from hiersim_nb import DenseSiftBow, InputError, SemanticEmbedding, Taxonomy, paper, read_dataset
from hiersim_nb.similarity import objective, project_psd, solve_admm, solve_sdp, solve_subgradient

SOLVERS = [solve_admm, solve_subgradient, partial(solve_subgradient, momentum=True), solve_sdp]


def random_problem(seed):
    """Costs that are asymmetric and from no tree, at a random scale of scores."""
    rng = np.random.default_rng(seed)
    c = rng.integers(2, 8)
    y = rng.integers(c, size=rng.integers(3, 80))
    Z = (rng.normal(size=(len(y), c)) + np.eye(c)[y]) * 10 ** rng.uniform(-1.5, 0.5)
    return Z, y, rng.random((c, c)) * (1 - np.eye(c)), rng.uniform(0.02, 0.9)


def check_against_cvxpy(Z, y, cost, mu):
    fast, plain, with_momentum, exact = solutions = [solve(Z, y, cost, mu) for solve in SOLVERS]
    for solution in solutions:
        assert solution.converged
        assert np.array_equal(solution.S, solution.S.T)
        assert np.linalg.eigvalsh(solution.S).min() > -1e-10
        assert_allclose(solution.objective, objective(solution.S, Z, y, cost, mu))
    assert fast.lower_bound <= exact.objective * (1 + 1e-12)
    assert fast.objective <= exact.objective * 1.001
    assert max(plain.objective, with_momentum.objective) <= exact.objective * 1.005


@pytest.mark.parametrize("seed", range(4))
def test_the_solvers_agree_on_random_problems(seed):
    check_against_cvxpy(*random_problem(seed))


def test_the_solvers_agree_on_photographs(data_dir):
    data = read_dataset(data_dir / "animals12/images")
    X = DenseSiftBow(30).fit_transform(data.paths[::8])
    classes, y = np.unique(data.labels[::8], return_inverse=True)
    Z = SemanticEmbedding(0.5, rescale=True).fit_transform(X, y)
    cost = Taxonomy.read(data_dir / "animals12/taxonomy.csv").cost_matrix(classes)
    check_against_cvxpy(Z, y, cost, 0.1)


def test_the_objective_is_the_plain_forms_across_blocks_of_rows():
    rng = np.random.default_rng(0)
    data = np.eye(3), rng.normal(size=(90_000, 3)), rng.integers(3, size=90_000), 1 - np.eye(3)
    assert_allclose(objective(*data), paper.objective(*data))
    with pytest.raises(InputError, match="S must have shape"):
        objective(np.eye(2), *data[1:])


def test_a_solver_that_stops_short_says_how_far_off_it_is():
    with pytest.warns(ConvergenceWarning, match="after 3 iterations at a gap of") as caught:
        early = solve_admm(*random_problem(0), max_iter=3)
    assert not early.converged and f"{early.gap:.2g}" in str(caught[0].message)
    assert early.gap == pytest.approx(1 - early.lower_bound / early.objective)


def test_momentum_needs_a_fifth_of_the_iterations_at_thirty_classes():
    rng, y = np.random.default_rng(0), np.arange(900) % 30
    Z = -1 + 0.15 * (2 * np.eye(30)[y] + rng.normal(size=(900, 30)))  # as weak SVMs' scores are
    cost = Taxonomy.from_paths([f"g{k % 5}", f"c{k}"] for k in range(30)).cost_matrix()
    optimum = solve_admm(Z, y, cost, tol=1e-5).lower_bound
    plain, fast = (solve_subgradient(Z, y, cost, momentum=m) for m in (False, True))
    needed = [sum(p.objective > 1.01 * optimum for p in s.history) for s in (plain, fast)]
    assert 5 * needed[1] <= needed[0] and fast.objective <= 1.005 * optimum


@pytest.mark.parametrize("solve", SOLVERS)
def test_without_data_the_answer_is_the_projected_prior(solve):
    Z, y, cost, _ = random_problem(0)
    assert_allclose(solve(Z, y, cost, mu=0).S, project_psd(1 - cost), atol=1e-3)


@pytest.mark.parametrize("solve", SOLVERS)
def test_an_optimum_of_zero_is_recognised(solve):
    solution = solve(5 * np.eye(3), np.arange(3), 1 - np.eye(3))
    assert solution.converged and solution.objective < 1e-7


def test_mu_of_one_is_solved_or_refused():
    Z, y, cost, _ = random_problem(1)
    exact = solve_sdp(Z, y, cost, mu=1)
    assert exact.gap is None
    assert_allclose(solve_subgradient(Z, y, cost, mu=1).objective, exact.objective, rtol=0.01)
    with pytest.raises(InputError, match="below 1"):
        solve_admm(Z, y, cost, mu=1)


@pytest.mark.parametrize("solve", SOLVERS)
@pytest.mark.parametrize(
    "change",
    [
        {"y": [0, 1, 3]},
        {"y": [0, -1, 2]},
        {"y": [0, 1]},
        {"Z": np.full((3, 3), np.nan)},
        {"cost": np.ones((3, 3))},
        {"cost": np.eye(3) - 1},
        {"cost": np.zeros((2, 2))},
        {"mu": 1.5},
        {"tol": 0},
        {"max_iter": 0},
    ],
)
def test_bad_problems_are_refused(solve, change):
    with pytest.raises(ValueError, match=next(iter(change))):
        solve(**{"Z": np.eye(3), "y": [0, 1, 2], "cost": 1 - np.eye(3), **change})


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(10))
def test_the_svms_close_their_gap_whatever_the_scale_and_offset(seed):
    rng = np.random.default_rng(seed)
    n, d, c = rng.integers(10, 600), rng.choice([1, 5, 50, 300]), rng.integers(2, 30)
    y, scale = np.arange(n) % c, 10 ** rng.uniform(-3, 2)
    X = rng.normal(size=(c, d))[y] * rng.random() + rng.normal(size=(n, d)) + 2 * rng.random()
    X, C = scale * X / d**0.5, 10 ** rng.uniform(-3, 0.5) / max(scale, 1) ** 2

    def primal(model):
        margins = np.where(y[:, None] == model.classes_, 1, -1) * (
            X @ model.coef_.T + model.intercept_
        )
        squares = np.sum(model.coef_**2) + np.sum(model.intercept_**2)
        return squares / 2 + C * np.maximum(1 - margins, 0).sum()

    theirs = LinearSVC(C=C, loss="hinge", max_iter=1_000_000, random_state=0).fit(X, y)
    if c == 2:  # liblinear trains one SVM, and we train it and its mirror image
        theirs.coef_, theirs.intercept_ = (np.r_[-w, w] for w in (theirs.coef_, theirs.intercept_))
    assert primal(SemanticEmbedding(C).fit(X, y)) <= primal(theirs) * 1.0011
