"""Saving and loading of models, as plain data in a zip."""

from ._archive import load, save

__all__ = ["load", "save"]
