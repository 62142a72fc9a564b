"""Copying of photographs into a folder for each answer, without overwriting any."""

import hashlib
import os
import shutil
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

import pandas as pd

from .._core.arrays import FilePath
from .._core.trees import label_text
from .._io.files import UNKNOWN, UNSURE, folder_name, replacing, walk_folder
from ..errors import InputError


def _copy_new(source: Path, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    stem, number = source.stem.lstrip(".") or "image", 1  # a leading dot would hide it
    while os.path.lexists(target := folder / f"{stem}{f'-{number}' * (number > 1)}{source.suffix}"):
        number += 1
    with source.open("rb") as original, replacing(target) as duplicate:
        shutil.copyfileobj(original, duplicate)
    os.utime(target, (source.stat().st_atime, source.stat().st_mtime))
    return target


def _place(file: FilePath) -> Path:
    """Return the full path of a file, or of the link itself if it is one."""
    return Path(file).parent.resolve() / Path(file).name


def _checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


class Sorter:
    def __init__(
        self, folder: FilePath, originals: Iterable[FilePath], labels: Iterable[object]
    ) -> None:
        """Any `originals` in the folder count as copies only within the folders of `labels`."""
        self.top, self.counts = Path(folder), Counter[str | None]()
        self.top.mkdir(parents=True, exist_ok=True)
        top, answers = self.top.resolve(), {UNSURE, UNKNOWN, *map(label_text, labels)}
        inside = {path for path in map(_place, originals) if path.is_relative_to(top)}
        self.there = {
            _checksum(file)
            for names, files in walk_folder(folder)
            for file in files
            if file.is_file()
            and ((names and unquote(names[0]) in answers) or _place(file) not in inside)
        }

    def __call__(self, table: pd.DataFrame) -> list[Path | None]:
        places = []
        for row in table.to_dict("records"):
            if row.get("unknown"):
                places.append(self.top / UNKNOWN)
            else:
                unsure = row.get("node", row["label"]) != row["label"]
                parent = self.top / UNSURE if unsure else self.top
                places.append(parent / folder_name(label_text(row["label"])))
        for place in set(places):
            if not place.resolve().is_relative_to(self.top.resolve()):
                raise InputError(f"{place} is a link that leads out of {self.top}.")
        copies = [
            None if self.there and _checksum(image) in self.there else _copy_new(image, place)
            for image, place in zip(map(Path, table["image"]), places, strict=True)
        ]
        self.counts.update(copy.relative_to(self.top).parts[0] if copy else None for copy in copies)
        return copies

    def __str__(self) -> str:
        tops = self.counts
        apart = "".join(
            f", {tops[name]} of them to {name}" for name in [UNSURE, UNKNOWN] if tops[name]
        )
        skipped = f" {tops[None]} were there already." * bool(tops[None])
        return f"Copied {tops.total() - tops[None]} photographs into {self.top}{apart}.{skipped}"
