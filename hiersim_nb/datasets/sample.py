"""The built-in sample of Fashion-MNIST, and outfits composed from it."""

from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import numpy as np

from .._core.types import Indices, Labels, Matrix, Pixels
from ..taxonomy.tree import Taxonomy

_NAMES = ["T-shirt", "Trouser", "Pullover", "Dress", "Coat"]
_NAMES += ["Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"]  # in Fashion-MNIST's order


def sample_taxonomy() -> Taxonomy:
    """Return a tree of the sample's ten classes."""
    tops = {"light tops": ["T-shirt", "Shirt"], "warm tops": ["Pullover", "Coat"]}
    footwear = {"closed shoes": ["Sneaker", "Ankle boot"], "Sandal": []}
    return Taxonomy.from_dict(
        {
            "clothing": {"tops": tops, "Dress": [], "Trouser": []},
            "accessories": {"footwear": footwear, "Bag": []},
        }
    )


@dataclass(frozen=True, eq=False, repr=False)
class Sample:
    """Grey images, (n, height, width), and their labels, for training and testing, and the tree."""

    train_images: Pixels
    train_labels: Any
    test_images: Pixels
    test_labels: Any
    taxonomy: Taxonomy


def load_sample() -> Sample:
    """Return the built-in sample of Fashion-MNIST."""
    with (files("hiersim_nb") / "data/fashion-mnist.npz").open("rb") as file, np.load(file) as cut:
        train, test = (np.array(_NAMES)[cut[f"{part}_labels"]] for part in ("train", "test"))
        return Sample(cut["train_images"], train, cut["test_images"], test, sample_taxonomy())


# For each place, the classes to draw from. None leaves it empty.
_STYLES: list[list[list[str | None]]] = [
    [["Coat"], ["Pullover", "Shirt", None], ["Trouser"], ["Ankle boot", "Ankle boot", "Sneaker"]],
    [["Dress"], ["Bag", None], ["Coat", None, None, None], ["Sandal", "Sandal", "Ankle boot"]],
    [
        ["T-shirt", "Shirt"],
        ["Bag", None, None],
        ["Trouser", None],
        ["Sneaker", "Sneaker", "Sandal"],
    ],
]


def _compose(images: Pixels, labels: Labels, count: int) -> tuple[Pixels, list[list[str]]]:
    rng = np.random.RandomState(0)  # unlike default_rng, it is the same in every NumPy
    outfits, tags = np.zeros((count, 56, 56), dtype=np.uint8), []
    for outfit in outfits:
        style = _STYLES[rng.randint(len(_STYLES))]
        items = [options[rng.randint(len(options))] for options in style]
        for item, place in zip(items, rng.permutation(4), strict=True):
            if item:
                top, left = 28 * (place // 2), 28 * (place % 2)
                chosen = rng.choice(np.flatnonzero(labels == item))
                outfit[top : top + 28, left : left + 28] = images[chosen]
        tags.append(sorted(item for item in items if item))
    return outfits, tags


def load_outfits() -> Sample:
    """Return 600 training and 300 test outfits composed from the sample, with lists of tags."""
    sample = load_sample()
    train = _compose(sample.train_images, sample.train_labels, 600)
    return Sample(*train, *_compose(sample.test_images, sample.test_labels, 300), sample.taxonomy)


def sample_embedding() -> tuple[Matrix, Indices, Matrix]:
    """Return `Z`, `y` and `cost` for 600 of the sample's images, with the classes in tree order."""
    from ..images import DenseSiftBow  # late: read_dataset needs neither
    from ..similarity import SemanticEmbedding

    sample = load_sample()
    classes = sample.taxonomy.leaves
    y = np.array([classes.index(label) for label in sample.train_labels[:600]])
    X = DenseSiftBow(100).fit_transform(sample.train_images[:600])
    Z = SemanticEmbedding(C=0.25, rescale=True).fit_transform(X, y)
    return Z, y, sample.taxonomy.cost_matrix()
