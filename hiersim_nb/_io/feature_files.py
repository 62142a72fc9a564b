"""Reader of .npz files of features, a few rows at a time, which NumPy cannot do."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from .._core.arrays import even_slices, scratch_matrix
from .._core.messages import quote_some
from .._core.trees import label_text
from .._core.types import FilePath, Matrix
from ..errors import InputError
from .tables import naming_file

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, SyntaxError, TokenError)


def is_feature_file(path: object) -> bool:
    return isinstance(path, str | Path) and Path(path).suffix.lower() == ".npz"


@contextmanager
def _reading(path: FilePath) -> Iterator[None]:
    try:
        with naming_file(path):
            yield
    except InputError:
        raise
    except (*_DAMAGE, RuntimeError) as error:
        cause = f"it is no .npz file, or is damaged: {error}"
        if "allow_pickle" in str(error):
            cause = "it holds Python objects. Save text with .astype(str)"
        raise InputError(f"{path}: {cause}.") from error


class FeatureFile:
    def __init__(self, path: FilePath) -> None:
        with _reading(path):
            self.path, self.archive = path, zipfile.ZipFile(path)
            self.keys = [name.removesuffix(".npy") for name in self.archive.namelist()]
            if "X.npy" not in self.archive.namelist():
                raise InputError(f"it has no array 'X' of features, only {quote_some(self.keys)}.")
            # An archive of its own: Python 3.12 can lose its place if two entries are read in turn.
            with zipfile.ZipFile(path) as own:
                self.stream, entry = own.open("X.npy"), own.getinfo("X.npy")
            first = npy.read_magic(self.stream) == (1, 0)
            read_header = npy.read_array_header_1_0 if first else npy.read_array_header_2_0
            self.shape, by_column, self.dtype = read_header(self.stream)
            self.start = self.stream.tell()
            if len(self.shape) != 2 or not all(self.shape) or self.dtype.kind not in "fiub":
                found = f"{self.dtype} of shape {self.shape}"
                raise InputError(f"X must be numbers, a row for each photograph, not {found}.")
            self.row_bytes = self.shape[1] * self.dtype.itemsize
            if self.start + self.shape[0] * self.row_bytes != entry.file_size:
                raise ValueError("X does not have its declared shape")
        self.whole = self.array("X") if by_column else None  # then no row lies in one piece

    def array(self, key: str) -> NDArray[Any]:
        with _reading(self.path), self.archive.open(f"{key}.npy") as stream:
            return npy.read_array(stream, allow_pickle=False)

    def rows(self, start: int, stop: int) -> Matrix:
        with _reading(self.path):
            if self.whole is not None:
                X = self.whole[start:stop]
            else:
                self.stream.seek(self.start + start * self.row_bytes)
                X = np.frombuffer(self.stream.read((stop - start) * self.row_bytes), self.dtype)
            X = X.reshape(stop - start, -1).astype("f8" if self.dtype == "f8" else "f4", order="C")
            if len(bad := np.flatnonzero(~np.isfinite(X).all(axis=1))):
                raise InputError(f"row {start + bad[0]} of X holds NaN or infinity.")
        return np.asarray(X)

    def matrix(self) -> Matrix:
        X = scratch_matrix(self.shape[0], self.shape[1], self.rows(0, 1).dtype)
        for block in even_slices(len(X), 4096):
            X[block] = self.rows(block.start, block.stop)
        return X

    def texts(self, key: str, count: int | None = None) -> list[str] | None:
        """Return an array as text, if the file has it. By default it has an entry for each row."""
        if key not in self.keys:
            return None
        values, count = self.array(key), self.shape[0] if count is None else count
        with _reading(self.path):
            if values.shape not in [(count,), (count, 1)]:
                raise InputError(f"{key} needs {count} entries, but has shape {values.shape}.")
            values = np.char.decode(values) if values.dtype.kind == "S" else values
        return list(map(str if key == "paths" else label_text, values.ravel().tolist()))

    def labels(self) -> list[str] | list[str | list[str]]:
        """Return each row's class or its list of tags, or a blank if it has no label."""
        tagged = "Y" in self.keys
        if tagged == ("y" in self.keys) or (tagged and "tags" not in self.keys):
            wanted = "either classes in 'y', or a 0/1 matrix 'Y' with its 'tags'"
            raise InputError(f"{self.path} needs {wanted}. It has {quote_some(self.keys, 9)}.")
        if labels := self.texts("y"):
            return labels
        Y = self.array("Y")
        if Y.ndim != 2 or len(Y) != self.shape[0] or not np.all((Y == 0) | (Y == 1)):
            raise InputError(f"{self.path}: Y must hold only 0 and 1, in a row for each row of X.")
        tags = np.array(self.texts("tags", Y.shape[1]))
        known = self.texts("labelled") or ["True"] * len(Y)
        pairs = zip(Y, known, strict=True)
        return ["" if own in ("False", "0") else tags[row == 1].tolist() for row, own in pairs]
