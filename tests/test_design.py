"""Imports flow one way, and the notebooks lead from each to the next."""

import ast
import json
import re
from graphlib import TopologicalSorter
from itertools import pairwise
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
NOTEBOOKS = [p for p in sorted((ROOT / "nbs").rglob("*.ipynb")) if "checkpoints" not in str(p)]
LAYERS = [
    ["taxonomy", "images"],
    ["metrics"],
    ["similarity", "tagging"],
    ["decision", "baselines"],
    ["plots", "datasets", "store"],
    ["comparison"],
    ["cli"],
]


@pytest.fixture(scope="module")
def imports():
    """What each exported module imports, also within its functions."""
    found = {}
    for path in (ROOT / "hiersim_nb").rglob("*.py"):
        if path.name != "__init__.py":
            parts = path.relative_to(ROOT).with_suffix("").parts
            names = found[".".join(parts)] = set()
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.Import):
                    names |= {alias.name for alias in node.names}
                elif isinstance(node, ast.ImportFrom):
                    start = [*(parts[: -node.level] if node.level else []), node.module]
                    base = ".".join(filter(None, start))
                    names |= {f"{base}.{alias.name}" for alias in node.names} | {base}
    return found


def layer(module):
    part = module.split(".")[1]
    if part == "errors" or part.startswith("_"):
        return -1
    return next(k for k, names in enumerate(LAYERS) if part in names)


def test_a_module_imports_only_from_earlier_layers(imports):
    for module, names in imports.items():
        for name in (name for name in names if name.startswith("hiersim_nb.")):
            own_part = name.split(".")[1] == module.split(".")[1]
            assert own_part or layer(name) < max(layer(module), 0), f"{module} imports {name}"
    TopologicalSorter(imports).prepare()  # raises if there is a cycle within a part


@pytest.mark.parametrize(
    ("library", "users"),
    [
        ("matplotlib", {"plots"}),
        ("cvxpy", {"similarity.sdp"}),
        ("torch", {"images.pretrained"}),
        ("nbdev", set()),
        ("fastcore", set()),
    ],
)
def test_who_may_import_a_library(imports, library, users):
    found = {m for m, names in imports.items() if any(n.split(".")[0] == library for n in names)}
    assert found == {f"hiersim_nb.{user}" for user in users}


def cells(notebook):
    return json.loads(notebook.read_text(encoding="utf-8"))["cells"]


def test_each_notebook_of_the_chapters_leads_to_the_next():
    chapters = [notebook for notebook in NOTEBOOKS if notebook.parent.name[0] == "0"]
    for notebook, following in pairwise(chapters):
        last = "".join(cells(notebook)[-1]["source"])
        links = re.findall(r"\]\(([^)#]+\.ipynb)", last)
        assert links and (notebook.parent / links[-1]).resolve() == following, notebook.name


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda p: f"{p.parent.name}/{p.stem}")
def test_stored_outputs_are_clean(notebook):
    outputs = [output for cell in cells(notebook) for output in cell.get("outputs", [])]
    for output in outputs:
        assert output["output_type"] != "error" and output.get("name") != "stderr"
        text = "".join(output.get("text") or output["data"]["text/plain"])
        assert not re.search(r"/(tmp|home|root|Users|work)/|site-packages", text)
    code = "".join("".join(c["source"]) for c in cells(notebook) if c["cell_type"] == "code")
    if "plt.subplots(" in code:
        assert any("image/png" in output.get("data", {}) for output in outputs)
