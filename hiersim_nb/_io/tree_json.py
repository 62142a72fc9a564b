"""Readers of trees as nested dictionaries, and of tables as JSON or JSON Lines."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from .._core.trees import Nested, TreeLists, flatten_tree, label_text, tree_from_edges
from ..errors import InputError
from .cells import path_separator
from .columns import heading_role, heading_word
from .tables import Row
from .tree_notations import FoundTree

_Record: TypeAlias = Mapping[Any, Any]
JSON_START = r'\s*(\{\s*["}]|\[\s*["\[{])'
_WRAPPERS = ["categories", "data", "results", "items", "records", "classes", "taxa", "nodes"]


def _name(record: _Record) -> str | int | None:
    fields = {str(key).lower(): item for key, item in record.items()}
    names = map(fields.get, ["name", "label", "title", "text", "labelname", "id"])
    return next((name for name in names if isinstance(name, str | int)), None)


def _holds_records(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(item, Mapping) for item in value)


def _children(record: _Record) -> Any:
    for key, value in record.items():
        plural = heading_word(str(key)) in ("subcategory", "nodes", "items", "categories")
        if heading_role(str(key)) == "children" or (plural and isinstance(value, list)):
            return value if isinstance(value, list | tuple | set | Mapping) else None
    # In Open Images, a "Part" is no kind of the thing that has it.
    other = [key for key, value in record.items() if _holds_records(value) and key != "Part"]
    placed = any(heading_role(str(key)) in ("parent", "rank") for key in record)
    if other and not placed and (name := _name(record)) is not None:
        raise InputError(f"The children of {name!r} should be under 'children', not {other[0]!r}.")
    return None


def tree_from_nested(tree: object) -> TreeLists:
    """Return the tree of nested dictionaries, lists and records with a name and children.

    If a key comes again among the children of another, it is `{parent: [children]}` throughout.
    """
    if isinstance(tree, Mapping) and all(isinstance(x, list | tuple | set) for x in tree.values()):
        flat = not any(isinstance(x, Mapping | list) for below in tree.values() for x in below)
        edges = [(label_text(a), label_text(b)) for a in tree if flat for b in tree[a]]
        keys = set(map(label_text, tree))
        if any(child in keys and child != parent for parent, child in edges):
            return tree_from_edges(filter(all, edges), filter(None, keys))
    tops: Nested = {}
    pending = [("the top", tops, tree)]  # and no recursion, which a deep tree would overflow
    while pending:
        above, below, value = pending.pop()
        pairs: list[tuple[object, object]] = []
        if isinstance(value, Mapping):
            pairs = [*value.items()] if _name(value) is None else [(_name(value), _children(value))]
        elif isinstance(value, list | tuple | set) and not any(isinstance(x, list) for x in value):
            pending += [(above, below, x) for x in value if isinstance(x, Mapping)]
            pairs = [(x, None) for x in value if not isinstance(x, Mapping)]
        elif value is not None:
            raise InputError(
                f"Under {above!r} there should be a list or a dictionary of children, not "
                f"{str(value)[:40]!r}. For pairs of parent and child, use Taxonomy.from_edges."
            )
        for name, children in ((label_text(name), children) for name, children in pairs):
            pending.append((name, below.setdefault(name, {}) if name else below, children))
    return flatten_tree(tops)


def _cell(value: object) -> str:
    if isinstance(value, dict):
        return label_text(value.get("id", _name(value))) or json.dumps(value)
    return json.dumps(list(map(_cell, value))) if isinstance(value, list) else label_text(value)


def _records(data: list[Any] | _Record) -> list[_Record]:
    """Return the records of a list, or of a dictionary by identifier, unless they are nested."""
    records = list(data.values() if isinstance(data, Mapping) else data)
    if not all(isinstance(record, dict) for record in records):
        return []
    described = all(any(isinstance(x, str) for x in record.values()) for record in records)
    if isinstance(data, Mapping):
        fields = [field for record in records for field in record.items()]
        listing = fields and all(heading_role(key) == "children" for key, _ in fields)
        flat = (described or listing) and not any(_holds_records(value) for _, value in fields)
        return [{"id": key} | record for key, record in data.items()] if flat else []
    own = {item for record in records for item in record.values() if isinstance(item, str)}
    children = [child for record in records for child in _children(record) or []]
    known = sum(_cell(child) in own for child in children)
    flat = 2 * known >= len(children) or (known > 0 and not _holds_records(children))
    return records if described and flat else []


def _table(data: list[Any] | _Record) -> tuple[list[Any], bool | None]:
    """Return the rows, if the data are a table, and whether the first is a header."""
    values = list(data.values() if isinstance(data, Mapping) else data)
    texts = [value for value in values if isinstance(value, str) and value]
    if texts and all(value is None or isinstance(value, str) for value in values):
        if not isinstance(data, Mapping):
            return [[text] for text in texts] if path_separator(texts) else [], False
        if len(set(texts)) < len(texts) or any(text in data for text in texts):
            return [["child", "parent"], *data.items()], True
        return list(data.items()), False
    if isinstance(data, list) and all(isinstance(value, list) for value in values):
        return values, None
    return [row.cells for row in record_rows(_records(data))], True


def _once_each(pairs: list[tuple[str, object]]) -> _Record:
    if twice := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise InputError(f"the key {twice[0]!r} comes twice in one object.")
    return dict(pairs)


def parse_json(text: str) -> Any:
    """Return the value of JSON, or the list of those of JSON Lines. Numbers stay text."""
    if re.match(r"\s*\{.*\}\s*\n\s*\{", text):
        text = "[" + re.sub(r"(?<=\})(?=\s*\n\s*\{)", ",", text) + "]"
    try:
        return json.loads(text, object_pairs_hook=_once_each, parse_int=str, parse_float=str)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno} is not valid JSON: {error.msg}.") from None
    except RecursionError:
        raise InputError("it is nested too deeply for JSON. Write it as an edge list.") from None


def record_rows(records: Sequence[_Record]) -> list[Row]:
    """Return a header of all the keys, and a row for each record."""
    keys = list(dict.fromkeys(key for record in records for key in record))
    table = [keys, *([_cell(record.get(key)) for key in keys] for record in records)]
    return [Row(n, cells) for n, cells in enumerate(table) if any(cells)]


def read_json(text: str) -> FoundTree | tuple[list[Row], bool | None]:
    """Return a nested tree, or else the rows of a table and whether they have a header."""
    if not isinstance(data := parse_json(text), list | dict):
        raise InputError("its JSON is a single value, and no tree.")
    if isinstance(data, dict) and _holds_records(data.get("verticals")):  # Shopify's
        parts = [part.get("categories") for part in data["verticals"] if isinstance(part, dict)]
        data = [record for part in filter(_holds_records, parts) for record in part or []]
    if isinstance(data, dict) and _name(data) is None:  # such as COCO's
        data = next((data[key] for key in _WRAPPERS if _holds_records(data.get(key))), data)
    table, header = _table(data)
    cells = ([_cell(value) for value in row] for row in table)
    if rows := [Row(n, row) for n, row in enumerate(cells, 1) if any(row)]:
        return rows, header
    names, parents = tree = tree_from_nested(data)
    if "LabelName" not in data:
        return FoundTree("nested JSON", tree)
    # Open Images lists a class again under each of its parents.
    edges = [(names[parent], name) for name, parent in zip(names[1:], parents[1:], strict=True)]
    return FoundTree("an Open Images hierarchy", tree_from_edges(edges, names))
