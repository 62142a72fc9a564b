import numpy as np
from pytest import raises

from hiersim_nb._core.folds import make_folds, random_split
from hiersim_nb.errors import InputError


def test_core_folds():
    y = np.array([0, 0, 0, 0, 0, 0, 1, 1, 2])
    for train, held_out in make_folds(y, 3):
        assert set(y[train]) == {0, 1, 2} and 8 not in held_out
        print(train, held_out)

    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(4), 30)
    bursts = rng.integers(5, size=120) + np.repeat(np.arange(4), 30) * 5
    for train, held_out in make_folds(y, 3, bursts):
        assert set(bursts[train]).isdisjoint(bursts[held_out]) and len(set(y[held_out])) == 4

    rng = np.random.RandomState(0)
    y = np.repeat([0, 1, 2, 3], [40, 20, 2, 1])
    train, test = random_split(y, None, 0.25, rng)
    assert list(np.bincount(y[test], minlength=4)) == [10, 5, 1, 0]

    bursts = np.arange(len(y)) // 5
    train, test = random_split(y, bursts, 0.25, rng)
    assert set(bursts[train]).isdisjoint(bursts[test]) and set(y[train]) == {0, 1, 2, 3}
    two_days = np.arange(30) < 17
    assert {len(random_split(y[:30], two_days, 0.25, rng)[1]) for _ in range(20)} == {13, 17}
    with raises(InputError, match="No test set can be drawn"):
        random_split(y, y, 0.25, rng)
