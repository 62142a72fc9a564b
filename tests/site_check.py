"""Checks of the built site. `make docs` runs them; `make test` does not collect this file."""

import json
import re
from functools import cache
from importlib import import_module
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from bs4 import BeautifulSoup
from test_public_api import MODULES

from hiersim_nb.cli import main

ROOT = Path(__file__).parents[1]
SITE = ROOT / "_docs"
NOTEBOOKS = [p for p in sorted((ROOT / "nbs").rglob("*.ipynb")) if "checkpoints" not in str(p)]


def page_of(notebook):
    name = re.sub(r"^\d+_", "", notebook.stem)
    return SITE / notebook.parent.relative_to(ROOT / "nbs") / f"{name}.html"


@cache
def parsed(page):
    return BeautifulSoup(page.read_text(encoding="utf-8"), "html.parser")


@cache
def anchors(page):
    return {tag["id"] for tag in parsed(page).select("[id]")}


def target(page, link):
    parts = urlsplit(link)
    file = (page.parent / unquote(parts.path)).resolve() if parts.path else page
    return file, unquote(parts.fragment)


each_page = pytest.mark.parametrize(
    "notebook", NOTEBOOKS, ids=lambda p: f"{p.parent.name}/{p.stem}"
)


@each_page
def test_links_lead_somewhere_and_nothing_is_fetched(notebook):
    page, faults = page_of(notebook), []
    for tag in parsed(page).select("[href], [src]"):
        link = tag.get("href") or tag.get("src") or ""
        if link.startswith("data:") or (tag.name == "a" and re.match(r"https://\w", link)):
            continue
        file, anchor = target(page, link)
        there = file.is_file() and file.suffix != ".ipynb" and not urlsplit(link).scheme
        if not there or (anchor and anchor not in anchors(file)):
            faults.append(link)
    assert not faults


@each_page
def test_the_mathematics_is_rendered(notebook):
    body = parsed(page_of(notebook)).main
    assert not body.select("span.math, merror")  # what is left where Pandoc gives up
    prose = [s for s in body.find_all(string=True) if not s.find_parent(["code", "pre", "math"])]
    assert not [s for s in prose if re.search(r"\$|\\[a-z]{3}|\]\(", s)]  # raw TeX or Markdown


@each_page
def test_the_algorithms_are_shown(notebook):
    shown = "\n".join(code.get_text() for code in parsed(page_of(notebook)).main.select("pre"))
    for cell in json.loads(notebook.read_text(encoding="utf-8"))["cells"]:
        if re.match(r"#\s*\| exports", source := "".join(cell["source"])):
            code = re.sub(r'(?ms)^ *""".*?"""', "", source).splitlines()[1:]
            assert [line for line in code if line.strip() not in shown] == []


def test_the_sidebar_has_every_page_and_the_chapters_in_order():
    index = SITE / "index.html"
    listed = [target(index, a["href"])[0] for a in parsed(index).select("#quarto-sidebar a[href]")]
    assert set(listed) == set(map(page_of, NOTEBOOKS))
    chapters = [page_of(notebook) for notebook in NOTEBOOKS if notebook.parent.name[0].isdigit()]
    assert [page for page in listed if page in chapters] == chapters
    assert all(re.match(r"\d\.\d+ ", parsed(page).title.get_text()) for page in chapters)


@pytest.mark.parametrize("module", sorted(set(MODULES) - {"hiersim_nb", "hiersim_nb.cli"}))
def test_the_reference_leads_to_an_entry_for_each_name(module):
    reference, module = SITE / "reference.html", import_module(module)
    names = parsed(reference).find(id=module.__name__).select("td:first-child a")
    links = {a.get_text(): a["href"] for a in names}
    for name in module.__all__:
        page, anchor = target(reference, links[name])
        assert (page.parent.name == "1_papers") == (module.__name__ == "hiersim_nb.paper")
        if page.parent.name == "1_papers":  # there the code itself is the entry
            assert anchor in anchors(page) and f"def {name}(" in parsed(page).get_text()
            continue
        entry, value = parsed(page).find(id=anchor).get_text(), getattr(module, name)
        assert name in entry
        for method in ["fit", "predict", "transform"]:
            assert not hasattr(value, method) or f"{method}(X" in entry, (name, method)


def test_the_reference_has_every_option():
    text = parsed(SITE / "reference.html").main.get_text()
    for name, command in main.commands.items():
        own = text.split(f"Usage: hiersim {name}")[1].split("Usage:")[0]
        assert [o for p in command.params for o in p.opts if o[0] == "-" and o not in own] == []
