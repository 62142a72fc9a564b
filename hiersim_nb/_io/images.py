"""Decoding of images to upright 8-bit RGB, singly and in batches."""

import io
import os
import re
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeAlias, TypeVar

import cv2
import numpy as np
from joblib import parallel_config
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from .._core.arrays import in_batches
from .._core.messages import progress_bar, quote_some
from .._core.parallel import dask_backend, own_threads, stream_tasks
from .._core.types import FilePath, Pixels
from ..errors import InputError
from .files import walk_folder

if find_spec("pillow_heif"):
    import_module("pillow_heif").register_heif_opener()
_SUFFIXES = {".avif", ".bmp", ".gif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".pbm", ".pgm"}
_SUFFIXES |= {".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"}
_HEIC_SUFFIXES = {".heic", ".heif", ".hif"}
RAW_SUFFIXES = str.split(
    ".3fr .ari .arw .bay .cr2 .cr3 .crw .dcr .dng .erf .fff .gpr .iiq .k25 .kdc .mef .mos .mrw "
    ".nef .nrw .orf .ori .pef .raf .raw .rw2 .rwl .sr2 .srf .srw .x3f"
)
_HEIC = "HEIC needs the extra 'heic': in a clone, pip install '.[heic]'."
_OPENING = threading.Lock()
_Result = TypeVar("_Result")


class _FileContent(NamedTuple):
    """A file on its way to a machine that may not have it."""

    path: str
    data: bytes


class WithWhites(NamedTuple):
    """An image with the values, rising, that may stand for white if it has more than 8 bits."""

    image: Any
    whites: Sequence[float]


ImageLike: TypeAlias = FilePath | Pixels | Image.Image | _FileContent | WithWhites
WHITES = 255.0, 4095.0, 65535.0  # far apart, as one picture says little of its camera


def _in_strips(shape: Sequence[int], strip: Callable[[int, int], Pixels]) -> Pixels:
    """Return an RGB picture, given a function for a range of its rows. That saves memory."""
    rgb, step = np.empty((shape[0], shape[1], 3), np.uint8), 1 + 2**20 // shape[1]
    for top in range(0, len(rgb), step):
        part = strip(top, min(top + step, len(rgb)))
        if part.shape[2] == 4:  # what is transparent lies on white
            opacity = part[..., 3:] / np.float32(255)
            part = np.rint(part[..., :3] * opacity + 255 * (1 - opacity))
        rgb[top : top + step] = part
    return rgb


def _white(values: NDArray[Any], whites: Sequence[float]) -> float:
    """Return the first of the `whites` that the values exceed by a tenth at most."""
    if (brightest := float(values.max())) < 2 and values.dtype.kind in "bf":
        return 1.0
    if values.dtype == np.uint8:
        return 255.0
    beyond = whites[0] if len(whites) == 1 else brightest
    return next((white for white in whites if brightest <= 1.1 * white), beyond)


def _to_rgb(pixels: ArrayLike, whites: Sequence[float]) -> Pixels:
    """Return a grey, RGB or RGBA array as 8-bit RGB."""
    array = np.asarray(pixels)
    layers = array[..., None] if array.ndim == 2 else array
    if layers.ndim != 3 or layers.shape[2] not in (1, 3, 4) or array.dtype.kind not in "buif":
        raise InputError(
            "An image is a path, or an array of shape (height, width) or (height, width, 3), "
            f"but got {array.dtype} of shape {array.shape}."
        )
    signed = layers.dtype.kind in "if"
    if layers.size == 0 or (signed and not (np.isfinite(layers).all() and layers.min() >= 0)):
        raise InputError("An image needs at least one pixel, and none negative, NaN or infinite.")
    if layers.dtype == np.uint8 and layers.shape[2] == 3:
        return np.ascontiguousarray(layers)
    white = [_white(layers[..., :3], whites)] * min(layers.shape[2], 3)
    white += [_white(layers[..., 3], [white[0], 65535])] if layers.shape[2] == 4 else []
    return _in_strips(layers.shape, lambda a, b: np.rint((layers[a:b] / white).clip(max=1) * 255))


def _deep_values(image: Image.Image) -> tuple[NDArray[Any], float | None] | None:
    """Return an opened file's values if they have more than 8 bits, and its white if it says."""
    deep = ";16" in str(getattr(image, "tile", "")) and image.format != "BMP"
    colour = deep and "RGB" in image.mode
    if not (colour or image.mode.startswith(("I", "F"))):
        return None
    tags, data = getattr(image, "tag_v2", {}), b""
    if (colour or image.format == "PNG") and (file := getattr(image, "fp", None)):
        file.seek(0)
        data = file.read()
    if colour:  # Pillow would keep only the upper 8 bits
        opaque = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR
        flags = cv2.IMREAD_UNCHANGED if image.mode == "RGBA" else opaque
        layers = np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), flags))
        values = layers[..., [2, 1, 0, 3][: layers.shape[2]]]
    else:
        values = np.asarray(_upright(image))
    if image.format == "PNG" and (found := re.search(rb"(?s)sBIT(.)", data.partition(b"IDAT")[0])):
        bits = found[1][0]  # PNG says to scale them to 16, which leaves the lowest bits no freedom
        unscaled = np.any(values % 2 ** (16 - bits) > 1 + (values >> bits))
        return values, 2**bits - 1 if unscaled else 65535
    if image.format in ("PPM", "JPEG2000") and image.mode != "F":  # Pillow has scaled them
        return values, 65535
    stated = np.max(tags.get(281, 4095 if tags.get(258) == (12,) else 0))  # TIFF's maximum, or bits
    return values, 2 ** int(stated).bit_length() - 1 if 255 < stated < 65535 else None


