"""Any tree or table reads back the same from every layout; damaged, it raises only our error."""

import csv
import io
import json

import numpy as np
import pytest

from hiersim_nb import InputError, Taxonomy, read_dataset

WORDS = ["fox", "Käse", "猫", "o'hara", "NA x", '12" pan', "a&b", "x-ray", "żubr", "1st", "oak"]


def names(rng, count):
    return [f"{rng.choice(WORDS)}{rng.choice([' ', '', ', '])}n{k}" for k in rng.permutation(count)]


def random_paths(rng):
    """The path to each node, in tree order. The root has two children, each with two children."""
    parents = [0, 0, 1, 1, 2, 2, *(int(rng.integers(k)) for k in range(7, rng.integers(8, 30)))]
    own = names(rng, len(parents) + 1)
    paths = [(own[0],)]
    for node, parent in enumerate(parents, 1):
        paths.append((*paths[parent], own[node]))
    return sorted(paths)


def table(rng, rows):
    stream = io.StringIO()
    options = {"delimiter": rng.choice(list(",;\t")), "quoting": int(rng.integers(2))}
    csv.writer(stream, lineterminator=rng.choice(["\n", "\r\n"]), **options).writerows(rows)
    return stream.getvalue()


def tree_texts(rng, paths):
    number = {path: k + 10 for k, path in enumerate(paths)}
    below = {path: [other for other in paths if other[:-1] == path] for path in paths}
    leaves, depth = [path for path in paths if not below[path]], max(map(len, paths))
    mark, quoted = rng.choice([" > ", "|", "/", "::"]), {p: p[-1].replace("'", "''") for p in paths}

    def newick(path):
        inside = ",".join(map(newick, below[path]))
        return f"({inside})" * bool(inside) + f"'{quoted[path]}':1"

    def nested(path):
        return {child[-1]: nested(child) for child in below[path]}

    def record(path):
        return {"name": path[-1], "children": list(map(record, below[path]))}

    def described(heading, cell):
        return [["id", "name", heading], *([number[p], p[-1], cell(p)] for p in paths)]

    ranks = [[f"level {k}" for k in range(depth)], *leaves]
    parents = described("parent_id", lambda path: number.get(path[:-1], ""))
    children = described("children", lambda path: [number[child] for child in below[path]])
    ancestry = described(
        "ancestry", lambda p: "/".join(str(number[p[:k]]) for k in range(1, len(p)))
    )
    return {
        "ranks": table(rng, ranks),
        "ranks without a header": table(rng, leaves),
        "edges": table(rng, [path[-2:] for path in paths[1:]]),
        "edges, child first": table(rng, [["child", "parent"], *(p[:-3:-1] for p in paths[1:])]),
        "parents": table(rng, parents),
        "children": table(rng, children),
        "ancestors": table(rng, ancestry),
        "paths": "\n".join(mark.join(path) for path in leaves),
        "numbered paths": "\n".join(f"{number[path]} - {' > '.join(path)}" for path in paths),
        "a column of paths": table(
            rng, [["id", "path"], *([number[p], mark.join(p)] for p in paths)]
        ),
        "outline": "\n".join("  " * len(path) + path[-1] for path in paths),
        "keywords": "\n".join("\t" * (len(path) - 1) + path[-1] for path in paths),
        "shifted": table(rng, [[""] * (len(path) - 1) + [path[-1]] for path in paths]),
        "levels": table(rng, [["Level", "Name"], *([len(path), path[-1]] for path in paths)]),
        "newick": newick(paths[0]) + ";",
        "nexus": f"#NEXUS\nbegin trees;\ntree t = {newick(paths[0])};\nend;",
        "nested": json.dumps({paths[0][0]: nested(paths[0])}),
        "records": json.dumps(record(paths[0])),
        "flat records": json.dumps([dict(zip(children[0], r, strict=True)) for r in children[1:]]),
    }


def label_texts(rng, files):
    """Yield each layout's name, its text and the labels in it."""
    known = names(rng, 4)
    classes = [known[k] for k in [0, 1, 2, 3, *rng.integers(4, size=len(files) - 4)]]
    tags = [known[:2], known[1:2], *([t for t in known if rng.random() < 0.5] for _ in files[2:])]
    plain = [[tag.replace(",", "") for tag in own] for own in tags]

    def text(headings, cells, labels):
        rows = ([file, *cells(own)] for file, own in zip(files, labels, strict=True))
        return table(rng, [["image", *headings], *rows]), labels

    yield "classes", *text(["label"], lambda name: [name], classes)
    yield "ranks", *text(["level1", "level2"], lambda x: [f"k{known.index(x) // 2}", x], classes)
    for mark in [", ", ";"]:
        yield mark, *text(["tags"], lambda own, mark=mark: [mark.join(own)], plain)
    for spell in [json.dumps, repr, lambda own: repr(tuple(own))]:
        yield "lists", *text(["tags"], lambda own, spell=spell: [spell(own)], tags)
    yield "series", *text(["tag1", "tag2", "tag3", "tag4"], list, plain)
    yield "indicators", *text(known, lambda own: [int(tag in own) for tag in known], tags)


@pytest.fixture
def files(tmp_path):
    for k in range(8):
        (tmp_path / f"{k}.jpg").touch()
    return [f"{k}.jpg" for k in range(8)]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(15))
def test_trees_read_back(tmp_path, seed):
    rng, file = np.random.default_rng(seed), tmp_path / "tree.txt"
    paths = random_paths(rng)
    for layout, text in tree_texts(rng, paths).items():
        file.write_bytes(text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"])))
        tree = Taxonomy.read(file)
        shown = dict(zip(tree.names, tree.readable_names or tree.names, strict=True))
        assert sorted(tuple(map(shown.get, tree.path(name))) for name in tree.names) == paths, (
            layout
        )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(15))
def test_tables_read_back(tmp_path, files, seed):
    rng, file = np.random.default_rng(seed), tmp_path / "labels.csv"
    for layout, text, labels in label_texts(rng, files):
        file.write_bytes(text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"])))
        data = read_dataset(file)
        assert ([path.name for path in data.paths], data.labels) == (files, labels), layout


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(3))
def test_damaged_files_give_a_result_or_our_own_error(tmp_path, files, mangle, seed):
    rng, file, outcomes = np.random.default_rng(seed), tmp_path / "file.txt", set()
    trees = [(Taxonomy.read, text) for text in tree_texts(rng, random_paths(rng)[:9]).values()]
    tables = [(read_dataset, text) for _, text, _ in label_texts(rng, files)]
    for read, text in (trees + tables) * 10:
        file.write_bytes(mangle(text.encode(), rng))
        try:
            result = read(file)
            outcomes.add(len(result.leaves if read == Taxonomy.read else result.labels) > 0)
        except InputError as error:
            assert "file.txt" in str(error)
            outcomes.add(False)
    assert outcomes == {True, False}
