"""Tables as CSV, and pages as HTML that embeds its pictures and escapes names."""

import base64
import io
import os
from pathlib import Path
from typing import BinaryIO

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from .._core.options import check_option
from .._core.types import FilePath
from .._io.files import replacing
from .._io.images import ImageLike, to_pixels
from .._io.output import csv_bytes, png_bytes, shown_names
from .._io.overwriting import check_replaceable
from ..errors import InputError


def table_bytes(table: pd.DataFrame, header: bool = True) -> bytes:
    rows = table.astype(object).where(table.notna(), "").to_numpy()
    return csv_bytes([table.columns, *rows] if header else rows)


def write_table(out: FilePath | BinaryIO, table: pd.DataFrame) -> None:
    if isinstance(out, str | os.PathLike):
        with replacing(out) as file:
            file.write(table_bytes(table))
    else:
        out.write(table_bytes(table))


def _thumbnail(image: ImageLike) -> str:
    try:
        pixels = to_pixels(image, 320, least_side=240)
    except (InputError, OSError):  # a file that has gone since is still named
        return ""
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "JPEG", quality=75)
    return base64.b64encode(buffer.getvalue()).decode()


_TEMPLATES = Environment(
    loader=PackageLoader("hiersim_nb", "data"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
)
_TEMPLATES.filters |= {
    "thumbnail": _thumbnail,
    "png": lambda drawing: base64.b64encode(png_bytes(drawing)).decode(),
    "file_name": lambda image: Path(image).name if isinstance(image, str | os.PathLike) else "",
    "readable": lambda label, tree: shown_names([label], tree)[0],
}


def index_page(folder: FilePath, kind: str) -> Path:
    """Return the page of a folder of results, once it is known that it can be written."""
    check_option("report", folder, str | os.PathLike, bool, "a folder")
    Path(folder).mkdir(parents=True, exist_ok=True)
    check_replaceable(page := Path(folder, "index.html"), kind)
    return page


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(f"{template}.html").render(values)


def write_page(path: FilePath, template: str, **values: object) -> None:
    with replacing(path) as file:
        file.write(render(template, **values).encode(errors="replace"))
