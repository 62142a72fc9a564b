"""The package's exceptions."""

__all__ = ["InputError", "SolverError"]


class InputError(ValueError):
    """A file, tree, label, image or option that cannot be used as it is."""


class SolverError(RuntimeError):
    """A solver broke down numerically, and has no result to give."""
