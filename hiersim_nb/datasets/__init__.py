"""Labelled photographs: your own, and the built-in sample."""

from .reading import Dataset, read_dataset
from .sample import Sample, load_outfits, load_sample, sample_embedding, sample_taxonomy

__all__ = [
    "Dataset",
    "Sample",
    "load_outfits",
    "load_sample",
    "read_dataset",
    "sample_embedding",
    "sample_taxonomy",
]
