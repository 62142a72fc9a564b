"""Sorting photographs into a folder for each answer, for a person to correct."""

import os
from pathlib import Path

import pandas as pd

from .._core.arrays import FilePath
from ..errors import InputError
from ._sorting import Sorter


def sort_into(table: pd.DataFrame, folder: FilePath) -> list[Path | None]:
    """Copy the photographs of a `predict_table` into a folder for each label.

    Those with a coarser `node` go to `_unsure`, and the `unknown` ones to `_unknown`. Returns the
    path of each copy, or None for a photograph that was there already.
    """
    if "label" not in table or not all(isinstance(x, str | os.PathLike) for x in table["image"]):
        raise InputError("Sorting needs a classifier's table of answers, for image files.")
    return Sorter(folder, table["image"], table["label"])(table)
