"""Measures and plots, in the cases that their chapters do not show."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import average_precision_score

from hiersim_nb import Taxonomy
from hiersim_nb.metrics import accuracy
from hiersim_nb.metrics.tagging import mean_average_precision, pseudo_values, tag_table
from hiersim_nb.plots import plot_mistakes, plot_taxonomy


@pytest.fixture
def tagged():
    rng = np.random.default_rng(0)
    truth = rng.random((400, 4)) < [0.5, 0.2, 0.03, 0]
    scores = np.round(2 * truth + rng.normal(size=truth.shape))  # with ties
    return truth, scores > 1, scores


def test_spellings_are_one_class_unless_the_answers_tell_them_apart():
    with pytest.warns(UserWarning, match="A1 / a1"):
        assert accuracy(["A1", "a1"], ["a1", "a1"]) == 1
    assert accuracy(["A1", "a1"], ["a1", "A1"]) == 0


def test_average_precision_with_ties_an_absent_tag_and_an_unscored_one(tagged):
    truth, answers, scores = tagged
    expected = [*average_precision_score(truth[:, :2], scores[:, :2], average=None)]
    expected += [truth[:, 2].mean(), np.nan]
    scores[:, 2] = -np.inf
    assert_allclose(tag_table(truth, answers, scores, "abcd")["average_precision"], expected)
    assert_allclose(mean_average_precision(truth, scores), np.nanmean(expected))


def test_pseudo_values_keep_groups_whole_and_centre_on_the_measure(tagged):
    whole = pseudo_values(*tagged, np.zeros(400, int))
    for groups, count in [(None, 20), (np.arange(400) % 3, 3)]:
        values = pseudo_values(*tagged, groups)
        assert len(values) == count
        assert_allclose(values.mean(), whole.iloc[0])


@pytest.mark.parametrize(
    ("paths", "captions"),
    [
        (["a"], ["a"]),
        (list("abcde"), ["a", "b", "and 3 more"]),
        (["a > 1", "a > 2", "a > 3", "b > 4", "b > 5"], ["a (3)", "4", "5"]),
    ],
)
def test_a_tree_is_drawn_in_few_rows(paths, captions):
    ax = plot_taxonomy(Taxonomy.from_paths(paths), max_rows=3)
    assert [label.get_text() for label in ax.get_yticklabels()] == captions


def test_a_classifier_without_mistakes_gets_an_empty_picture(sample):
    truth = sample.test_labels[:3]
    figure = plot_mistakes(sample.test_images[:3], truth, {"right": truth}, None)
    assert figure.get_suptitle() == "No mistakes" and not figure.axes
