import numpy as np

from hiersim_nb.baselines import FlatRidge
from hiersim_nb.workflow._copies import remember_training, was_trained_on


def test_workflow_copies():
    X, y = np.random.default_rng(0).normal(size=(40, 8)), np.arange(40) % 2
    remember_training(model := FlatRidge().fit(X[:30], y[:30]), [], X[:30])
    assert was_trained_on(model, range(40), X).tolist() == [True] * 30 + [False] * 10
