import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hiersim_nb import SimilarityClassifier
from hiersim_nb._core.estimators import _groups_keyword, configure, model_scores, score_matrix
from hiersim_nb.images import make_features


def test_core_estimators():
    model = LogisticRegression().fit([[0.0], [1.0]], ["cat", "dog"])
    assert model_scores(model, [[0.0], [1.0]]).argmax(axis=1).tolist() == [0, 1]
    assert np.allclose(np.diff(score_matrix([3.0])), 3)

    pipeline = make_pipeline(StandardScaler(), SimilarityClassifier())
    assert _groups_keyword(pipeline) == "similarityclassifier__groups"
    assert _groups_keyword(model) is None

    union = configure(make_features("sift+color"), n_jobs=3)
    assert [block[0].n_jobs for _, block in union.transformer_list] == [
        3,
        3,
    ] and union.n_jobs is None
