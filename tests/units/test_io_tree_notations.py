from pytest import raises

from hiersim_nb import Taxonomy
from hiersim_nb._io.tables import numbered_lines, text_rows
from hiersim_nb._io.tree_notations import (
    numbered_outline,
    outline,
    path_lines,
    path_table,
    shifted_outline,
)
from hiersim_nb._io.tree_sources import Source
from hiersim_nb.errors import InputError


def test_io_tree_notations():
    def read(layout, text):
        reading = layout(Source(numbered_lines(text), text_rows(text)))
        return reading and Taxonomy(*reading.tree, synonyms=reading.synonyms)

    shop = read(path_lines, "Category\n7 - Food, Drink > Tea\n8 - Food, Drink > Milk")
    assert shop.path("Tea") == shop.path(7) == ("Food, Drink", "Tea") and shop.height == 1

    assert (
        read(path_table, 'id,path,name\n7,"Food, Drink|Hot",Tea\n8,"Food, Drink|Cold",Milk').height
        == 2
    )
    assert read(path_table, "shop,category\nx,a > b\ny,a > c") is None

    assert read(outline, "- Food, Drink\n  - Tea\n  - Milk") == shop
    assert read(numbered_outline, "Level;Name\n1;Food, Drink\n2;Tea\n2;Milk") == shop
    assert read(shifted_outline, "Food, Drink;\n;Tea\n;Milk") == shop
    assert read(outline, "[Birds]\n\trobin\n\t\t{redbreast}").path("redbreast") == (
        "Birds",
        "robin",
    )
    with raises(InputError, match="line 3: 'Milk' does not line up"):
        read(outline, "Food, Drink\n    Tea\n  Milk")
