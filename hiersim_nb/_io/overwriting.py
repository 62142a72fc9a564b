"""The check that an output replaces only a file of its own kind."""

import os
import re
import zipfile
from pathlib import Path

from .._core.types import FilePath
from ..errors import InputError
from .files import check_destination, file_sha256, replacing

_PAGE = rb'<!doctype html><html lang="en"><meta charset="utf-8">\n<meta name="viewport".*\n<title>'
_STARTS = {
    "a model": rb"PK\x03\x04(?s:.){26}model\.json",
    "a table of answers": rb"image,(label,.*\bnode_probability|tags,probabilities)\b",
    "an audit's table": rb"image,label,issue,score,suggestion,other\n",
    "a review's page": _PAGE + rb"Review of \d+ photographs<",
    "a table of counts": rb"label,count,low,high,predicted\b",
    "an audit's page": _PAGE + rb"Audit of the labels<",
    "a table of similar photographs": rb"query,rank,image,score\n",
    "a page of similar photographs": _PAGE + rb"Similar photographs<",
    "a report": _PAGE + rb"\d+ photographs, \d+ (classes|tags)<",
    "a comparison": rb"(method|tag),.*(hierarchical_loss|per_tag_f1|pooled_f1|average_precision)",
}


def _note(table: Path) -> Path:
    return table.with_name(f".{table.name}.sha256")


def note_answers(table: Path) -> None:
    """Note the checksum of a table from `predict`, which a person may turn into labels."""
    with replacing(_note(table)) as file:
        file.write(file_sha256(table).hex().encode())


def _is_kind(path: Path, kind: str) -> bool:
    if kind == "a file of features":
        return zipfile.is_zipfile(path) and zipfile.Path(path, "describer.npy").exists()
    if kind == "a table of answers" and _note(path).is_file():
        return _note(path).read_bytes() == file_sha256(path).hex().encode()
    with path.open("rb") as file:
        return bool(re.match(_STARTS[kind], file.read(1000)))


def check_replaceable(out: FilePath, kind: str, *inputs: object) -> None:
    """Refuse an output that cannot be written, is one of the `inputs`, or is of another `kind`."""
    check_destination(out)
    for given in (x for x in inputs if isinstance(x, str | os.PathLike) and os.access(x, os.F_OK)):
        if Path(out).is_file() and Path(out).samefile(given):
            raise InputError(f"--out would overwrite {out}, which is an input.")
    if (path := Path(out).resolve()).exists() and path.stat().st_size and not _is_kind(path, kind):
        raise InputError(
            f"This would overwrite {out}, which is not {kind} as hiersim wrote it. "
            "Give the output another name, or delete that file."
        )