def _upright(image: Image.Image) -> Image.Image:
    image.load()
    with suppress(Exception):  # broken EXIF raises all sorts, and the pixels are still good
        ImageOps.exif_transpose(image, in_place=True)
    return image


def _image_rgb(image: Image.Image, whites: Sequence[float]) -> Pixels:
    if deep := _deep_values(image):
        return _to_rgb(deep[0], [deep[1]] if deep[1] else whites)
    mode, (w, h) = "RGBA" if _upright(image).has_transparency_data else "RGB", image.size
    return _in_strips((h, w), lambda a, b: np.asarray(image.crop((0, a, w, b)).convert(mode)))


def _decode(file: BinaryIO, least_side: int | None, whites: Sequence[float]) -> Pixels:
    # Pillow warns of an attack in what may be a panorama. We decode those one at a time.
    quiet = warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning)
    with _OPENING, quiet:
        image = Image.open(file)
        if least_side:  # a JPEG can be decoded at down to an eighth of its size, far faster
            image.draft(None, (least_side, least_side))
        if image.width * image.height > 80_000_000:
            return _image_rgb(image, whites)
    return _image_rgb(image, whites)


def common_whites(images: Sequence[ImageLike]) -> tuple[float, ...]:
    """Return the one white for a training set, or `WHITES` if none of a sample needs one."""
    found = []
    for image in images[:: 1 + len(images) // 200]:
        with suppress(Exception), ExitStack() as stack:  # describing it will say what is wrong
            if isinstance(image, str | os.PathLike):
                image = stack.enter_context(Image.open(image))
            deep = _deep_values(image) if isinstance(image, Image.Image) else (image, None)
            if deep and not deep[1] and (values := np.atleast_3d(deep[0])).dtype != np.uint8:
                found.append(_white(values[..., :3], sorted([*WHITES, 1023, 16383])))
    return (max(found),) if found and max(found) > 1 else WHITES


def decode_image(
    source: FilePath | BinaryIO,
    path: FilePath,
    least_side: int | None = None,
    whites: Sequence[float] = WHITES,
) -> Pixels:
    if (suffix := Path(path).suffix.lower()) in RAW_SUFFIXES:  # Pillow would take its thumbnail
        raise InputError(f"Cannot read {path}: it is a camera's raw file. Convert it to JPEG.")
    try:
        with Path(source).open("rb") if isinstance(source, str | os.PathLike) else source as file:
            return _decode(file, least_side, whites)
    except (FileNotFoundError, MemoryError):
        raise
    except UnidentifiedImageError:
        heic = suffix in _HEIC_SUFFIXES and not find_spec("pillow_heif")
        cause = _HEIC if heic else "it is empty, or no image of a known format."
        raise InputError(f"Cannot read {path}: {cause}") from None
    except Image.DecompressionBombError as error:
        size = str(error).partition(", could")[0]
        raise InputError(f"Cannot read {path}: it is too large, so shrink it. {size}.") from None
    except Exception as error:  # each decoder has errors of its own
        raise InputError(f"Cannot read {path}: {error}") from error


def to_pixels(
    image: ImageLike, max_side: int | None = None, least_side: int | None = None
) -> Pixels:
    """Return a file, array or Pillow image as RGB, with no side longer than `max_side`.

    A JPEG file may come smaller than it is, but with no side shorter than `least_side`.
    """
    image, whites = image if isinstance(image, WithWhites) else (image, WHITES)
    if isinstance(image, str | os.PathLike):
        rgb = decode_image(image, image, least_side, whites)
    elif isinstance(image, _FileContent):
        rgb = decode_image(io.BytesIO(image.data), image.path, least_side, whites)
    elif isinstance(image, Image.Image):
        rgb = _image_rgb(image.copy(), whites)
    else:
        rgb = _to_rgb(image, whites)
    height, width = rgb.shape[:2]
    if max_side is None or max(height, width) <= max_side:
        return rgb
    size = [max(1, round(side * max_side / max(height, width))) for side in (width, height)]
    return np.asarray(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), dtype=np.uint8)


