from hiersim_nb import Taxonomy
from hiersim_nb._io.tree_json import json_source, tree_from_nested


def test_io_tree_json():
    record = {"name": "Drinks", "children": [{"name": "Tea", "size": 3}, {"name": "Milk"}]}
    assert Taxonomy(*tree_from_nested(record)) == Taxonomy.from_paths(
        ["Drinks > Tea", "Drinks > Milk"]
    )

    assert json_source(record) == {"nested": record}
