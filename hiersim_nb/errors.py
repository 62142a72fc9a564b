"""The package's exceptions."""

__all__ = ["InputError", "SolverError"]

from numpy.linalg import LinAlgError


class InputError(ValueError):
    """A file, tree, label, image or option that cannot be used as it is."""


class SolverError(RuntimeError, LinAlgError):
    """A solver broke down numerically, and has no result to give."""
