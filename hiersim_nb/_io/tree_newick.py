"""Readers of phylogenies."""

import re
from collections import Counter
from collections.abc import Mapping

from .._core.trees import ROOT, Nested, TreeLists, flatten_tree
from ..errors import InputError
from .tree_sources import Reading, Source

_QUOTED = r"""'(?:[^']|'')*+'|"[^"]*+\""""
_TOKEN = _QUOTED + r"|[(),;]|:[^()\[\],:;]*|[^()\[\],:;\s][^()\[\],:;]*|\S"


def _without_comments(text: str) -> str:
    """Remove all in square brackets but its line breaks, unless it is part of a quoted name."""
    pattern = rf"(?<![^\s(),])({_QUOTED})|\[[^\[\]]*+\]"
    return re.sub(pattern, lambda found: found[1] or "\n" * found[0].count("\n"), text)


def _parse_newick(text: str) -> tuple[list[str], list[int]]:
    """Return the names and parents of the nodes, parents first."""
    names, parents, node, last = [""], [-1], 0, "("
    for match in re.finditer(_TOKEN, text):
        token = match[0].strip()
        fresh = last in ("(", ",")  # nothing has been said of this node yet
        if token == "(" and fresh:
            parents.append(node)
        elif token == "," and node and not fresh:
            parents.append(parents[node])
        elif token == ")" and node and not fresh:
            node = parents[node]
        elif token[0] not in "(),:;[]" and (fresh or last == ")"):
            quoted = len(token) > 1 and token[0] == token[-1] in "'\""
            names[node] = token[1:-1].replace("''", "'").strip() if quoted else token
        elif last == ";" or not (
            re.fullmatch(r":\s*[-+.\deE]*", token) or (token == ";" and not node)
        ):
            line = text.count("\n", 0, match.start()) + 1
            cause = "a second tree begins" if last == ";" else f"{token!r} is out of place"
            raise InputError(f"line {line}: {cause}, after {text[: match.start()][-30:]!r}.")
        if len(parents) > len(names):
            node = len(names)
            names.append("")
        last = token
    if node:
        raise InputError("the file ends before all brackets are closed.")
    return names, parents


def _newick_tree(text: str, translation: Mapping[str, str]) -> TreeLists:
    names, parents = _parse_newick(text)
    inner = set(parents)
    names = [name if k in inner else translation.get(name, name) for k, name in enumerate(names)]
    repeats = Counter(zip(parents, names, strict=True))
    leaves = [name for node, name in enumerate(names) if node not in inner]
    if not all(leaves):
        raise InputError("a leaf of the Newick tree has no name.")
    numbered = all(name.isdigit() for name in leaves)  # then numbers are identifiers
    below: list[Nested] = [{} for _ in names]
    firsts: list[list[str]] = [[] for _ in names]  # of each child, the first leaf by name
    for node in reversed(range(len(names))):
        name, own = names[node], sorted(firsts[node]) or [names[node]]
        support = not numbered and re.fullmatch(r"[\d./]+", name)
        if node in inner and (not name or support or repeats[parents[node], name] > 1):
            name = ROOT if node == 0 else " + ".join(own[:2]) if own[1:] else f"above {own[0]}"
        if node:
            below[parents[node]].setdefault(name, {}).update(below[node])
            firsts[parents[node]].append(own[0])
    return flatten_tree({name: below[0]})


def newick(source: Source) -> Reading | None:
    if not source.newick or source.newick.lstrip()[:6].upper() == "#NEXUS":
        return None
    return Reading("a Newick tree", _newick_tree(_without_comments(source.newick), {}))


def nexus(source: Source) -> Reading | None:
    if source.newick.lstrip()[:6].upper() != "#NEXUS":
        return None
    text, command = _without_comments(source.newick), rf"((?:{_QUOTED}|[^;])*+;)"
    if len(trees := re.findall(rf"(?i)(?<=;)\s*+u?tree\s[^=;]*+={command}", text)) != 1:
        raise InputError(f"this NEXUS file holds {len(trees)} trees. Save just one.")
    listed = "".join(re.findall(rf"(?i)(?<=;)\s*+translate\s{command}", text))
    pairs = re.findall(rf"([^\s,;]++)\s+({_QUOTED}|[^,;]+)", listed)
    names = {key: re.sub(r"""^['"]|['"]$|(?<=')'""", "", name.strip()) for key, name in pairs}
    return Reading("a NEXUS tree", _newick_tree(trees[0], names))
