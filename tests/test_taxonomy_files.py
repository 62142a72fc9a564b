"""Every form of taxonomy file. Plain tables are in test_taxonomy.py."""

import json
import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
from openpyxl import Workbook

from hiersim_nb import InputError, Taxonomy
from hiersim_nb._core import options as checks
from hiersim_nb.plots import plot_confusion, plot_mistakes, plot_taxonomy

FRUIT = Taxonomy.from_paths(["Fruit > Apple > Gala", "Fruit > Apple > Fuji", "Fruit > Kiwi"])
PATHS = "Fruit > Apple > Gala\nFruit > Apple > Fuji\nFruit > Kiwi"
FORMS = [
    "Fruit Apple\nFruit Kiwi\nApple Gala\nApple Fuji",
    "Apple Fruit\nKiwi  Fruit\nGala Apple\nFuji Apple\n",
    "# version 2, final\nchild parent\nApple Fruit\nKiwi Fruit\nGala Apple\nFuji Apple",
    "# version 2, final\nFruit,Apple\nFruit,Kiwi\nApple,Gala\nApple,Fuji",
    "name,parent,weight\nFruit,,1\nApple,Fruit,2\nKiwi,Fruit,2\nGala,Apple,3\nFuji,Apple,3",
    PATHS,
    PATHS.replace(" > ", ">"),
    PATHS.replace(" > ", "/"),
    "category\n" + PATHS,
    "# v1\n1 - Fruit\n2 - Fruit > Apple > Gala\n30 - Fruit > Apple > Fuji\n4 - Fruit > Kiwi",
    "id,path\n1,Fruit > Apple > Gala\n2,Fruit > Apple > Fuji\n3,Fruit > Kiwi",
    "id, path\nx, Fruit > Apple > Gala\ny, Fruit > Apple > Fuji\nz, Fruit > Kiwi",
    "```csv\nlevel1,level2,level3\nFruit,Apple,Gala\nFruit,Apple,Fuji\nFruit,Kiwi\n```",
    "1\tFruit > Apple > Gala\n2\tFruit > Apple > Fuji\n3\tFruit > Kiwi",
    "name;category\nGala;Fruit > Apple\nFuji;Fruit > Apple > Fuji\nKiwi;Fruit",
    "Fruit\n  Apple\n    Gala\n    Fuji\n  Kiwi",
    "Fruit\n\tApple\n\t\tGala\n\t\tFuji\n\n\tKiwi",
    "Fruit\n-- Apple\n---- Gala\n---- Fuji\n-- Kiwi",
    "* Fruit\n  * Apple\n    * Gala\n    * Fuji\n  * Kiwi",
    "Fruit\n├── Apple\n│   ├── Gala\n│   └── Fuji\n└── Kiwi",
    "Fruit,,\n,Apple,\n,,Gala\n,,Fuji\n,Kiwi,",
    "level1;level2;level3\nFruit;;\n;Apple;\n;;Gala\n;;Fuji\n;Kiwi;",
    "((Gala,Fuji)Apple,Kiwi)Fruit;",
    "[&R] (\n  ('Gala':1e-3, Fuji : 2[x,y])Apple:1,\n  Kiwi:0.5\n)Fruit:0;\n",
    '{"Fruit": {"Apple": ["Gala", "Fuji"], "Kiwi": null}}',
    '{"Fruit": {"Apple": {"Gala": {}, "Fuji": {}}, "Kiwi": {}}}',
    '{"Fruit": ["Apple", "Kiwi"], "Apple": ["Gala", "Fuji"]}',
    '{"Fruit": null, "Apple": "Fruit", "Kiwi": "Fruit", "Gala": "Apple", "Fuji": "Apple"}',
    '[["Fruit", "Apple"], ["Fruit", "Kiwi"], ["Apple", "Gala"], ["Apple", "Fuji"]]',
    '[["Fruit", "Apple", "Gala"], ["Fruit", "Apple", "Fuji"], ["Fruit", "Kiwi"]]',
    json.dumps(PATHS.splitlines()),
    '{"name": "Fruit", "children": [{"name": "Kiwi", "n": 3}, '
    '{"name": "Apple", "children": [{"name": "Gala"}, {"name": "Fuji", "children": []}]}]}',
]


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **options):
        (tmp_path / "tree.txt").write_bytes(text.encode(encoding))
        return Taxonomy.read(tmp_path / "tree.txt", **options)

    return read


@pytest.fixture
def workbook(tmp_path):
    def write(rows, change=lambda sheet: None):
        book = Workbook()
        for row in rows:
            book.active.append(row)
        change(book.active)
        book.save(tmp_path / "tree.xlsx")
        return tmp_path / "tree.xlsx"

    return write


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", FORMS)
def test_every_form_gives_the_same_tree(read, text):
    assert read(text) == read(text.replace("\n", "\r\n"), "utf-16") == FRUIT
    assert read(text, "utf-8-sig") == FRUIT


