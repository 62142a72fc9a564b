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


def for_the_site(page: str) -> str:
    """nbdev links every name in backticks, but methods and helpers have no entry of their own."""
    if not re.search(r"<title>1\.\d", page):
        plain = r'<a href="([./]*)1_papers/\w+\.html#\w+"><code>(\w+)</code></a>'
        page = re.sub(plain, to_the_library, page)
    page = re.sub(r'(\.html)#_[\w.]*("><code>)', r"\1\2", page)
    page = re.sub(r'(\.html#\w+)\.\w+("><code>)', r"\1\2", page)
    return without_remote_scripts(page)


def for_the_repository(readme: str) -> str:
    """The README is read in a clone, where the notebooks are in nbs/ and there is no site."""
    readme = re.sub(r"\[(`[^`]*`)\]\([^)]*\.html#[^)]*\)", r"\1", readme)
    readme = readme.replace("data-fig-alt=", "alt=")
    return re.sub(r"\]\((?:\./)?([\w/]+\.ipynb)", r"](nbs/\1", readme)


if __name__ == "__main__":
    changes = dict.fromkeys(Path("_docs").rglob("*.html"), for_the_site)
    for path, change in [*changes.items(), (Path("README.md"), for_the_repository)]:
        path.write_text(change(path.read_text(encoding="utf-8")), encoding="utf-8")
