from hiersim_nb._core.registry import CLASSIFIERS, build


def test_core_registry():
    model = build(CLASSIFIERS, "prior-similarity", random_state=7, n_words=50)
    assert (model.mu, model.random_state) == (0, 7)
