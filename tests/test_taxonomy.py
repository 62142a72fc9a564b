import copy
import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from hiersim_nb import InputError, Taxonomy

FRUIT = Taxonomy.from_paths(["Fruit > Apple > Gala", "Fruit > Apple > Fuji", "Fruit > Kiwi"])


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **options):
        (tmp_path / "tree.csv").write_bytes(text.encode(encoding))
        return Taxonomy.read(tmp_path / "tree.csv", **options)

    return read


@pytest.mark.parametrize("seed", range(10))
def test_random_trees_give_ultrametric_costs_and_a_psd_prior(seed):
    rng = np.random.default_rng(seed)
    edges = [(int(rng.integers(node)), node) for node in range(1, 40)]
    tree = Taxonomy.from_edges(edges)
    assert tree == Taxonomy.from_edges(edges[::-1])
    cost = tree.cost_matrix(range(40))  # inner nodes too
    assert np.all(cost[:, None, :] <= np.maximum(cost[:, :, None], cost[None]))
    assert np.linalg.eigvalsh(1 - cost).min() > -1e-12
    assert np.array_equal(cost == 0, np.eye(40, dtype=bool))


@pytest.mark.parametrize("seed", range(30))
def test_every_node_has_a_label_that_finds_it(seed):
    rng = np.random.default_rng(seed)
    paths = [rng.choice(["a", "A", "b"], rng.integers(1, 5)) for _ in range(rng.integers(1, 9))]
    tree = Taxonomy.from_paths(paths)
    labels = [tree._directory.label(node) for node in range(len(tree.names))]
    assert list(tree._find(labels)) == list(range(len(tree.names)))


def test_a_taxonomy_is_an_immutable_value():
    assert pickle.loads(pickle.dumps(FRUIT)) == copy.deepcopy(FRUIT) == FRUIT
    assert len({FRUIT, FRUIT.subset(FRUIT.leaves)}) == 1
    with pytest.raises(dataclasses.FrozenInstanceError):
        FRUIT.names = ()
    FRUIT.leaves.clear()
    assert FRUIT.leaves == ["Fuji", "Gala", "Kiwi"]


def test_labels_are_found_in_any_spelling():
    shop = Taxonomy.from_paths(["Hats > Men", "Hats > Women", "Caf\u00e9 noir > Women"])
    assert shop.path("cafe\u0301_Noir > women") == ("Caf\u00e9 noir", "Women")
    assert list(shop._directory.one_spelling(np.array(["MEN", "Men", " men"]))) == ["Men"] * 3
    assert Taxonomy.from_paths([(1, 7.0)]).path(" 7") == ("1", "7")


def test_a_node_keeps_its_deepest_parent_and_a_cycle_is_named():
    with pytest.warns(UserWarning, match="several parents"):
        tree = Taxonomy.from_edges([("animal", "pet"), ("pet", "dog"), ("animal", "dog")])
    assert tree.path("dog") == ("animal", "pet", "dog")
    with pytest.raises(InputError, match="cycle: egg > hen > egg"):
        Taxonomy.from_edges([("hen", "egg"), ("egg", "hen")])


def test_a_very_deep_chain():
    assert Taxonomy.from_edges((i, i + 1) for i in range(5000)).cost_matrix([4999, 5000])[0, 1] > 0


def test_equally_deep_parents_tie_to_the_smallest_name():
    with pytest.warns(UserWarning, match="several parents") as caught:
        tree = Taxonomy.from_edges([("b", "x"), ("a", "x"), ("b", "y"), ("a", "y")])
    assert len(caught) == 1
    assert tree.path("x") == ("a", "x") and tree.names[0] == "root"


def test_other_ways_to_describe_a_tree():
    assert Taxonomy.from_dict({"Fruit": ["Apple", "Kiwi"], "Apple": ["Gala", "Fuji"]}) == FRUIT
    assert Taxonomy.from_dict({"Fruit": [{"Apple": ["Gala", "Fuji"]}, "Kiwi"]}) == FRUIT
    rows = [["Fruit", "Apple", "Gala"], ["Fruit", "Apple", "Fuji"], ["Fruit", None, "Kiwi"]]
    assert Taxonomy.from_paths(pd.DataFrame(rows, dtype="string")) == FRUIT


@pytest.mark.parametrize(
    "build",
    [
        lambda: Taxonomy.from_paths([]),
        lambda: Taxonomy.from_paths("Fruit"),
        lambda: Taxonomy.from_edges([("a", "b", "c")]),
        lambda: Taxonomy.from_edges([("a", "a")]),
        lambda: Taxonomy.from_dict({"dog": "pet"}),
        lambda: Taxonomy(("a", "b"), (-1, 1)),
        lambda: FRUIT.cost_matrix("Kiwi"),
    ],
)
def test_nonsense_is_refused(build):
    with pytest.raises(InputError):
        build()


