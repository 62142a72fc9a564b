"""From photographs to features."""

from ._base import read_image
from .bag_of_words import DenseSiftBow, dense_sift
from .combining import CenteredNormalizer, ColorHistogram, make_features
from .pretrained import PretrainedFeatures
from .pyramid import DenseSiftLlc

__all__ = [
    "CenteredNormalizer",
    "ColorHistogram",
    "DenseSiftBow",
    "DenseSiftLlc",
    "PretrainedFeatures",
    "dense_sift",
    "make_features",
    "read_image",
]
