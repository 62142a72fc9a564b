"""Imports flow one way, names and cells are plain, and the chapters lead from each to the next."""

import ast
import json
import re
from graphlib import TopologicalSorter
from itertools import pairwise
from pathlib import Path

import pytest

from hiersim_nb._io import cache

ROOT = Path(__file__).parents[1]
NOTEBOOKS = [p for p in sorted((ROOT / "nbs").rglob("*.ipynb")) if "checkpoints" not in str(p)]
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
    ["comparison", "workflow"],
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
    return next(k for k, names in enumerate(LAYERS) if part in names)


def test_a_module_imports_only_from_earlier_layers(imports):
    for module, names in imports.items():
        for name in (name for name in names if name.startswith("hiersim_nb.")):
            own_part = name.split(".")[1] == module.split(".")[1]
            assert own_part or layer(name) < layer(module), f"{module} imports {name}"
    TopologicalSorter(imports).prepare()  # raises if there is a cycle within a part


@pytest.mark.parametrize(
    ("library", "users"),
    [
        ("matplotlib", {"plots", "comparison.result", "_io.output"}),
        ("cvxpy", {"paper.sdp", "similarity.sdp"}),
        ("torch", {"images.pretrained", "images._network", "images._graph"}),
        ("onnxruntime", {"images._graph"}),
        ("nbdev", set()),
        ("fastcore", set()),
    ],
)
def test_who_may_import_a_library(imports, library, users):
    found = {m for m, names in imports.items() if any(n.split(".")[0] == library for n in names)}
    assert found == {f"hiersim_nb.{user}" for user in users}


def test_a_name_that_crosses_modules_has_no_underscore(imports):
    modules = {*imports, *(module.rpartition(".")[0] for module in imports)}
    crossing = {name for names in imports.values() for name in names if name.startswith("hiersim")}
    assert [name for name in crossing - modules if name.rpartition(".")[2][0] == "_"] == []


def test_no_private_module_lies_at_the_top():
    assert [p.stem for p in MODULES if p.parent.name == "hiersim_nb" and p.stem[0] == "_"] == [
        "__init__"
    ]


@pytest.mark.parametrize("path", MODULES, ids=lambda p: f"{p.parent.name}/{p.stem}")
def test_a_module_says_what_it_holds(path):
    source = path.read_text(encoding="utf-8")
    assert ast.get_docstring(ast.parse(source)).splitlines()[0].endswith(".")


def test_the_caches_key_covers_the_code_that_shapes_features(imports):
    package = ROOT / "hiersim_nb"
    hashed = {path for pattern in cache._SOURCES for path in package.glob(pattern)}
    names = {".".join(p.relative_to(ROOT).with_suffix("").parts) for p in hashed} & set(imports)
    used = {name for module in names for name in imports[module] if name in imports}
    harmless = ["cluster", "limits", "messages", "options", "parallel", "registry", "validation"]
    assert {name.removeprefix("hiersim_nb.") for name in used - names} == {
        "errors",
        "paper.cost",
        "_io.cache",
        "_io.files",
        *(f"_core.{name}" for name in harmless),
    }


def cells(notebook):
    return json.loads(notebook.read_text(encoding="utf-8"))["cells"]


def test_each_notebook_of_the_chapters_leads_to_the_next():
    chapters = [notebook for notebook in NOTEBOOKS if notebook.parent.name[0].isdigit()]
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