def test_equal_inner_labels_cost_nothing():
    assert_allclose(FRUIT.cost_matrix(["Apple", "Fruit > Apple", "Gala"])[0], [0, 0, 0.5])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize(
    "text",
    [
        "Parent,Child\r\nFruit,Apple\r\n\r\nFruit,Kiwi\r\nApple,Gala\r\nApple,Fuji\r\n",
        "id,parent_id\nFruit,\nApple,Fruit\nKiwi,Fruit\nGala,Apple\nFuji,Apple",
        "Fruit,Apple\nFruit,Kiwi\nApple,Gala\nApple,Fuji",
        "My café\n\nlevel1,level2,level3\nFruit,Apple,Gala\nFruit,Apple,Fuji\nFruit,Kiwi,",
        "Fruit,Apple,Gala\nFruit,Apple,Fuji\nFruit,Kiwi",
    ],
)
def test_spellings_of_one_tree(read, text, delimiter, encoding):
    assert read(text.replace(",", delimiter), encoding) == FRUIT


def test_rank_tables_keep_their_names(read):
    assert read("a\nb,c\nb,d").leaves == ["a", "c", "d"]
    assert read("group,name\nx,NA\nx,None\nx,007").leaves == ["007", "NA", "None"]
    apes = read("genus,species,subspecies\nGorilla,gorilla,gorilla\nPan,paniscus,")
    assert apes.path("gorilla") == ("Gorilla", "gorilla", "gorilla")
    assert read("category,name\nHats,Women\nShirts,Women").leaves[0] == "Hats > Women"


@pytest.mark.parametrize(
    "text",
    [
        "subcategory,category\ncat,pet\ndog,pet\naudi,car",
        "species,family,genus\ncat,pet,\ndog,pet,\naudi,car,",
        "superclass,class,subclass\npet,,cat\npet,,dog\ncar,audi,",
        "grandparent,parent,child\npet,,cat\npet,,dog\ncar,audi,",
    ],
)
def test_ranks_in_any_order_and_under_edge_like_names(read, text):
    assert read(text) == Taxonomy.from_dict({"pet": ["cat", "dog"], "car": ["audi"]})


def test_a_top_node_without_children_stays(read):
    tree = Taxonomy.from_dict({"animal": ["pet"], "pet": ["cat"], "car": []})
    assert tree == read("parent,child\nanimal,pet\npet,cat\n,car") and tree.leaves == ["cat", "car"]


@pytest.mark.parametrize(
    "text",
    [
        "category,item\nFruit,Apple\n,Banana",
        "level1,level2,level3\nA,a,x\n,,y\nB,b,z\nC,c,w",
        "level1,level2,level3\nA,a,x\n,b,y\nB,c,z\nB,c,w",
    ],
)
def test_ranks_that_await_filling_from_above_are_refused(read, text):
    with pytest.raises(InputError, match="line 3: the first rank is blank"):
        read(text)


def test_a_row_without_its_first_rank_can_be_moved_left(read):
    assert read("level1,level2,level3\nA,a,x\nb,y\nA,c,z").path("y") == ("b", "y")


@pytest.mark.filterwarnings("error")
def test_a_class_with_only_the_last_rank_is_no_cause_for_a_warning(read):
    assert read("family,species\nCats,lynx\nCats,puma\n,empty").path("empty") == ("empty",)


def test_remarks_are_no_ranks(read):
    assert read("group,name,Notes\nx,a,checked\nx,b,").leaves == ["a", "b"]
    assert read("weight,child,parent\n1,a,x\n2,b,x").leaves == ["a", "b"]


@pytest.mark.parametrize("text", ["group,name\nx,Pet\nx,pet.", "parent,child\nx,Pet\npet,b"])
def test_a_name_spelled_two_ways_is_reported(read, text):
    with pytest.warns(UserWarning, match=r"(?i)different nodes: .pet / pet"):
        read(text)


def test_an_unfamiliar_header_is_reported(read):
    text = "Abteilung,Ware\nObst,Kiwi\nObst,Birne"
    with pytest.warns(UserWarning, match="line 1: took 'Abteilung'"):
        assert read(text).leaves == ["Birne", "Kiwi"]
    assert "Ware" in read(text, header=False).leaves


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a\nb\nc", "found no tree"),
        ("parent,child\n\nparent,child", "nothing below"),
        ("parent,child\na,b\nb,c\nc,a", "cycle"),
        ("parent,child\na,b\nc", "line 3"),
        ("group,name\na,b\na,c,d", "line 3 has more cells"),
        ("PK\x03\x04\x00", "not a text table"),
    ],
)
def test_bad_tables_name_the_file_and_the_cause(read, text, message):
    with pytest.raises(InputError, match=rf"tree\.csv.*{message}"):
        read(text)
