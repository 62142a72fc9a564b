"""Readers of trees as nested dictionaries, and of tables as JSON."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

from .._core.trees import Nested, TreeLists, flatten_tree, label_text, tree_from_edges
from ..errors import InputError
from .columns import path_separator
from .headings import heading_role, heading_word
from .tables import Row
from .tree_sources import Reading, Source


def _adjacency_edges(tree: Mapping[Any, Any]) -> list[tuple[str, str]]:
    """Return the edges of `{parent: [children]}`, or none if `tree` is not of that form."""
    if not all(isinstance(below, list | tuple | set) for below in tree.values()):
        return []
    if any(isinstance(child, Mapping | list) for below in tree.values() for child in below):
        return []
    edges = [
        (label_text(parent), label_text(child)) for parent, below in tree.items() for child in below
    ]
    keys = set(map(label_text, tree))
    return edges if any(child in keys and child != parent for parent, child in edges) else []


def _record_name(value: Mapping[Any, Any]) -> Any:
    fields = {str(key).lower(): item for key, item in value.items()}
    names = map(fields.get, ["name", "label", "title", "text", "labelname", "id"])
    return next((name for name in names if isinstance(name, str | int)), None)


def _holds_records(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, Mapping) for item in value)


def _children(record: Mapping[Any, Any]) -> Any:
    for key, value in record.items():
        plural = heading_word(str(key)) in ("subcategory", "nodes", "items", "categories")
        if heading_role(str(key)) == "children" or (plural and isinstance(value, list)):
            return value if isinstance(value, list | tuple | set | Mapping) else None
    placed = any(heading_role(str(key)) in ("parent", "rank") for key in record)
    # In Open Images, a "Part" is no kind of the thing that has it.
    other = [key for key, value in record.items() if _holds_records(value) and key != "Part"]
    if other and not placed and _record_name(record) is not None:
        name = _record_name(record)
        raise InputError(f"The children of {name!r} should be under 'children', not {other[0]!r}.")
    return None


def tree_from_nested(tree: Any) -> TreeLists:
    """Return the tree that dictionaries and lists describe."""
    if isinstance(tree, Mapping) and (edges := _adjacency_edges(tree)):
        return tree_from_edges(filter(all, edges), filter(None, map(label_text, tree)))
    tops: Nested = {}
    pending: list[tuple[str, Nested, Any]] = [("the top", tops, tree)]
    while pending:
        above, below, value = pending.pop()
        pairs: list[tuple[Any, Any]] = []
        if isinstance(value, Mapping) and (name := _record_name(value)) is not None:
            pairs = [(name, _children(value))]
        elif isinstance(value, Mapping):
            pairs = list(value.items())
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


def nested_json(source: Source) -> Reading | None:
    if source.nested is None:
        return None
    names, parents = tree = tree_from_nested(source.nested)
    if "LabelName" not in source.nested:
        return Reading("nested JSON", tree)
    # Open Images lists a class again under each of its parents.
    edges = [(names[parent], name) for name, parent in zip(names[1:], parents[1:], strict=True)]
    return Reading("an Open Images hierarchy", tree_from_edges(edges, names))


def parse_json(text: str) -> Any:
    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if twice := [key for key, count in Counter(k for k, _ in pairs).items() if count > 1]:
            raise InputError(f"the key {twice[0]!r} comes twice in one object.")
        return dict(pairs)

    try:
        return json.loads(text, object_pairs_hook=once_each, parse_int=str, parse_float=str)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno} is not valid JSON: {error.msg}.") from None
    except RecursionError:
        raise InputError("it is nested too deeply for JSON. Write it as an edge list.") from None


def _records(data: Any) -> list[dict[str, Any]]:
    """Return the records of a list, or of a dictionary by identifier."""
    if isinstance(data, list):
        return data if all(isinstance(item, dict) for item in data) else []
    if not all(isinstance(item, dict) for item in data.values()):
        return []
    fields = [(key, value) for record in data.values() for key, value in record.items()]
    described = all(any(isinstance(v, str) for v in record.values()) for record in data.values())
    listing = fields and all(heading_role(key) == "children" for key, _ in fields)
    if (described or listing) and not any(_holds_records(value) for _, value in fields):
        return [{"id": key} | record for key, record in data.items()]
    return []


def _cell(value: Any) -> str:
    if isinstance(value, dict):
        return label_text(value.get("id", _record_name(value)))
    return json.dumps(list(map(_cell, value))) if isinstance(value, list) else label_text(value)


def _is_flat(records: list[dict[str, Any]]) -> bool:
    """Whether the records' children, if they list any, are other records of the same list."""
    if not all(any(isinstance(item, str) for item in record.values()) for record in records):
        return False
    own = {item for record in records for item in record.values() if isinstance(item, str)}
    children = [child for record in records for child in _children(record) or []]
    known = sum(_cell(child) in own for child in children)
    return 2 * known >= len(children) or (known > 0 and not _holds_records(children))


def json_source(data: Any) -> dict[str, Any]:
    """Return the fields of a `Source`: rows and whether they have a header, or nested data."""
    if not isinstance(data, list | dict):
        raise InputError("its JSON is a single value, and no tree.")
    if isinstance(data, dict) and _record_name(data) is None:
        wrapped = [key for key, value in data.items() if _holds_records(value)]
        if "verticals" in wrapped:  # Shopify's
            parts = [part.get("categories") for part in data["verticals"] if isinstance(part, dict)]
            return json_source(
                [record for part in filter(_holds_records, parts) for record in part or []]
            )
        usual = ["categories", "data", "results", "items", "records", "classes", "taxa", "nodes"]
        data = next((data[key] for key in usual if key in wrapped), data)
    values = list(data.values() if isinstance(data, dict) else data)
    texts, header = [value for value in values if isinstance(value, str) and value], None
    plain = texts and all(value is None or isinstance(value, str) for value in values)
    table: list[Any] = []
    if plain and isinstance(data, dict):
        upwards = len(set(texts)) < len(texts) or any(text in data for text in texts)
        table, header = [["child", "parent"]] * upwards + list(data.items()), upwards
    elif plain and path_separator(texts):
        table, header = [[text] for text in texts], False
    elif isinstance(data, list) and all(isinstance(x, list) for x in data):
        table = data
    elif (records := _records(data)) and (isinstance(data, dict) or _is_flat(records)):
        keys = list(dict.fromkeys(key for record in records for key in record))
        table, header = [keys, *([record.get(key) for key in keys] for record in records)], True
    cells = ([_cell(value) for value in row] for row in table)
    rows = [Row(n, row) for n, row in enumerate(cells, 1) if any(row)]
    return {"rows": rows, "header": header} if rows else {"nested": data}