@pytest.mark.parametrize(
    ("text", "format", "leaves"),
    [
        ("a b\nb c", "child-parent", ["a"]),
        ("a, b\nb, c", "parent-child", ["c"]),
        ("a,b\nb,c\nb,d", "ranks", ["b", "c", "d"]),
        ("a\nb c", "paths", ["a", "b c"]),
        ("x, y\n  a, b\n  c, d", "outline", ["a, b", "c, d"]),
        ("(a,\nb)", "newick", ["a", "b"]),
    ],
)
def test_the_format_overrides_the_guess(read, text, format, leaves):
    assert read(text, format=format).leaves == leaves


def test_names_keep_their_commas_and_may_repeat(read):
    tree = read("Food, Drink > Tea\nFood, Drink > Other\nToys > Other")
    assert tree.leaves == ["Food, Drink > Other", "Tea", "Toys > Other"]
    assert read('"Food, Drink > Tea"\n"Food, Drink > Other"\nToys > Other') == tree
    assert read("Food, Drink\n  Tea\n  Other\nToys\n  Other") == tree


def test_newick_nodes_without_names_stay_apart(read):
    tree = read("((a_a,b)100,(c,d)100,((e)));")
    assert tree.leaves == ["a_a", "b", "e", "c", "d"] and tree.height == 3
    assert tree.cost_matrix(["A a", "b", "c"])[0].tolist() == [0, 1 / 3, 1]
    assert read("((1,2)5,3)7;").path(1) == ("7", "5", "1")


def test_a_blank_rank_is_no_shared_ancestor(read):
    tree = read("class,order,name\nx,,a\nx,,b\nx,o,c\nx,o,d")
    assert tree.cost_matrix(list("abcd"))[[0, 2], [1, 3]].tolist() == [1, 0.5]


def test_a_shared_name_lists_both_classes(read):
    with pytest.raises(InputError, match="'Hats > Women', 'Shirts > Women'"):
        read("category,name\nHats,Women\nShirts,Women").path("Women")


def test_a_name_may_hold_the_separator_of_paths(read):
    tree = read("group,name\nfish,>5 kg\nfish,small\nfowl,>5 kg")
    assert [tree.path(leaf)[0] for leaf in tree.leaves] == ["fish", "fish", "fowl"]


def test_a_column_that_is_no_rank(read):
    text = "genus,species,weight\nPan,paniscus,40\nPan,troglodytes,50"
    for columns in [None, ["Genus", "species"], [0, 1]]:
        assert read(text, columns=columns).leaves == ["paniscus", "troglodytes"]


