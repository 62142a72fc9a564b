"""A folder of keyworded photographs as tags, and a model's answers as keywords."""

import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from .._core.messages import log, quote_some
from .._core.trees import ROOT, SEPARATOR, label_text
from ..errors import InputError
from .xmp import read_keywords, write_answers


def _has_keywords(photo: Path) -> bool:
    try:
        return bool(read_keywords(photo))
    except (InputError, OSError):
        return False


def is_library(top: Path, found: Sequence[tuple[tuple[str, ...], Path]]) -> bool:
    """Whether keywords are the labels, as they are unless class folders hold most photographs."""
    inside = [names for names, _ in found if names]
    if len(set(inside)) < 2 or len(inside) < len(found) / 2:
        return any(_has_keywords(file) for _, file in found[:: 1 + len(found) // 2000])
    sample = [file for _, file in found[:: 1 + len(found) // 10]]
    if sum(map(_has_keywords, sample)) > len(sample) / 2:
        message = f"The folders of {top} are read as classes, but its photographs carry keywords."
        warnings.warn(f"{message} To use those, add tags='xmp' (--tags xmp).", stacklevel=4)
    return False


def keyworded(top: Path, photos: Sequence[Path]) -> dict[Path, list[str]]:
    """Return the keywords by photograph. One with none awaits them, and is left out."""
    found, faults = {}, []
    for photo in photos:
        try:
            found[photo] = read_keywords(photo)
        except (InputError, OSError) as error:
            faults.append(str(error))
    if faults:
        warnings.warn(f"Skipped {len(faults)} images:\n" + "\n".join(faults[:20]), stacklevel=4)
    if not any(found.values()):
        raise InputError(
            f"No photograph in {top} has keywords, within it or in a sidecar. "
            "Those that predict --xmp wrote do not count."
        )
    if bare := [photo.name for photo, tags in found.items() if not tags]:
        warnings.warn(f"Left out {len(bare)} without keywords: {quote_some(bare)}.", stacklevel=4)
    names = list(dict.fromkeys(tag for tags in found.values() for tag in tags))
    some = f"{len(names):,} keywords, such as {quote_some(names[:3])}"
    log.info(f"{top} has {len(found) - len(bare):,} photographs with {some}")
    return {photo: tags for photo, tags in found.items() if tags}


def _path(label: object, tree: Any) -> tuple[str, ...]:
    if tree is None:
        return tuple(label_text(label).split(SEPARATOR))
    node, names, upwards = int(tree._find([label])[0]), tree.readable_names or tree.names, []
    while node >= (tree.names[0] == ROOT):
        upwards.append(names[node])
        node = tree.parents[node]
    return tuple(reversed(upwards))


def write_sidecars(table: pd.DataFrame, tree: Any, headings: Iterable[str] = ()) -> int:
    """Write the answers of a `predict_table`. Log each failure, and return their number."""
    failures, silent = 0, {_path(heading, tree)[-1] for heading in headings}
    for row in table.to_dict("records"):
        labels = row["tags"] if "tags" in row else [row.get("node", row["label"])]
        labels = [] if row.get("unknown") else [x for x in labels if x != ROOT or "node" not in row]
        try:
            if not (isinstance(row["image"], str | Path) and Path(row["image"]).is_file()):
                raise InputError("There is no such photograph.")
            paths = [path for label in labels if (path := _path(label, tree))]
            write_answers(Path(row["image"]), paths, silent)
        except (ValueError, OSError) as error:
            log.warning(f"No keywords for {row['image']}. {error}")
            failures += 1
    return failures
