"""Mends what Quarto wrote. `make docs` runs this from the project's root."""

import re
from pathlib import Path

from hiersim_nb._modidx import d as index


def without_remote_scripts(page: str) -> str:
    """Quarto fetches two libraries for any HTML output, but only widgets need them, not tables."""
    page = re.sub(r'<script src="https://[^"]*/(require|jquery)\.min\.js"[^>]*></script>', "", page)
    return re.sub(r"<script[^>]*>define\('jquery'.*?</script>", "", page)


def to_the_library(link: re.Match[str]) -> str:
    """Outside part 1, a name means the library's function, and not its plain form."""
    modules = [names for module, names in index["syms"].items() if ".paper." not in module]
    found = (
        at for names in modules for name, (at, _) in names.items() if name.endswith(f".{link[2]}")
    )
    code = f"<code>{link[2]}</code>"
    return f'<a href="{link[1]}{at}">{code}</a>' if (at := next(found, None)) else code


def for_the_site(path: Path) -> str:
    """nbdev links every name in backticks, but methods and helpers have no entry of their own."""

    def to_an_entry(link: re.Match[str]) -> str:
        if f'id="{link[2]}"' not in (path.parent / link[1]).read_text(encoding="utf-8"):
            return link[3]
        return f'<a href="{link[1]}#{link[2]}">{link[3]}</a>'

    page = path.read_text(encoding="utf-8")
    if not re.search(r"<title>1\.\d", page):
        plain = r'<a href="([./]*)1_papers/\w+\.html#\w+"><code>(\w+)</code></a>'
        page = re.sub(plain, to_the_library, page)
    name = r'<a href="([\w./]+\.html)#(\w+)[\w.]*">(<code>[\w.]+</code>)</a>'
    return without_remote_scripts(re.sub(name, to_an_entry, page))


def for_the_repository(path: Path) -> str:
    """The README is read in a clone, where the notebooks are in nbs/ and there is no site."""
    readme = path.read_text(encoding="utf-8")
    readme = re.sub(r"\[(`[^`]*`)\]\([^)]*\.html#[^)]*\)", r"\1", readme)
    readme = readme.replace("data-fig-alt=", "alt=")
    return re.sub(r"\]\((?:\./)?([\w/]+\.ipynb)", r"](nbs/\1", readme)


if __name__ == "__main__":
    changes = dict.fromkeys(Path("_docs").rglob("*.html"), for_the_site)
    for path, change in [*changes.items(), (Path("README.md"), for_the_repository)]:
        path.write_text(change(path), encoding="utf-8")
