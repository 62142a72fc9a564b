from numpy.testing import assert_array_equal
from pytest import raises

from hiersim_nb._core.tags import to_tag_matrix
from hiersim_nb.errors import InputError


def test_core_tags():
    Y, _tags, _form = to_tag_matrix([["sky", "sea", "sky"], [], {"sand", "sea"}])
    assert_array_equal(Y, [[0, 1, 1], [0, 0, 0], [1, 1, 0]])
    for wrong in [[[3, 17], [5]], ["sky sea", "sand"], [["sky"], None]]:
        with raises(InputError):
            to_tag_matrix(wrong)