def image_list(images: Any) -> list[ImageLike]:
    """Return the images in a list, an array, a Series or a table of one column."""
    shape: tuple[int, ...] = getattr(images, "shape", ())
    if shape[2:] in [(1,), (3,), (4,)] or isinstance(images, str | os.PathLike | Image.Image):
        raise InputError("Expected a list of images. For a single image, put it in a list.")
    if len(shape) == 2:
        if shape[1] != 1:
            raise InputError(f"Expected a list of paths or images, not a table of shape {shape}.")
        images = np.asarray(images)[:, 0]
    if not (listed := list(images)):
        raise InputError("There are no images.")
    return listed


def _portable(item: object) -> object:
    if type(item) is tuple:
        return tuple(map(_portable, item))
    if isinstance(item, str | os.PathLike):
        return _FileContent(str(item), Path(item).read_bytes())
    return item


def map_batches(
    function: Callable[[Sequence[Any]], _Result],
    items: Sequence[Any],
    title: str,
    n_jobs: int | None,
    verbose: bool,
    size: int = 32,
) -> Iterator[tuple[slice, _Result]]:
    """Apply `function` to batches of `items` in parallel, and yield the results in order."""
    batches = [slice(rows.start, rows.stop) for rows in in_batches(range(len(items)), size)]
    remote = n_jobs != 1 and dask_backend()
    tasks = (([_portable(x) for x in items[b]] if remote else items[b],) for b in batches)
    with own_threads(), progress_bar(title, "images", verbose, len(items)) as bar:
        results = stream_tasks(function, tasks, n_jobs)
        for batch, result in zip(batches, results, strict=True):
            bar.update(len(items[batch]))
            yield batch, result


def thumbnails(images: Sequence[ImageLike], side: int, n_jobs: int | None, verbose: bool) -> Pixels:
    """Return the images squeezed into squares, (n, side, side, 3)."""

    def shrink(batch: Sequence[ImageLike]) -> Pixels:
        pictures = (Image.fromarray(to_pixels(image, least_side=8 * side)) for image in batch)
        return np.array([each.resize((side, side), Image.Resampling.BILINEAR) for each in pictures])

    with parallel_config("threading"):
        batches = map_batches(shrink, images, "Shrinking", n_jobs, verbose)
        return np.concatenate([batch for _, batch in batches])


def is_photograph(item: object) -> bool:
    suffix = Path(item).suffix.lower() if isinstance(item, str | os.PathLike) else ""
    return suffix in _SUFFIXES or suffix in _HEIC_SUFFIXES


def find_photographs(top: FilePath) -> Iterator[tuple[tuple[str, ...], Path]]:
    """Yield each photograph under `top`, with the names of the folders that lead to it."""
    plugged = {*_HEIC_SUFFIXES, ".jxl"}
    unsupported = {*RAW_SUFFIXES, *plugged.difference(Image.registered_extensions())}
    readable, passed, found = _SUFFIXES | plugged, [], False
    for names, files in walk_folder(top):
        for file in files:
            if file.suffix.lower() in unsupported:
                passed.append(file.name)
            elif file.suffix.lower() in readable:
                found = True
                yield names, file
    if passed:
        heic = any(Path(name).suffix.lower() in _HEIC_SUFFIXES for name in passed)
        remedy = _HEIC if heic else "Convert them to JPEG first."
        warnings.warn(f"Passed over {quote_some(passed)}. {remedy}", stacklevel=4)
    if not found:
        raise InputError(f"There are no photographs in {top}.")


def decoding_faults(paths: Sequence[FilePath], n_jobs: int | None, verbose: bool) -> list[str]:
    """Return why each file cannot be read, which is blank if it can."""

    def fault(path: FilePath) -> str:
        try:
            decode_image(path, path, least_side=1)
        except FileNotFoundError:
            return f"Cannot read {path}: there is no such file."
        except InputError as error:
            return str(error)
        return ""

    with parallel_config("threading"):  # sending a file to a cluster costs more than trying it
        batches = map_batches(lambda b: list(map(fault, b)), paths, "Checking", n_jobs, verbose)
        return [message for _, batch in batches for message in batch]


def decodable_rows(paths: Sequence[FilePath], n_jobs: int | None, verbose: bool) -> list[int]:
    """Return the positions of the files that can be read, and warn about the others."""
    if all(faults := decoding_faults(paths, n_jobs, verbose)):
        raise InputError(f"None of the images can be read. {faults[0]}")
    if bad := [message for message in faults if message]:
        lines = "\n".join(bad[:20])
        warnings.warn(f"Skipped {len(bad)} of {len(paths)} images:\n{lines}", stacklevel=3)
    return [i for i, message in enumerate(faults) if not message]
