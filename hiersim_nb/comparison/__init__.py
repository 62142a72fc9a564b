"""Several classifiers on the same data, with intervals for their differences."""

from .result import Comparison
from .running import compare

__all__ = ["Comparison", "compare"]
