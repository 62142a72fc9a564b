"""From photographs to features."""

from .bag_of_words import DenseSiftBow
from .reading import read_image
from .sift import dense_sift

__all__ = ["DenseSiftBow", "dense_sift", "read_image"]
