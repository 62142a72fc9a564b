from pytest import raises, warns

from hiersim_nb._core.trees import (
    check_tree_order,
    flat_tree,
    label_text,
    node_depths,
    respell_paths,
    spellings,
    tree_from_edges,
    tree_from_paths,
)
from hiersim_nb.errors import InputError


def test_core_trees():
    paths = [("animal", "pet", "dog"), ("animal", "pet", "cat"), ("animal", "frog"), ("car",)]
    names, parents = tree_from_paths(paths)
    assert tree_from_paths(reversed(paths)) == (names, parents)

    edges = [("animal", "pet"), ("pet", "dog"), ("animal", "dog")]
    with warns(UserWarning, match="several parents"):
        assert tree_from_edges(edges) == (("animal", "pet", "dog"), (-1, 0, 1))
    with raises(InputError, match="cycle: egg > hen > egg"):
        tree_from_edges([("hen", "egg"), ("egg", "hen")])

    assert label_text(7) == label_text(7.0) == label_text(" 7") == "7"
    assert flat_tree([3, 1]) == (("root", "3", "1"), (-1, 0, 0))

    with warns(UserWarning, match="read as one"):
        assert spellings(["Bag", "bag", "Bag", 7]) == {"Bag": "Bag", "bag": "Bag", 7: 7}
        assert set(respell_paths([("a", "X"), ("A", "x"), ("b", "X")])) == {("a", "x"), ("b", "X")}
    assert spellings(["BAG", "a", "A"], known=["bag", "a", "A"]) == {
        "BAG": "bag",
        "a": "a",
        "A": "A",
    }

    assert node_depths(parents)[names.index("dog")] == 3
    with raises(InputError, match="not in tree order"):
        check_tree_order(["a", "b", "c"], [-1, 2, 0])
