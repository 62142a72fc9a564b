"""Imports flow one way, through the layers."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MODULES = [p for p in sorted((ROOT / "hiersim_nb").rglob("*.py")) if p.stem != "_modidx"]
LAYERS = [
    ["paper"],
    ["errors"],
    ["_core"],
    ["_io"],
    ["taxonomy", "images"],
    ["metrics"],
    ["similarity"],
    ["decision", "baselines"],
    ["tagging"],
    ["plots", "datasets", "store"],
    ["comparison"],
    ["workflow"],
    ["cli"],
]


@pytest.fixture(scope="module")
def imports():
    """What each exported module imports, also within its functions."""
    found = {}
    for path in MODULES:
        if path.name != "__init__.py":
            parts = path.relative_to(ROOT).with_suffix("").parts
            names = found[".".join(parts)] = set()
            module = ast.parse(path.read_text(encoding="utf-8"))
            module.body = [n for n in module.body if "if TYPE_CHECKING:" not in ast.unparse(n)]
            for node in ast.walk(module):
                if isinstance(node, ast.Import):
                    names |= {alias.name for alias in node.names}
                elif isinstance(node, ast.ImportFrom):
                    start = [*(parts[: -node.level] if node.level else []), node.module]
                    base = ".".join(filter(None, start))
                    names |= {f"{base}.{alias.name}" for alias in node.names} | {base}
    return found


def layer(module):
    part = module.split(".")[1]
    return next(k for k, names in enumerate(LAYERS) if part in names)


def test_a_module_imports_only_from_earlier_layers(imports):
    for module, names in imports.items():
        for name in (name for name in names if re.match(r"hiersim_nb\.(?!__)", name)):
            own_part = name.split(".")[1] == module.split(".")[1]
            assert own_part or layer(name) < layer(module), f"{module} imports {name}"
    TopologicalSorter(imports).prepare()  # raises if there is a cycle within a part
