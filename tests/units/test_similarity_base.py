import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from pytest import raises

from hiersim_nb.errors import InputError
from hiersim_nb.similarity._base import (
    TunedClassifier,
    _first_penalty,
    class_cost,
    mean_cost,
    path_counts,
    standardised_folds,
)
from hiersim_nb.taxonomy.tree import Taxonomy


def test_similarity_base():
    kinds = ["poisonous", "edible"]
    danger = pd.DataFrame([[0, 10], [1, 0]], index=kinds, columns=kinds)
    classes = np.array(sorted(kinds))

    assert_allclose(class_cost(classes, None, danger), [[0, 0.1], [1, 0]])
    assert_allclose(class_cost(classes, None, None), [[0, 1], [1, 0]])
    with raises(InputError, match="diagonal"):
        class_cost(classes, None, danger + 1)
    assert (
        mean_cost(np.array([[0, 0.1], [1, 0]]), np.array([0, 1]), np.array([[0, 1], [0, 1]]))
        == 0.05
    )

    assert (_first_penalty(np.arange(100) % 2), _first_penalty(np.arange(100) % 50)) == (0.25, 4)

    wide = np.random.default_rng(0).random((30, 7000))
    [(train, _), *_] = standardised_folds(wide, np.arange(30) % 2, 3, None, rescale=True)
    assert train.X.shape == (30, 30)
    assert_allclose(train.X @ train.X.T, wide @ wide.T)

    class Toy(TunedClassifier):
        def _fold_scores(self, features, y, seed, rows, settings):
            wrong = np.arange(len(rows)) < abs(np.log2(settings[0] / 8))
            return np.eye(2)[(rows + wrong) % 2]

        def _train(self, features, y, seed):
            self.n_rows_ = len(features.rows)

    toy = Toy().fit(np.zeros((60, 1)), np.arange(60) % 2)
    assert (toy.C_, toy.n_rows_) == (8, 60)

    paths = path_counts(
        Taxonomy.from_dict({"pet": ["cat", "dog"], "car": []}), ["car", "cat", "dog"]
    )
    assert list(paths.sum(axis=1)) == [1, 2, 2]
