import numpy as np
from pytest import raises
from sklearn.base import BaseEstimator

from hiersim_nb._core.validation import check_magnitude, check_problem, check_training_data
from hiersim_nb.errors import InputError


def test_core_validation():
    features = np.zeros((3, 2), dtype=np.float32)
    X, classes, codes = check_training_data(BaseEstimator(), features, ["dog", "cat", "dog"])
    assert X is features and list(classes[codes]) == ["dog", "cat", "dog"]
    with raises(InputError, match="overflow"):
        check_magnitude(features + 1e30)

    with raises(InputError, match="diagonal"):
        check_problem(np.eye(2), [0, 1], np.ones((2, 2)), 0.1)
