"""Readers of trees as paths, outlines and Newick. There a name may come again in another branch."""

import re
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

from .._core.options import check_limit
from .._core.trees import ROOT, Nested, TreeLists, flatten_tree, path_nodes, tree_from_paths
from ..errors import InputError
from .cells import path_separator, split_path
from .columns import heading_role

Synonyms: TypeAlias = list[tuple[str, Sequence[str]]]  # other labels, each with its path


class FoundTree(NamedTuple):
    """A tree, as it was read."""

    what: str  # its layout, in words
    tree: TreeLists
    names: Mapping[str, str] = {}  # readable ones, by identifier
    synonyms: Sequence[tuple[str, int]] = ()  # other labels, each with its node
    from_edges: bool = False  # then a name is one node, wherever it stands
    unused: Sequence[str] = ()  # the columns of its table that it makes nothing of
    ranks: Sequence[tuple[str, str]] = ()  # names, each with the heading of its rank


def reading_of_paths(what: str, paths: list[list[str]], synonyms: Synonyms) -> FoundTree:
    """Return the tree of these paths."""
    tree, tops = tree_from_paths(paths), {path[0] for path in paths if path}
    known = [(name, path) for name, path in synonyms if name and path and path[0] in tops]
    nodes = path_nodes(tree, [path for _, path in known])
    pairs = {(name, node) for (name, _), node in zip(known, nodes, strict=True)}
    return FoundTree(what, tree, {}, sorted(pairs))


def without_title(paths: list[list[str]], line: int) -> list[list[str]]:
    """A title looks like a class without relatives. Drop it if it is a usual heading, or warn."""
    if all(len(path) < 2 for path in paths) or paths[0][1:] or not paths[0]:
        return paths
    if all(path[:1] != paths[0] for path in paths[1:]):
        if heading_role(paths[0][0]):
            return paths[1:]
        message = f"line {line}: took {paths[0][0]!r} for a class."
        warnings.warn(f"{message} If it is a title, put '# ' before it.", stacklevel=1)
    return paths


def _split_identifiers(lines: list[str]) -> list[tuple[str, str]]:
    """Split off each line's first word if those have digits and never repeat, as Google's do."""
    for pattern in [r"(\S+)\s+[-:=]\s+(.+)", r"(\S*\d\S*?)[.:)]?\s+(?![>|/])(.+)"]:
        found = [re.fullmatch(pattern, line) for line in lines]
        codes = [match[1] for match in found if match]
        if all(found[1:]) and len(set(codes)) == len(codes) and re.search(r"\d", "".join(codes)):
            pairs = zip(found, lines, strict=True)
            return [(match[1], match[2]) if match else ("", line) for match, line in pairs]
    return [("", line) for line in lines]


def path_lines(lines: Sequence[tuple[int, str]], told: bool) -> FoundTree | None:
    """Read a path on each line, if they have a separator or the user has `told` us so."""
    codes, texts = zip(*_split_identifiers([x.strip().rstrip(",;") for _, x in lines]), strict=True)
    mark = path_separator(texts, told or not any(re.search(r"[:.,] ", text) for text in texts))
    if not (mark or told):
        return None
    paths = [split_path(text, mark or ">") for text in texts]
    what, synonyms = f"paths with {mark or '>'!r}", Synonyms(zip(codes, paths, strict=True))
    return reading_of_paths(what, without_title(paths, lines[0][0]), synonyms)


def indentation(line: str) -> tuple[int, str]:
    """Return the width of a line's spaces, dashes, bullets or drawn branches, and what follows."""
    name = re.sub(r"^(?:\s|[-*+•─│├└|`]++(?=\s)|-{2,})*+", "", line)
    return len(line[: len(line) - len(name)].expandtabs(4)), name.strip()


def outline(lines: Sequence[tuple[int, int, str]]) -> FoundTree:
    """Return the tree, given each line's number, indentation and name.

    As in Lightroom's lists, {name} is a synonym of the line above, and [name] is name.
    """
    indents, path, paths, synonyms = [-1], list[str](), [], Synonyms()
    for number, indent, name in filter(lambda line: line[2], lines):
        if name[0] + name[-1] == "{}" and path:
            above = sum(earlier < indent for earlier in indents[1:])
            synonyms.append((name[1:-1].strip(), path[: above or None]))
            continue
        closed = indent
        while indents[-1] >= indent:
            closed = indents.pop()
        if closed != indent:
            raise InputError(f"line {number}: {name!r} does not line up with any line above it.")
        path = [*path[: len(indents) - 1], re.sub(r"^\[([^\]]+)\]$", r"\1", name)]
        indents.append(indent)
        paths.append(path)
        check_limit("levels in a tree", len(path) - 1)
    return reading_of_paths("an outline", without_title(paths, lines[0][0]), synonyms)


_QUOTED = r"""'(?:[^']|'')*+'|"[^"]*+\""""
_TOKEN = _QUOTED + r"|[(),;]|:[^()\[\],:;]*|[^()\[\],:;\s][^()\[\],:;]*|\S"


def _parse_newick(text: str) -> tuple[list[str], list[int]]:
    """Return the nodes' names and parents. The `newick` package refuses spaces and deep trees."""
    names, parents, node, last = [""], [-1], 0, "("
    for match in re.finditer(_TOKEN, text):
        token = match[0].strip()
        is_length = re.fullmatch(r":\s*[-+.\deE]*", token)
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
        elif last == ";" or not (is_length or (token == ";" and not node)):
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
    """Return the tree. A node with no name, or only its support, is called after two leaves."""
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


def read_newick(text: str) -> FoundTree:
    """Read one tree, alone or among the commands of NEXUS, which may translate its names."""
    comment = rf"(?<![^\s(),])({_QUOTED})|\[[^\[\]]*+\]"  # in brackets, unless those are quoted
    text = re.sub(comment, lambda found: found[1] or "\n" * found[0].count("\n"), text)
    if text.lstrip()[:6].upper() != "#NEXUS":
        return FoundTree("a Newick tree", _newick_tree(text, {}))
    command = rf"((?:{_QUOTED}|[^;])*+;)"
    if len(trees := re.findall(rf"(?i)(?<=;)\s*+u?tree\s[^=;]*+={command}", text)) != 1:
        raise InputError(f"this NEXUS file holds {len(trees)} trees. Save just one.")
    listed = "".join(re.findall(rf"(?i)(?<=;)\s*+translate\s{command}", text))
    pairs = re.findall(rf"([^\s,;]++)\s+({_QUOTED}|[^,;]+)", listed)
    names = {key: re.sub(r"""^['"]|['"]$|(?<=')'""", "", name.strip()) for key, name in pairs}
    return FoundTree("a NEXUS tree", _newick_tree(trees[0], names))
