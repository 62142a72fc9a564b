import numpy as np

from hiersim_nb._core.trees import loosely, tree_from_paths
from hiersim_nb.taxonomy._labels import Directory


def test_taxonomy_labels():
    assert loosely("Cafe\u0301  Noir") == loosely("caf\u00e9 noir")

    shop = Directory(*tree_from_paths([("Hats", "Men"), ("Hats", "Women"), ("Shirts", "Women")]))
    assert shop.find(["men", "Hats > Men"]) == [2, 2] and len(shop.matches("Women")) == 2
    assert list(shop.one_spelling(np.array(["MEN", "Men", " men"]))) == ["Men"] * 3
