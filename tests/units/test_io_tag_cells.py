from pytest import warns

from hiersim_nb._io.tables import Row
from hiersim_nb._io.tag_cells import split_tags


def test_io_tag_cells():
    def split(*cells, separator=None):
        return split_tags([[Row(n, [cell])] for n, cell in enumerate(cells, 2)], True, separator)[0]

    assert split("sky sea", "sea sand") == [["sky", "sea"], ["sea", "sand"]]
    assert split("Birds|Robin, Places|Coast") == [["Birds > Robin", "Places > Coast"]]
    assert split("polar bear", "ice", separator=",") == [["polar bear"], ["ice"]]
    with warns(UserWarning, match="line 2: 'polar bear' is read as several tags"):
        split("polar bear", "ice")
