"""Reading of the files and settings that a command is given."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from .._core.limits import check_classes
from .._io.tables import numbered_lines, read_text, split_rows, without_comments
from ..datasets.reading import options_for, read_labels
from ..errors import InputError
from ..taxonomy.tree import Taxonomy


def _value(text: str) -> Any:
    if "," in text or text.startswith("["):
        return [
            _value(item.strip(" '\"")) for item in text.strip("[]()").split(",") if item.strip()
        ]
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)


def parse_settings(settings: Sequence[str]) -> dict[str, Any]:
    pairs = [[part.strip() for part in setting.partition("=")] for setting in settings]
    if wrong := [key for key, equals, _ in pairs if not equals]:
        raise InputError(f"--set takes KEY=VALUE, such as solver=subgradient, not {wrong[0]!r}.")
    return {key: _value(text) for key, _, text in pairs}


def given_tree(file: Path | None, o: Any) -> Taxonomy | None:
    if file is None:
        if o.format or o.columns:
            raise InputError("--format and --columns describe the file of --taxonomy.")
        return None
    listed = [text.strip() for text in o.columns.split(",")] if o.columns else []
    chosen = [int(text) - 1 if text.isdecimal() else text for text in listed]
    return Taxonomy.read(file, format=o.format, columns=chosen, names=o.names, encoding=o.encoding)


def taxonomy_text(file: Path, **options: Any) -> str:
    tree: Any = given_tree(file, SimpleNamespace(**options))
    return f"{tree}\n\n{len(tree.leaves)} leaves, height {tree.height}"


def read_each(
    paths: Sequence[Path], o: Any, lenient: bool = False, keywords: bool | None = None
) -> list[Any]:
    """A file of features stays a path, since reading it needs the library."""
    names = ["image", "label", "tags", "group", "separator", "encoding"]
    options = options_for(paths, {name: getattr(o, name, None) for name in names})
    parts: list[Any] = []
    for path in paths:
        if path.suffix.lower() == ".npz":
            parts.append(path)
            continue
        parts.append(part := read_labels(path, lenient, **options[path], keywords=keywords))
        check_classes([] if part.is_tagged else part.labels)
    return parts


def read_training_data(o: Any) -> None:
    """Add the `tree` and the `datasets` to the options of a command that learns."""
    paths = o.data if isinstance(o.data, tuple) else [o.data, getattr(o, "test", None)]
    o.tree, o.datasets = given_tree(o.taxonomy, o), read_each(list(filter(None, paths)), o)


def allow_list(path: Path, encoding: str | None) -> list[str]:
    """A spreadsheet puts quotation marks around a name with a comma, and commas after a row."""
    lines = [line for _, line in numbered_lines(without_comments(read_text(path, encoding)))]
    rows = [[cell for row in split_rows(line, ",") for cell in row.cells] for line in lines]
    return [
        row[0] if len(row) == 1 else line.strip()
        for row, line in zip(rows, lines, strict=True)
        if row
    ]
