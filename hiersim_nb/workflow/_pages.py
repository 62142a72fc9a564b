"""The frame of our HTML pages, their thumbnails, and the audit's page."""

import base64
import io
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from html import escape
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

from PIL import Image

from .._core.arrays import FilePath, Labels
from .._io.files import replacing
from .._io.images import to_pixels
from .._io.output import png_bytes, shown_names
from ..errors import InputError
from ..taxonomy.tree import Taxonomy

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; max-width: 64rem; margin: 2rem auto;
       padding: 0 1rem }
img { max-width: 100% }
th, td { padding: .2rem 1.2rem .2rem 0; border-bottom: 1px solid #ddd; text-align: left }
th { font-weight: normal }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
.gallery { display: grid; grid-template-columns: repeat(auto-fill, minmax(9.5rem, 1fr)); gap: 1rem }
figure { margin: 0; font-size: .85rem; overflow-wrap: anywhere }
figure img { width: 100%; aspect-ratio: 1; object-fit: contain; background: #f3f3f3 }
small { color: #666 }
"""


def html_page(title: str, parts: Iterable[str]) -> str:
    head = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title><style>{_STYLE}</style><h1>{escape(title)}</h1>",
    ]
    return "\n".join([*head, *parts]) + "</html>\n"


def write_page(path: FilePath, page: str) -> None:
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def measures_table(results: Mapping[str, Any], margins: Any = None) -> str:
    """Return a row for each result that is a float, followed by its text in `margins`."""
    margins = margins or {}
    rows = [
        f"<tr><th>{escape(name.replace('_', ' '))}</th>"
        f"<td>{value:.4f}{margins.get(name, '')}</td></tr>"
        for name, value in results.items()
        if isinstance(value, float)
    ]
    return f"<table>{''.join(rows)}</table>"


def _inline_image(data: bytes, kind: str, description: str) -> str:
    source = f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
    return f'<img src="{source}" alt="{escape(description)}">'


def inline_plot(drawing: Any, description: str) -> str:
    return _inline_image(png_bytes(drawing), "png", description)


def figure(images: Sequence[Any], row: int, caption: str) -> str:
    """Return a thumbnail with its file's name, under a caption that is HTML already."""
    image, buffer = images[row], io.BytesIO()
    with suppress(InputError, OSError):  # a file that has gone since is still named
        Image.fromarray(to_pixels(image, 240, least_side=240)).save(buffer, "JPEG", quality=90)
    name = Path(image).name if isinstance(image, str | os.PathLike) else f"image {row}"
    picture = _inline_image(buffer.getvalue(), "jpeg", name)
    below = f"<figcaption>{caption}<br><small>{escape(name)}</small></figcaption>"
    return f"<figure>{picture}{below}</figure>"


def gallery(figures: Sequence[str]) -> str:
    return f'<div class="gallery">{"".join(figures)}</div>' if figures else "<p>None.</p>"


ISSUES = {
    "label": "Likely wrong labels",
    "duplicate": "Duplicates",
    "conflict": "Copies with different labels",
    "outlier": "Outliers",
}


def audit_page(rows: Sequence[Any], images: Sequence[Any], y: Labels, tree: Taxonomy | None) -> str:
    def name(label: object) -> str:
        return f"<b>{escape(str(shown_names([label], tree)[0]))}</b>"

    parts = []
    for issue, heading in ISSUES.items():
        own, figures = [row for row in rows if row["issue"] == issue], []
        for row in own[:120]:
            hint = "" if row["suggestion"] is None else f", or {name(row['suggestion'])}?"
            caption = f"{name(row['label'])}{hint} {row['score']:.2f}"
            figures.append(figure(images, row["image"], caption))
            if (other := row["other"]) is not None:
                figures.append(figure(images, other, f"which copies this {name(y[other])}"))
        shown = f"the first 120 of {len(own)}" if len(own) > 120 else len(own)
        parts += [f"<h2>{heading} ({shown})</h2>", gallery(figures)]
    return html_page("Audit of the labels", parts)


def similar_page(rows: Sequence[Any]) -> str:
    parts = []
    for query, own in islice(groupby(rows, itemgetter("query")), 100):
        found = [
            figure([str(r["image"])], 0, f"{r['rank']}: {r['score']:.2f}") for r in islice(own, 23)
        ]
        parts += ["<hr>", gallery([figure([str(query)], 0, "<b>Query</b>"), *found])]
    return html_page("Similar photographs", parts)
