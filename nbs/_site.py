"""Hooks that render API entries for the docs site."""

import inspect
import re
import textwrap
from functools import cache
from importlib import import_module
from importlib.resources import files
from pathlib import Path
from typing import Any

from nbdev.config import get_config

# Not in settings.ini, since `show_doc` must also work where this module cannot be imported.
get_config()["renderer"] = "_site.Renderer"


def _markdown(docstring: str) -> str:
    """Turn numpydoc headings into bold lines, and the entries under them into lists."""
    summary, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring, flags=re.M)
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        entries = re.sub(r"^(\S.*?)(?: : (.*))?$", _entry, body, flags=re.M)
        summary += f"**{title}**\n\n{entries}"
    return summary


def _entry(match: re.Match[str]) -> str:
    return f"- `{match[1]}`" + (f" ({match[2]}):" if match[2] else ":")


def _signature(symbol: Any) -> str:
    """Return the parameters and their defaults; the source shows the types."""
    try:
        parameters = inspect.signature(symbol).parameters.values()
    except (TypeError, ValueError):  # properties and exceptions have none
        return ""
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare))


def _methods(cls: type) -> str:
    """List the public methods that a class has from this package, inherited ones included."""
    lines = []
    for name, member in inspect.getmembers(cls, inspect.isroutine):
        ours = str(getattr(member, "__module__", "")).startswith(("hiersim_nb", "__main__"))
        if ours and not name.startswith("_"):
            summary = (inspect.getdoc(member) or "").partition("\n")[0]
            lines.append(f"- `{name}{_signature(member)}`: {summary}")
    return "**Methods**\n\n" + "\n".join(lines) if lines else ""


class Renderer:
    """The entry that `show_doc` displays for a function, class or method."""

    def __init__(self, symbol: Any, name: str | None = None, title_level: int = 3) -> None:
        self.symbol, self.title_level = symbol, title_level
        function = getattr(symbol, "fget", None) or getattr(symbol, "callback", symbol)
        self.name = name or function.__qualname__  # of a property or a command, too

    def __repr__(self) -> str:
        return f"{self.name}{_signature(self.symbol)}"

    def _repr_markdown_(self) -> str:
        heading = f"{'#' * self.title_level} {self.name} {{#{self.name.lower()}}}"
        call = textwrap.fill(repr(self), 88, subsequent_indent="    ", break_on_hyphens=False)
        text = _markdown(inspect.getdoc(self.symbol) or "")
        methods = _methods(self.symbol) if inspect.isclass(self.symbol) else ""
        return "\n\n".join([heading, f"```python\n{call}\n```", text, methods]).rstrip()


@cache
def _public_names() -> set[str]:
    parts = [path.stem for path in Path(str(files("hiersim_nb"))).glob("[a-z]*")]
    modules = [import_module(f"hiersim_nb.{part}") for part in set(parts) - {"data", "py"}]
    return {name for module in modules for name in module.__all__}


def trim_entries(cell: Any) -> None:
    if getattr(cell, "has_sd", False) and cell.source.split("(")[-1][:-1] not in _public_names():
        del cell["source"]
    elif cell.cell_type == "code" and "exports" in cell.directives_:
        sections = r'\n\n +(?:Parameters|Attributes)\n +-{3,}\n.*?(?="{3})'
        cell.source = re.sub(sections, "", cell.source, flags=re.S)


class Chapter:
    """An nbdev processor for one notebook."""

    def __init__(self, nb: Any) -> None:
        found = re.search(r"(\d)_\w+/(\d+)_\w+\.ipynb$", Path(nb.path_).as_posix())
        self.number = f"{found[1]}.{int(found[2])}" if found else ""

    def __call__(self, cell: Any) -> None:
        if self.number and cell.cell_type == "raw":  # the front matter
            cell.source = re.sub(r"(?m)^(title: '?)", rf"\g<1>{self.number} ", cell.source)
        elif self.number.startswith("1.") and getattr(cell, "has_sd", False) and cell.get("source"):
            name = cell.source.split("(")[-1][:-1]
            cell.update(cell_type="markdown", source=f"[]{{#{name.lower()}}}")
            del cell["outputs"], cell["execution_count"]
