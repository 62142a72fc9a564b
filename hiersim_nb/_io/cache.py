"""The cache of features, keyed by the content of each image and all settings that shape them."""

import hashlib
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import cv2
import diskcache
import numpy as np
import PIL
from PIL import Image
from platformdirs import user_cache_path

from .._core.options import check_option
from .._core.types import FilePath, Matrix, Vector
from ..errors import InputError
from .files import file_sha256
from .images import ImageLike, to_pixels

VERSION = 3  # Raise it with any change that gives an image other features.


def default_cache() -> Path | None:
    if chosen := os.environ.get("HIERSIM_CACHE"):
        return Path(chosen).expanduser()
    folder = user_cache_path("hiersim_nb", appauthor=False)
    return folder if folder.is_absolute() else None  # it is not, for a user without a home


def _sha256(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def _plain(value: object) -> object:
    """Make settings that are equal look equal, whether they were typed or read from a model."""
    if isinstance(value, dict):
        return sorted((name, _plain(item)) for name, item in value.items())
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return _sha256(value.tobytes()) if isinstance(value, np.ndarray) else str(value)


def digest(*settings: object) -> str:
    """Return a name for these settings, with this `VERSION` and those of the decoders."""
    versions = [VERSION, cv2.__version__, PIL.__version__]
    return _sha256(repr(_plain([versions, settings])).encode()).hex()[:32]


def _content(image: ImageLike) -> bytes:
    """Return a digest of a file's bytes, or of an array's values."""
    if isinstance(image, str | os.PathLike):
        return file_sha256(image)
    array = to_pixels(image) if isinstance(image, Image.Image) else np.asarray(image)
    return _sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes())


class _NoPickles(diskcache.Disk):
    def fetch(self, mode: int, *entry: object) -> object:
        return None if mode == diskcache.core.MODE_PICKLE else super().fetch(mode, *entry)


class Entries:
    """Bytes by name, in the folder `top`. None keeps nothing, and so does a cache that fails."""

    def __init__(self, top: FilePath | None) -> None:
        check_option("cache", top or "", str | os.PathLike, lambda _: True, "a folder")
        self.top = top
        self.store: diskcache.Cache | None = None
        if top is None:
            return
        if not re.fullmatch(r"\d+\.?\d*|\.\d+", size := os.environ.get("HIERSIM_CACHE_GB") or "10"):
            raise InputError(f"HIERSIM_CACHE_GB must be a number of gigabytes, not {size!r}.")
        options = {"size_limit": int(1e9 * float(size)), "eviction_policy": "least-recently-used"}
        with self._warning_of_failure():
            folder = Path(top, "entries").expanduser().absolute()
            self.store = diskcache.Cache(str(folder), disk=_NoPickles, **options)

    @contextmanager
    def _warning_of_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # a damaged database raises all sorts
            self.store = None
            cause = f"The features cannot be kept in the cache {self.top}: {error}."
            warnings.warn(f"{cause} If it is damaged, delete that folder.", stacklevel=1)

    def read(self, name: str) -> bytes | None:
        """Return the entry, unless it is missing or fails its checksum."""
        with self._warning_of_failure():
            entry = None if self.store is None else self.store.get(name)
            if entry and entry[:32] == _sha256(name.encode() + entry[32:]):
                return bytes(entry[32:])
        return None

    def write(self, name: str, data: bytes) -> None:
        if self.store is not None:
            with self._warning_of_failure():
                self.store.set(name, _sha256(name.encode() + data) + data)

    def close(self) -> None:
        if self.store is not None:
            with self._warning_of_failure(), self.store:
                self.store.cull()


class FeatureCache(Entries):
    """Arrays of float32, by the content of the images that they came from."""

    def __init__(self, top: FilePath | None, *settings: object) -> None:
        super().__init__(top)
        self.name = digest(*settings).encode()

    def key(self, images: Sequence[ImageLike]) -> str | None:
        paths = (image for image in images if isinstance(image, str | os.PathLike))
        if self.store is None or not all(os.access(path, os.R_OK) for path in paths):
            return None  # whoever decodes a file will say what is wrong with it
        return _sha256(self.name + b"".join(map(_content, images))).hex()

    def get(self, key: str | None) -> Vector | None:
        data = None if key is None else self.read(key)
        return None if data is None else np.frombuffer(data, "<f4").astype(np.float32)

    def keep(self, images: Sequence[ImageLike], key: str | None, values: Matrix) -> None:
        """Store the `values`, unless the images changed while they were being described."""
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
