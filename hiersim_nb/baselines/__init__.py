"""Rival methods to compare with."""

from .flat import FlatSVM

__all__ = ["FlatSVM"]
