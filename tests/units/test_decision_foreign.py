import numpy as np
from numpy.testing import assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from hiersim_nb.decision._foreign import fit_given, scores_of


def test_decision_foreign():
    neighbour = KNeighborsClassifier(1).fit([[0], [1]], ["cat", "dog"])
    scores = scores_of(neighbour, [[1]], np.array(["car", "cat", "dog"]))
    assert scores[0, 0] == scores[0, 1] < scores[0, 2]

    y = np.arange(30) % 3
    X, by_pairs = np.eye(3)[y], SVC(decision_function_shape="ovo")
    for member in [fit_given(by_pairs, X, y, None, [])[0], FrozenEstimator(by_pairs.fit(X, y))]:
        assert_array_equal(scores_of(member, X, np.arange(3)).argmax(axis=1), y)