@pytest.mark.parametrize("text", ["Our shop\n" + PATHS, "Our shop\nFruit\n  Kiwi"])
def test_a_title_that_may_be_a_class_is_reported(read, text):
    with pytest.warns(UserWarning, match="line 1: took 'Our shop' for a class"):
        read(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a b\nb c", "several ways"),
        ("a,b\nb,c\nb,d,e", "line 3"),
        ("a b\nb c\nb d e", "found no tree"),
        ("(a,b));", r"line 1: '\)' is out of place, after '\(a,b\)'"),
        ('a,b\nc,"d\ne,f', "line 2: a quotation mark"),
        (
            "a b\nb c\nb d\nc a\nd e\n" + "".join(f"e {k}\n" for k in range(20)),
            "cycle: . > . > . > .",
        ),
        ("Canis lupus\nFelis catus", "found no tree"),
        ("a\n    b\n  c", "line 3.*line up"),
        ("((a,b),c;", "line 1: ';' is out of place"),
        ("((a,b),c", "brackets"),
        ("(a,b);\n(c,d);", "line 2: a second tree"),
        ("(a,,b);", "out of place"),
        ("(a,:1);", "no name"),
        ('{"a": ["b",\n]}', "line [12] is not valid JSON"),
        ('{"a": ["b"], "a": ["c"]}', "'a' comes twice"),
        ('{"a": {"b": 1}, "c": []}', "Under 'b'"),
        ('{"name": "a", "kids": [{"name": "b"}]}', "'kids'"),
        ("[" * 100_000, "too deeply"),
        ("shop,category\nx,a > b\ny,a > c", "columns="),
        ("# nothing", "empty"),
        ("family,genus,species", "nothing below"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files_name_the_file_and_the_cause(read, text, message):
    with pytest.raises(InputError, match=rf"(?s)tree\.txt.*{message}"):
        read(text)


@pytest.mark.parametrize(
    ("text", "format"),
    [
        ("parent,child\n" + "\n".join(f"n{k},n{k + 1}" for k in range(5000)), None),
        (" > ".join(f"n{k}" for k in range(5001)), None),
        ("(" * 5000 + "n5000" + ")" * 5000 + ";", None),
        (",".join(f"n{k}" for k in range(5001)), "ranks"),
    ],
    ids=["edges", "path", "newick", "ranks"],
)
def test_a_chain_5000_deep(read, text, format):
    tree = read(text, format=format)
    assert (tree.leaves, tree.height) == (["n5000"], 5000) and tree.subset(["n5000"]) == tree


@pytest.mark.filterwarnings("error")
def test_workbooks(workbook):
    ranks = [["Our fruit"], [], ["group", "kind", "name"], ["Fruit", "Apple", "Gala"]]
    ranks += [[None, None, "Fuji"], [None, None, " Kiwi "]]

    def merge(sheet):
        for span in ["A1:C1", "A4:A6", "B4:B5"]:
            sheet.merge_cells(span)

    assert Taxonomy.read(workbook(ranks, merge)) == FRUIT
    assert Taxonomy.read(workbook([[None, line] for line in PATHS.splitlines()])) == FRUIT
    numbers = workbook([["parent", "child"], [1, 2.0], [1, "007"], [1, "NA"]])
    assert Taxonomy.read(numbers).leaves == ["007", "2", "NA"]


def test_doubtful_workbooks(workbook):
    for cell, message in [("=A2", "never calculated"), ("#N/A", "#N/A")]:
        with pytest.raises(InputError, match=rf"tree\.xlsx, line 2: the cell B2 .*{message}"):
            Taxonomy.read(workbook([["parent", "child"], ["a", cell]]))
    two = workbook([["parent", "child"], ["a", "b"]], lambda s: s.parent.create_sheet().append([1]))
    with pytest.warns(UserWarning, match="only its first sheet"):
        Taxonomy.read(two)


def test_a_table_on_several_sheets_is_refused(workbook):
    def more(sheet, state="visible"):
        other = sheet.parent.create_sheet("more")
        other.sheet_state = state
        for row in [["A title"], ["parent", "child"], ["c", "d"]]:
            other.append(row)

    rows = [["parent", "child"], ["a", "b"]]
    with pytest.raises(InputError, match="'more' have the same headings"):
        Taxonomy.read(workbook(rows, more))
    assert Taxonomy.read(workbook(rows, lambda sheet: more(sheet, "hidden"))).leaves == ["b"]
    with pytest.raises(InputError, match="only its first sheet"):
        Taxonomy.read(workbook([["Notes on this list"], ["It is new"]], more))


@pytest.mark.parametrize(
    "text",
    [
        "n1\tpet\nn2\tdog, hound\nn9\tother",
        "n1 pet\nn2 dog, hound",
        "name;id\npet;n1\ndog, hound;n2",
        'id,name\nn1,pet\nn2,"dog, hound"',
        '{"n1": "pet", "n2": "dog, hound"}',
    ],
)
def test_readable_names(read, tmp_path, text):
    (tmp_path / "words.txt").write_text(text)
    tree = read("parent,child\nn1,n2\nn1,n3", names=tmp_path / "words.txt")
    assert tree.leaves == ["n2", "n3"] and tree.readable(["n2", "n3"]) == ["dog, hound", "n3"]
    assert tree.subset(["dog"]).readable_names == ("pet", "dog, hound")
    assert tree == read('id,parent_id,name\nn1,,pet\nn2,n1,"dog, hound"\nn3,n1,')


def test_a_near_name_is_suggested_once():
    with pytest.raises(InputError, match=r"like 'Kiwii': 'Kiwi'\. To add"):
        FRUIT.with_names({"Gala": "Royal"}).path("Kiwii")


def test_names_that_do_not_fit(tmp_path):
    for text, message in [("x\ty", "names no node"), ("Kiwi\ta\nKiwi\tb", "line 2 .*second name")]:
        (tmp_path / "words.txt").write_text(text)
        with pytest.raises(InputError, match=message):
            FRUIT.with_names(tmp_path / "words.txt")


def test_plots_show_readable_names():
    tree = FRUIT.with_names({"Kiwi": "kiwifruit"})
    for ax in [plot_taxonomy(tree), plot_confusion(["Kiwi"], ["Gala"], tree)]:
        assert "kiwifruit" in [label.get_text() for label in ax.get_yticklabels()]
    assert (
        plot_mistakes([np.eye(9)], ["Kiwi"], {"m": ["Gala"]}, tree).axes[0].get_title()
        == "kiwifruit"
    )
    plt.close("all")


def test_a_large_tree_costs_only_its_classes_and_plots_legibly(monkeypatch):
    monkeypatch.setattr(checks, "_memory", lambda: 10**9)
    tree = Taxonomy.from_edges(("top", leaf) for leaf in range(20_000))
    assert tree.cost_matrix([5, 19_999]).tolist() == [[0, 1], [1, 0]]
    with pytest.raises(InputError, match="labels in use"):
        tree.cost_matrix()
    captions = [label.get_text() for label in plot_taxonomy(tree).get_yticklabels()]
    assert len(captions) == 120 and captions[-1] == "and 19881 more"
    plt.close("all")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(3))
def test_mangled_files_give_a_tree_or_our_own_error(tmp_path, mangle, workbook, seed):
    rng, file = np.random.default_rng(seed), tmp_path / "tree.txt"
    originals = [text.encode() for text in [*FORMS, "genus,species,notes\nPan,paniscus,\nPan,x,y"]]
    formats = [None] * 7 + [
        "parent-child",
        "child-parent",
        "ranks",
        "paths",
        "outline",
        "newick",
        "json",
    ]
    originals.append(workbook([["parent", "child"], ["a", "b"]]).read_bytes())
    outcomes = set()
    for original in originals * 10:
        file.write_bytes(mangle(original, rng))
        options = {"format": rng.choice(formats), "header": rng.choice([None, None, True, False])}
        try:
            tree = Taxonomy.read(file, columns=[0, 1] if rng.random() < 0.1 else None, **options)
            outcomes.add(tree.cost_matrix(tree.leaves).shape[0] > 0)
        except InputError as error:
            assert re.search(r"tree\.txt|ambiguous", str(error)), (file.read_bytes(), error)
            outcomes.add(False)
    assert outcomes == {True, False}


@pytest.mark.filterwarnings("ignore:Nodes with several parents")
@pytest.mark.parametrize(
    ("name", "leaves", "height"),
    [
        ("taxonomies/imagenet1000-edges.csv", 1000, 15),
        ("taxonomies/inat21-edges.csv", 10_000, 7),
        ("taxonomies/nabirds-child-parent.txt", 555, 4),
        ("taxonomies/google-products-paths.txt", 4709, 7),
        ("taxonomies/cifar100-outline.txt", 100, 8),
        ("taxonomies/cub-phylogeny.nwk", 190, 25),
        ("taxonomies/wordnet.is_a.txt", 57_888, 20),
        ("imagenet100/taxonomy.csv", 100, 13),
        ("animals12/taxonomy.csv", 12, 5),
        ("grocery/train", 81, 3),
    ],
)
def test_published_trees(data_dir, name, leaves, height):
    tree = Taxonomy.read(data_dir / name)
    assert (len(tree.leaves), tree.height) == (leaves, height)


def test_published_names(data_dir):
    tree = Taxonomy.read(
        data_dir / "imagenet100/taxonomy.csv", names=data_dir / "imagenet100/words.txt"
    )
    assert not any(re.fullmatch(r"n\d+", name) for name in tree.readable_names)


def test_a_workbook_shows_numbers_as_they_were_formatted(workbook):
    def pad(sheet):
        sheet["B2"].number_format = "000"

    file = workbook([["group", "name"], ["pets", 7], ["pets", 8.0]], pad)
    assert Taxonomy.read(file).leaves == ["007", "8"]


def test_support_values_are_no_names(read):
    apes = read("(((Pan:6,Homo:[&rate=1]6)98:3,'Gorilla gorilla':9)Homininae,Pongo[ref]:14);")
    assert apes.path("Homo") == ("Homininae", "Homo + Pan", "Homo")


def test_an_identifier_finds_its_class(read):
    stock = read("sku,group,name,colour\n17,Fruit,Banana,yellow\n18,Fruit,Kiwi,brown")
    assert stock.path(18) == ("Fruit", "Kiwi")
    assert read("Category\n7 - Drink > Tea\n8 - Drink > Milk").path(7) == ("Drink", "Tea")


def test_parents_need_no_rows_of_their_own(read):
    text = "id,name,parent_id\n1,Gala,7\n2,Fuji,7\n3,Kiwi,8"
    for columns in [None, ["id", "name", "parent_id"]]:
        assert read(text, columns=columns).path("Gala") == ("7", "1")


def test_a_name_may_start_with_a_quotation(read):
    assert read('Fruit\n  "Big" apples\n  Kiwi').leaves == ['"Big" apples', "Kiwi"]


def test_only_a_table_has_columns(read):
    with pytest.raises(InputError, match="no columns"):
        read("(a,b);", columns=[0, 1])
