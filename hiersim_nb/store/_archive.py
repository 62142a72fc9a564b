"""The model file: a zip with `model.json`, and each array as a `.npy` without pickles."""

import json
import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from .._core.types import FilePath
from .._io.feature_files import ZIP_DAMAGE
from .._io.files import replacing
from ..errors import InputError
from ._encoding import Encoder, decode

VERSION = 2
_NONSENSE = LookupError, TypeError, ValueError, AttributeError, ArithmeticError


def write_model(model: Any, file: BinaryIO, home: Path) -> None:
    """Write to an open file, which is to lie in the folder `home`."""
    encoder = Encoder(home)
    encoded = encoder.encode(model)
    try:
        check_is_fitted(model)
    except (NotFittedError, TypeError):
        raise InputError("Only a fitted model can be saved: save(model, path).") from None
    versions = {x: import_module(x).__version__ for x in ["hiersim_nb", "numpy", "sklearn"]}
    manifest = {"format": "hiersim", "version": VERSION, "saved_by": versions, "model": encoded}
    with zipfile.ZipFile(file, "w") as archive:  # without dates, one model always gives one file
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(manifest))
        for number, array in enumerate(encoder.arrays):
            name = zipfile.ZipInfo(f"arrays/{number}.npy")
            with archive.open(name, "w", force_zip64=True) as entry:
                np.save(entry, array, allow_pickle=False)


def read_model(file: BinaryIO, path: FilePath) -> Any:
    """Read from an open file, which is the one at `path` or a part of it."""
    try:
        with zipfile.ZipFile(file) as archive:
            unpacked = sum(entry.file_size for entry in archive.infolist())
            if unpacked > 100 * Path(path).stat().st_size + 2**20:
                raise ValueError(f"it claims to unpack to {unpacked} bytes")
            manifest = json.loads(archive.read("model.json"))
            if manifest["format"] != "hiersim":
                raise ValueError("it is in another program's format")
            if manifest["version"] <= VERSION:
                entries = {name: archive.read(name) for name in archive.namelist()}
                model = decode(manifest["model"], entries, Path(path).resolve().parent)
                check_is_fitted(model)
                return model
    except (*ZIP_DAMAGE, OSError, *_NONSENSE) as error:
        raise InputError(f"{path} is not a hiersim model, or is damaged: {error}.") from error
    raise InputError(
        f"{path} is in format {manifest['version']}, from a newer release. "
        f"This one reads formats up to {VERSION}; upgrade hiersim_nb."
    )


def save(model: Any, path: FilePath) -> None:
    """Write a fitted estimator of this package, or a pipeline of them, to `path`.

    The options that say how it runs (`n_jobs`, `device`, `batch_size`, `cache` and `verbose`) are
    not saved.
    """
    with replacing(path) as file:
        write_model(model, file, Path(path).resolve().parent)


def load(path: FilePath) -> Any:
    """Read a model that `save` wrote, in this release or an earlier one."""
    with Path(path).open("rb") as file:
        return read_model(file, path)
