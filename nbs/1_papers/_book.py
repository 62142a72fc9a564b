"""The sample's photographs and three kinds of drawing. None of either method is in here."""

from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from hiersim_nb.datasets import load_outfits, load_sample


class Clothes(NamedTuple):
    """Grey photographs, and the number of each one's class."""

    images: Any
    y: Any
    test_images: Any
    test_y: Any
    classes: list[str]
    parent: dict[str, str]


class Outfits(NamedTuple):
    """Grey photographs, and for each a row of 0 and 1 with a column for every tag."""

    images: Any
    Y: Any
    test_images: Any
    test_Y: Any
    tags: list[str]


def clothes() -> Clothes:
    """Return 2,000 training and 1,000 test photographs of Fashion-MNIST, and a tree for them."""
    sample = load_sample()
    tree, classes = sample.taxonomy, sample.taxonomy.leaves
    parent = {tree.names[k]: tree.names[up] for k, up in enumerate(tree.parents) if up >= 0}
    y, test_y = (
        np.array([classes.index(label) for label in labels])
        for labels in [sample.train_labels, sample.test_labels]
    )
    return Clothes(sample.train_images, y, sample.test_images, test_y, classes, parent)


def outfits() -> Outfits:
    """Return 600 training and 300 test pictures, each of two to four of those photographs."""
    sample = load_outfits()
    tags = sample.taxonomy.leaves
    Y, test_Y = (
        np.array([[tag in own for tag in tags] for own in lists], dtype=int)
        for lists in [sample.train_labels, sample.test_labels]
    )
    return Outfits(sample.train_images, Y, sample.test_images, test_Y, tags)


def draw_diagram(boxes: dict[str, tuple[float, float]], arrows: list[tuple[int, int, str]]) -> None:
    """Draw boxes at their places, and captioned arrows between them, by the boxes' numbers."""
    _, ax = plt.subplots(figsize=(10, 2.9), layout="constrained")
    frame = {"boxstyle": "round,pad=0.5", "facecolor": "#e8f0fa", "edgecolor": "#1f77b4"}
    places = np.array(list(boxes.values()))
    drawn = [ax.text(*at, text, ha="center", va="center", bbox=frame) for text, at in boxes.items()]
    for a, b, caption in arrows:
        ends = {"patchA": drawn[a].get_bbox_patch(), "patchB": drawn[b].get_bbox_patch()}
        ax.annotate("", places[b], places[a], arrowprops={"arrowstyle": "-|>", "color": "k"} | ends)
        upright = places[a, 0] == places[b, 0]
        ax.annotate(
            caption,
            (places[a] + places[b]) / 2,
            (6, 0) if upright else (0, 5),
            textcoords="offset points",
            ha="left" if upright else "center",
            va="center" if upright else "bottom",
            size=9,
            color="0.25",
        )
    low, high = places.min(axis=0) - 0.35, places.max(axis=0) + 0.35
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    ax.axis("off")


def draw_tree(parent: dict[str, str], height: dict[str, int], classes: list[str], ax: Axes) -> None:
    """Draw each node at its height, with the classes from top to bottom."""

    def place(node: str) -> float:
        rows = {child: place(child) for child in parent if parent[child] == node}
        for child, row in rows.items():
            middle = np.mean(list(rows.values()))
            ax.plot([height[child], height[node], height[node]], [row, row, middle], color="0.6")
        row = float(np.mean(list(rows.values()))) if rows else classes.index(node)
        frame = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        ax.text(height[node], row, node, ha="center" if rows else "left", va="center", bbox=frame)
        return row

    place(root := max(height, key=height.__getitem__))
    ax.set(xlabel="height", xticks=range(height[root] + 1), yticks=[])
    ax.set(xlim=(height[root] + 0.4, -1), ylim=(len(classes) - 0.5, -0.5))
    ax.spines[["left", "right", "top"]].set_visible(False)


def draw_matrix(matrix: Any, names: list[str], title: str, ax: Axes, **options: Any) -> None:
    """Draw a square matrix whose rows and columns have these names."""
    ax.figure.colorbar(ax.imshow(matrix, **options), ax=ax, shrink=0.7)
    ax.set_xticks(range(len(names)), names, rotation=90)
    ax.set_yticks(range(len(names)), names)
    ax.set_title(title)
