from pathlib import Path

from pytest import raises, warns

from hiersim_nb.datasets.reading import Dataset
from hiersim_nb.errors import InputError
from hiersim_nb.taxonomy.tree import Taxonomy
from hiersim_nb.workflow._joining import _joined_tree, join_datasets


def test_workflow_joining():
    shop = Taxonomy.from_dict({"Hats": ["Men", "Women"], "Shirts": ["Women"]})
    old = Dataset([Path("a"), Path("b")], ["Men", "Hats > Women"], shop)
    new = Dataset([Path("c"), Path("d")], ["Hats %3E Women", "Socks"])
    with warns(UserWarning, match="Added to the tree: 'Socks'"):
        tree, labels = _joined_tree([old, new], shop)
    assert labels == ["Men", "Hats > Women", "Hats > Women", "Socks"] and tree.path("Socks") == (
        "Socks",
    )

    assert join_datasets([old, old], None).labels == old.labels
    with raises(InputError, match="given twice, as 'Men' and as 'Women'"):
        join_datasets([Dataset([Path("a")], [label]) for label in ["Men", "Women"]], None)
