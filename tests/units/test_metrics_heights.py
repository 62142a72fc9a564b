from pytest import warns
from sklearn.dummy import DummyClassifier

from hiersim_nb.metrics._heights import (
    prediction_heights,
    reciprocal_ranks,
    scored_heights,
    top_heights,
)
from hiersim_nb.taxonomy.tree import Taxonomy


def test_metrics_heights():
    things = Taxonomy.from_dict({"pet": ["cat", "dog"], "car": []})
    assert list(prediction_heights(["dog"] * 3, ["dog", "cat", "car"], things)) == [0, 1, 2]
    with warns(UserWarning, match="A1 / a1"):
        assert not prediction_heights(["A1", "a1"], ["a1", "a1"], None).any()
    assert prediction_heights(["A1", "a1"], ["a1", "A1"], None).all()  # the answers tell them apart

    scores, heights = scored_heights(["dog"], [[0.1, 0.7, 0.2]], ["car", "cat", "dog"], things)
    assert reciprocal_ranks(scores, heights) == 1 / 2
    assert top_heights(scores, heights, 2).tolist() == [[1, 0]]

    DummyClassifier().fit([[0]] * 3, ["cat", "cat", "dog"])
