import matplotlib.pyplot as plt
import numpy as np

from hiersim_nb._core.folds import make_folds
from hiersim_nb._core.search import CrossValidation, search_scale


def test_core_search():
    y = np.random.default_rng(0).normal(5, size=30)
    folds = make_folds(np.zeros(30, dtype=int), 3)
    validation = CrossValidation(
        lambda a, b, factor: np.full(len(b), factor * y[a].mean()), folds, y
    )
    losses = validation.losses(lambda truth, scores: np.mean((truth - scores) ** 2), [0.5, 1, 2])
    assert np.argmin(losses) == 1 and len(validation.held_out(1)[0]) == 30

    found = search_scale(lambda values: [np.log(value / 30) ** 2 for value in values], start=1.0)
    assert next(iter(found)) == 32
    assert next(iter(search_scale(lambda values: [0.0 for _ in values], start=1.0))) == 1

    _fig, ax = plt.subplots(figsize=(5, 2.4), layout="constrained")
    ax.semilogx(list(found), list(found.values()), "o")
