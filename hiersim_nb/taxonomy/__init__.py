"""Trees of classes, and the costs of mistakes."""

from .tree import Taxonomy

__all__ = ["Taxonomy"]
