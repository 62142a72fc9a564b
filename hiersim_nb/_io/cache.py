"""The cache of features, keyed by the content of each image."""

import hashlib
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import cv2
import diskcache
import numpy as np
import PIL
import sklearn
from PIL import Image
from platformdirs import user_cache_path

from .._core.arrays import FilePath, Matrix, Vector
from .._core.options import check_option
from ..errors import InputError
from .images import ImageLike, to_pixels

_SOURCES = [
    "images/*.py",
    "paper/features.py",
    "_io/images.py",
    "_core/arrays.py",
]  # all that shapes the features


def default_cache() -> Path | None:
    if chosen := os.environ.get("HIERSIM_CACHE"):
        return Path(chosen).expanduser()
    folder = user_cache_path("hiersim_nb", appauthor=False)
    return folder if folder.is_absolute() else None  # it is not, for a user without a home


def _sha256(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


@cache
def _code() -> list[Any]:
    modules = [f for pattern in _SOURCES for f in Path(str(files("hiersim_nb"))).glob(pattern)]
    versions = [library.__version__ for library in (cv2, np, PIL, sklearn)]
    return [sorted(_sha256(module.read_bytes()) for module in modules), versions]


def _content(image: ImageLike) -> bytes:
    """Return a digest of a file's bytes, or of an array's values."""
    if isinstance(image, str | os.PathLike):
        with Path(image).open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    array = to_pixels(image) if isinstance(image, Image.Image) else np.asarray(image)
    return _sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes())


def digest(*settings: Any) -> str:
    """Return a name for these settings together with the present code."""
    return _sha256(repr([_code(), _plain(settings)]).encode()).hex()[:32]


def _size_limit() -> int:
    text = os.environ.get("HIERSIM_CACHE_GB") or "10"
    if not re.fullmatch(r"\d+\.?\d*|\.\d+", text):
        raise InputError(f"HIERSIM_CACHE_GB must be a number of gigabytes, not {text!r}.")
    return int(1e9 * float(text))


class _BytesOnly(diskcache.Disk):
    def fetch(self, mode: int, filename: str, value: Any, read: bool) -> Any:
        pickled = mode == diskcache.core.MODE_PICKLE
        return None if pickled else super().fetch(mode, filename, value, read)


class Entries:
    """Bytes by name, in the folder `top`. None keeps nothing."""

    def __init__(self, top: FilePath | None) -> None:
        check_option("cache", top or "", str | os.PathLike, lambda _: True, "a folder")
        self.top = top
        self.store: Any = None
        if top is not None:
            options = {"size_limit": _size_limit(), "eviction_policy": "least-recently-used"}
            with self._trying():
                folder = Path(top, "entries").expanduser().absolute()
                self.store = diskcache.Cache(str(folder), disk=_BytesOnly, **options)

    @contextmanager
    def _trying(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # a damaged database raises all sorts
            self.store = None
            warnings.warn(
                f"The features cannot be kept in the cache {self.top}: {error}. "
                "If it is damaged, delete that folder.",
                stacklevel=1,
            )

    def read(self, name: str) -> bytes | None:
        entry = b""
        with self._trying():
            entry = b"" if self.store is None else self.store.get(name) or b""
        entry = entry if isinstance(entry, bytes) else b""
        return entry[32:] if entry[:32] == _sha256(name.encode() + entry[32:]) else None

    def write(self, name: str, data: bytes) -> None:
        with self._trying():
            if self.store is not None:
                self.store.set(name, _sha256(name.encode() + data) + data)

    def close(self) -> None:
        with self._trying():
            if self.store is not None:
                self.store.cull()
                self.store.close()


class FeatureCache(Entries):
    """Arrays of float32, by the content of the images that they came from."""

    def __init__(self, top: FilePath | None, *settings: Any) -> None:
        super().__init__(top)
        self.name = b"" if self.store is None else digest(*settings).encode()

    def key(self, images: Sequence[ImageLike]) -> str | None:
        if self.store is None:
            return None
        try:
            return _sha256(self.name + b"".join(map(_content, images))).hex()
        except OSError:  # whoever reads the image will say what is wrong with it
            return None

    def get(self, key: str | None) -> Vector | None:
        data = None if key is None else self.read(key)
        return None if data is None else np.frombuffer(data, "<f4").astype(np.float32)

    def keep(self, images: Sequence[ImageLike], key: str | None, values: Matrix) -> None:
        if key is not None and key == self.key(images):
            self.write(key, values.astype("<f4").tobytes())

    def fill(self, features: Matrix, images: Sequence[ImageLike]) -> dict[int, str | None]:
        """Write the rows that are known into `features`. Return the keys of the others, by row."""
        missing = {}
        for row, image in enumerate(images):
            if (found := self.get(key := self.key([image]))) is None:
                missing[row] = key
            else:
                features[row] = found
        return missing


def _plain(value: Any) -> Any:
    """Make settings that are equal look equal, whether they were typed or read from a model."""
    if isinstance(value, dict):
        return sorted((name, _plain(item)) for name, item in value.items())
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return _sha256(value.tobytes()) if isinstance(value, np.ndarray) else str(value)
