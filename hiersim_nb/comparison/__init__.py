"""Several classifiers or taggers on the same data, with intervals for their differences."""

from .running import Comparison, compare

__all__ = ["Comparison", "compare"]
