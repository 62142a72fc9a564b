"""Sorting photographs into a folder for each answer, for a person to correct."""

import os
import shutil
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

import pandas as pd

from .._core.trees import label_text
from .._core.types import FilePath
from .._io.files import UNKNOWN, UNSURE, folder_name, replacing, walk_folder
from ..errors import InputError
from ._copies import file_digest


def _copy_new(source: Path, folder: Path) -> Path:
    """If a name is taken, the copy gets a number. It gets its name only when it is whole."""
    folder.mkdir(parents=True, exist_ok=True)
    stem, number = source.stem.lstrip(".") or "image", 1  # a leading dot would hide it
    target = folder / f"{stem}{source.suffix}"
    while os.path.lexists(target):
        number += 1
        target = folder / f"{stem}-{number}{source.suffix}"
    with source.open("rb") as original, replacing(target) as duplicate:
        shutil.copyfileobj(original, duplicate)
    os.utime(target, (source.stat().st_atime, source.stat().st_mtime))
    return target


def _place(file: object) -> Path:
    """Return the full path of a file, or of the link itself if it is one."""
    if not isinstance(file, str | os.PathLike):
        raise InputError("Sorting needs image files, but these rows have no `paths`.")
    return Path(file).parent.resolve() / Path(file).name


class Sorter:
    """Copies photographs into a folder, table after table, unless they are there already."""

    def __init__(self, folder: FilePath, originals: Iterable[object], labels: Iterable[object]):
        """Any `originals` in the folder count as copies only within the folders of `labels`."""
        self.top, self.counts = Path(folder), Counter[str | None]()
        top, answers = self.top.resolve(), {UNSURE, UNKNOWN, *map(label_text, labels)}
        inside = {path for path in map(_place, originals) if path.is_relative_to(top)}
        self.top.mkdir(parents=True, exist_ok=True)
        self.there = {
            file_digest(file)
            for names, files in walk_folder(folder)
            for file in files
            if (names and unquote(names[0]) in answers) or _place(file) not in inside
        } - {0}

    def __call__(self, table: pd.DataFrame) -> list[Path | None]:
        places = []
        for row in table.to_dict("records"):
            sure = row.get("node", row["label"]) == row["label"]
            parent = self.top if sure else self.top / UNSURE
            name = folder_name(label_text(row["label"]))
            unknown = str(row.get("unknown")).lower() == "true"  # a CSV has it as text
            places.append(self.top / UNKNOWN if unknown else parent / name)
        for place in set(places):
            if not place.resolve().is_relative_to(self.top.resolve()):
                raise InputError(f"{place} is a link that leads out of {self.top}.")
        copies = [
            None if self.there and file_digest(image) in self.there else _copy_new(image, place)
            for image, place in zip(map(Path, table["image"]), places, strict=True)
        ]
        self.counts.update(copy.relative_to(self.top).parts[0] if copy else None for copy in copies)
        return copies

    def __str__(self) -> str:
        counts, copied = self.counts, self.counts.total() - self.counts[None]
        apart = "".join(f", {counts[x]} of them to {x}" for x in [UNSURE, UNKNOWN] if counts[x])
        text = f"Copied {copied} photographs into {self.top}{apart}."
        return f"{text} {counts[None]} were there already." if counts[None] else text


def sort_into(table: pd.DataFrame, folder: FilePath) -> list[Path | None]:
    """Copy the photographs of a `predict_table` into a folder for each label.

    Those with a coarser `node` go to `_unsure`, and the `unknown` ones to `_unknown`. Returns the
    path of each copy, or None for a photograph that was there already.
    """
    if "label" not in table:
        raise InputError("Sorting needs a classifier's table of answers.")
    return Sorter(folder, table["image"], table["label"])(table)
