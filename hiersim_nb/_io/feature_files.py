"""Reader of .npz files of features, which may be larger than the memory."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.lib import format as npy
from numpy.lib.npyio import NpzFile

from .._core.arrays import in_batches, scratch_matrix
from .._core.messages import quote_some
from .._core.trees import label_text
from .._core.types import FilePath, Matrix
from ..errors import InputError
from .tables import naming_file

ZIP_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, SyntaxError, TokenError, RuntimeError


def is_feature_file(path: object) -> bool:
    return isinstance(path, str | Path) and Path(path).suffix.lower() == ".npz"


@contextmanager
def reading_features(path: FilePath) -> Iterator[None]:
    """Name the file in an error, and say what the errors of zipfile and NumPy mean."""
    with naming_file(path):
        try:
            yield
        except InputError:
            raise
        except (*ZIP_DAMAGE, ValueError) as error:
            if "allow_pickle" in str(error):
                raise InputError("it holds Python objects. Save text with .astype(str).") from error
            raise InputError(f"it is no .npz file, or is damaged: {error}.") from error


def read_matrix(file: NpzFile) -> Matrix:
    """Copy `X` a few rows at a time, which NumPy cannot do."""
    if "X" not in file or file.zip is None:
        raise InputError(f"it has no array 'X' of features, only {quote_some(file)}.")
    with file.zip.open("X.npy") as stream:
        first = npy.read_magic(stream) == (1, 0)
        header = npy.read_array_header_1_0 if first else npy.read_array_header_2_0
        shape, by_column, dtype = header(stream)
        if len(shape) != 2 or not all(shape) or dtype.kind not in "fiub":
            raise InputError(
                f"X must be numbers, a row for each photograph, not {dtype} of shape {shape}."
            )
        if stream.tell() + math.prod(shape) * dtype.itemsize != file.zip.getinfo("X.npy").file_size:
            raise ValueError("X does not have its declared shape")
        X = scratch_matrix(shape[0], shape[1], "f8" if dtype == "f8" else "f4")
        for part in in_batches(X.T if by_column else X, 1 if by_column else 4096):
            data = stream.read(part.size * dtype.itemsize)
            part[:] = np.frombuffer(data, dtype).reshape(part.shape)
    if len(bad := np.flatnonzero(~np.isfinite(X.sum(axis=1, dtype=float)))):
        raise InputError(f"row {bad[0]} of X holds NaN or infinity.")
    return X


def read_texts(file: NpzFile, key: str, count: int) -> list[str] | None:
    """Return an array of `count` entries as text, if the file has it."""
    if key not in file:
        return None
    if (values := file[key]).shape not in [(count,), (count, 1)]:
        raise InputError(f"{key} needs {count} entries, but has shape {values.shape}.")
    values = np.char.decode(values) if values.dtype.kind == "S" else values
    return list(map(str if key == "paths" else label_text, values.ravel().tolist()))


def read_row_labels(file: NpzFile, count: int) -> list[str] | list[str | list[str]]:
    """Return each row's class or its list of tags, or a blank if it has no label."""
    if (tagged := "Y" in file) == ("y" in file) or (tagged and "tags" not in file):
        wanted = "either classes in 'y', or a 0/1 matrix 'Y' with its 'tags'"
        raise InputError(f"it needs {wanted}. It has {quote_some(file, 9)}.")
    if labels := read_texts(file, "y", count):
        return labels
    if (Y := file["Y"]).ndim != 2 or len(Y) != count or not np.all((Y == 0) | (Y == 1)):
        raise InputError("Y must hold only 0 and 1, in a row for each row of X.")
    tags = np.array(read_texts(file, "tags", Y.shape[1]))
    pairs = zip(Y, read_texts(file, "labelled", count) or ["True"] * count, strict=True)
    return ["" if known in ("False", "0") else tags[row == 1].tolist() for row, known in pairs]
