"""Sources in which a folder level, a column or a kind of file is easily taken for another."""

import json
import logging
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from hiersim_nb import InputError, Taxonomy, evaluate, predict_table, read_dataset, train

CASES = Path(__file__).parent / "cases" / "sources"
pytestmark = pytest.mark.filterwarnings("ignore:Without taxonomy", "ignore:With only one or two")


def paint(top, names):
    for k, name in enumerate(names):
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        pixels = np.random.default_rng(k).integers(256, size=(16, 16, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(top / name)
    return top


@pytest.fixture
def case(tmp_path):
    """Copies a case, and paints the photographs that it lists."""

    def copy(name):
        folder, _, inside = name.partition("/")
        top = shutil.copytree(CASES / folder, tmp_path / folder, dirs_exist_ok=True)
        if (listed := top / "photographs.lst").exists():
            paint(top, listed.read_text().splitlines())
        return top / (inside or "table.csv")

    return copy


@pytest.fixture
def table(tmp_path):
    def write(text, photographs=("a.jpg", "b.jpg", "c.jpg", "d.jpg")):
        (paint(tmp_path, photographs) / "table.csv").write_text(text)
        return tmp_path / "table.csv"

    return write


def offers(source, **options):
    """What each option of the refusal gives."""
    with pytest.raises(InputError) as caught:
        read_dataset(source, **options)
    found = [shlex.split(line) for line in re.findall(r"^  --(.*)", str(caught.value), re.M)]
    return {" ".join(offer): read_dataset(source, **dict([offer])) for offer in found}


def names(data):
    return set().union(*data.labels) if data.is_tagged else set(data.labels)


@pytest.mark.parametrize(
    ("name", "options", "n", "labels", "height"),
    [
        ("folders-plain-splits/photos", {}, 9, {"dune", "fen", "scree"}, 1),
        ("folders-prefixed-splits/photos", {"split": "all"}, 18, {"dune", "fen", "scree"}, 1),
        ("folders-recycle-bin/photos", {}, 12, {"hare", "jay", "stoat"}, 1),
        (
            "split-path-wrong-photo",
            {},
            12,
            {"harbour", "boat", "gull", "forest", "moss", "fern"},
            0,
        ),
        ("split-path-columns", {}, 18, {"hare", "jay", "stoat"}, 0),
        ("split-path-columns", {"image": "RelativePath,File"}, 18, {"hare", "jay", "stoat"}, 0),
        ("split-path-columns", {"image": "File,RelativePath"}, 18, {"hare", "jay", "stoat"}, 0),
        ("two-image-folders", {}, 12, {"rough", "smooth"}, 0),
        ("paths-from-parent/PanelSet-v1/table.csv", {}, 9, {"Dent", "Rust", "Scratch"}, 0),
        ("split-column", {}, 12, {"hare", "jay", "stoat"}, 0),
        ("split-column", {"split": "val"}, 3, {"hare", "jay", "stoat"}, 0),
        (
            "ranks-fine-first",
            {"label": "label,mid_label,broad_label"},
            16,
            {"Mugs", "Jugs", "Rakes", "Hoes"},
            3,
        ),
        ("label-paths", {}, 16, {"Mugs", "Jugs", "Rakes", "Hoes"}, 3),
        ("numeric-ranks", {}, 16, {"0", "1", "2", "3"}, 3),
        (
            "rank-spelling-value-case",
            {},
            6,
            {"Least weasel", "Pine marten", "Common jay", "Hooded crow"},
            2,
        ),
        (
            "rank-spelling-value-period",
            {},
            6,
            {"Least weasel", "Pine marten", "Common jay", "Hooded crow"},
            2,
        ),
        (
            "epithets-two-animals",
            {"tags": "species"},
            16,
            {"Fictus major", "Fictus albus", "Vana major", "Vana rubra"},
            0,
        ),
        ("coco-json/labels.json", {}, 8, {"hare", "stoat"}, 0),
        ("json-lines/metadata.jsonl", {}, 8, {"hare", "stoat"}, 0),
        *(
            (f"space-list/{x}.txt", {}, 16, {"0", "1", "2", "3"}, 0)
            for x in ["train", "with-advised-header", "with-space-header"]
        ),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_case_is_read(case, name, options, n, labels, height):
    data = read_dataset(case(name), **options)
    assert (len(set(data.paths)), names(data)) == (n, labels) and len(data) == n
    assert (data.taxonomy.height if data.taxonomy else 0) == height


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("epithets-one-photo", "'Vana major'.*Fictus major.*--tags 'species'"),
        (
            "tags-of-two-words",
            "'red fox' may be one tag or several.*--separator ,.*--separator ' '",
        ),
        ("cvat-xml/annotations.xml", "XML"),
        ("via-csv", "VGG Image Annotator"),
        ("tree-skos/tree.ttl", "RDF"),
        ("tree-obo/tree.obo", "OBO"),
        ("tree-yaml/tree.yaml", "YAML"),
    ],
)
@pytest.mark.parametrize("renamed", [False, True])
def test_a_case_is_refused_with_its_cause(case, name, message, renamed):
    file = case(name)
    with pytest.raises(InputError, match=message):
        (Taxonomy.read if "tree" in name else read_dataset)(
            file.rename(file.with_suffix(".txt")) if renamed else file
        )


def test_a_refusal_offers_what_works(case):
    found = offers(case("folders-site-species/photos"))
    by_site = found["folders group,label"]
    assert (len(names(by_site)), set(by_site.groups)) == (3, {"Marsh", "Quarry", "Ridge"})
    assert len(names(found["folders rank,label"])) == 9
    ranks = offers(case("ranks-unknown-headings"))["label masterCategory,subCategory,articleType"]
    assert ranks.taxonomy.path("Mugs") == ("Home", "Kitchen", "Mugs")
    assert names(offers(case("flags-as-tags"))["label Animal"]) == {"hare", "jay", "stoat"}
    with pytest.warns(UserWarning, match="20 cells of -1"):
        assert "tags Dent,Scratch,Rust,Crack" in offers(case("uncertain-minus-one"))


@pytest.mark.parametrize(
    "layout",
    [
        "{site}/{kind}",
        "{kind}/{site}",
        "2024/{site}/{kind}",
        "train/{site}/{kind}",
        "{kind}/images",
        "{site}/cam1/{kind}",
    ],
)
def test_sites_are_never_taken_for_taxa(tmp_path, layout):
    pairs = [(site, kind) for site in ["north", "south"] for kind in ["fox", "hare", "jay"]]
    top = paint(tmp_path, [layout.format(site=s, kind=k) + f"/{s}.jpg" for s, k in pairs])
    assert {"fox", "hare", "jay"} in [names(data) for data in offers(top).values()]


def test_a_class_may_be_called_train(tmp_path):
    assert names(read_dataset(paint(tmp_path, ["train/a.jpg", "bus/b.jpg"]))) == {"bus", "train"}
    top = paint(tmp_path / "more", [f"{k}/{s}/a.jpg" for k in "xy" for s in ["Training", "valid"]])
    assert [path.parent.name for path in read_dataset(top).paths] == ["Training"] * 2


@pytest.mark.parametrize(
    ("name", "sizes"),
    [("folders-prefixed-splits/photos", (9, 9, 18)), ("split-column", (12, 6, 21))],
)
def test_each_job_takes_its_own_split(case, hiersim, tmp_path, name, sizes):
    said = hiersim("train", source := case(name), "--features", "color", "--out", tmp_path / "m")
    assert f"Trained on {sizes[0]} images" in said.stdout and "took the split" in said.stderr
    assert evaluate(tmp_path / "m", source)["n_images"] == sizes[1]
    assert (
        len(predict_table(tmp_path / "m", source, split="test" if "folders" in name else "holdout"))
        == sizes[1]
    )
    assert len(predict_table(tmp_path / "m", source)) == sizes[2]
    with pytest.raises(InputError, match=r"has the splits .*train"):
        train(source, features="color", split="spring")


@pytest.mark.parametrize(
    "column", ["Usage,Training,PublicTest", "is_training_img,1,0", "data set,train,valid"]
)
def test_a_column_of_splits_under_any_heading(table, column):
    heading, a, b = column.split(",")
    file = table(f"image,label,{heading}\na.jpg,x,{a}\nb.jpg,y,{a}\nc.jpg,x,{b}")
    assert read_dataset(file).labels == ["x", "y"]
    with pytest.raises(InputError, match="has the splits '0', '2'"):
        read_dataset(table("image,label,partition\na.jpg,x,0\nb.jpg,y,2"))


def test_splits_beside_a_folder_without_labels(tmp_path):
    files = [f"seg_{s}/seg_{s}/{k}/a.jpg" for s in ["train", "test"] for k in "xy"]
    assert read_dataset(paint(tmp_path, [*files, "seg_pred/a.jpg"])).labels == ["x", "y"]


@pytest.mark.parametrize(
    "text",
    [
        "label\na.jpg,A/B/x\nb.jpg,A/B/y\nc.jpg,C/D/z",
        "class_id,superclass_id\na.jpg,1,7\nb.jpg,2,7\nc.jpg,3,8",
    ],
)
def test_a_tree_that_the_table_holds_is_used(table, text):
    data = read_dataset(table(f"image,{text}"))
    assert np.argsort(data.taxonomy.cost_matrix(data.labels)[1]).tolist() == [1, 0, 2]


def test_flags_beside_a_species_code_are_no_tags(table):
    file = table(
        "File,Favourite,Reviewed,Species code\na.jpg,1,0,VUVU\nb.jpg,0,1,LELE\nc.jpg,1,1,LELE"
    )
    assert names(offers(file)["label Species code"]) == {"VUVU", "LELE"}


def test_spellings_make_no_other_split_or_rank(table):
    file = table("image,label,split\na.jpg,x,TRAIN\nb.jpg,y,train.\nc.jpg,y,Train\nd.jpg,x,test")
    assert read_dataset(file).labels == ["x", "y", "y"]
    tree = Taxonomy.read(table("family,species\nCrows,jay\nCROWS,rook\nCrows.,chough\nCrows,raven"))
    assert (tree.names[0], tree.height) == ("Crows", 1)


def test_blank_frames_are_a_class_and_a_placeholder_is_none(case):
    with pytest.warns(UserWarning, match="skipped 4 of 20"):
        data = read_dataset(case("blank-frames"))
    assert names(data) == {"Fictus major", "Vana rubra", "blank", "Aves"}
    assert data.taxonomy.readable(["Vana rubra"]) == ["Red Vane"]
    assert Taxonomy.from_paths(["Vana > rubra", "Vana > alba"]).path("Vana rubra")[-1] == "rubra"


def test_a_class_is_its_whole_path(table):
    rows = "a.jpg,Hats,Other\nb.jpg,Hats,Caps\nc.jpg,Shoes,Other\nd.jpg,Shoes,Boots"
    labels = read_dataset(table(f"image,category,subcategory\n{rows}")).labels
    assert labels == ["Hats > Other", "Caps", "Shoes > Other", "Boots"]


@pytest.mark.parametrize(
    "labels", [["dog > 5 kg", "dog"], ["<b>a</b>", "<b>c</b>"], ["/m/1", "/m/2"]]
)
def test_not_every_label_with_a_mark_is_a_path(table, labels):
    assert read_dataset(table("image,label\na.jpg,{}\nb.jpg,{}".format(*labels))).labels == labels


def test_several_columns_make_one_group(case):
    assert len(set(read_dataset(case("two-group-columns"), group="site,camera").groups)) == 8


def test_names_that_count_from_one_are_refused(case):
    with pytest.raises(InputError, match="class 0 has no name, and name 4 has no class"):
        Taxonomy.read(tree := case("names-from-one/tree.csv"), names=tree.with_name("classes.txt"))


def test_darwin_core(case):
    tree = Taxonomy.read(case("tree-subspecies/tree.csv"))
    assert tree.path("Vana rubra minor")[-3:] == ("Vana", "Vana rubra", "Vana rubra minor")
    tree = Taxonomy.read(case("tree-synonyms/tree.csv"))
    assert len(tree.leaves) == 3 and tree.path("Fictus ruber")[-1] == "Vana rubra"
    assert len(Taxonomy.read(case("tree-unquoted-tabs/tree.tsv")).leaves) == 3


def test_quotation_marks_between_tabs_join_no_rows(table):
    text = 'image\tlabel\tnotes\na.jpg\tpan\t"big\nb.jpg\t"x, ""y"""\t\nc.jpg\tpot\t5"'
    assert read_dataset(table(text)).labels == ["pan", 'x, "y"', "pot"]


def test_two_places_never_become_one_file(table, tmp_path):
    file = table("folder,file,tags\nx,a.jpg,sea\ny,a.jpg,sky")
    with pytest.raises(InputError, match="lines 2 and 3 differ in 'folder'"):
        read_dataset(file)
    root = paint(tmp_path / "far/away", ["x/a.jpg", "y/a.jpg"])
    assert read_dataset(file, root=root).paths == [root / "x/a.jpg", root / "y/a.jpg"]
    file = table("trip,file,tags\n,a.jpg,sea\nlate,a.jpg,sky", ["late/a.jpg"])
    assert read_dataset(file).labels == [["sea"], ["sky"]]
    frame = pd.DataFrame({"dir": ["x", "y"], "file": "a.jpg", "label": ["p", "q"]})
    assert train(frame, root=root, features="color", method="ridge")[-1].report_.n_images == 2


def test_a_camera_traps_json(table):
    images = [{"id": x, "file_name": f"{x}.jpg", "location": x < "c"} for x in "abcd"]
    marks = [
        {"image_id": x, "category_id": k} for x, k in zip("aabcd", [1, 1, 2, 0, 2], strict=True)
    ]
    kinds = [{"id": k, "name": x} for k, x in enumerate(["empty", "fox", "hare"])]
    file = table(json.dumps({"images": images, "annotations": marks, "categories": kinds}))
    data = read_dataset(file, group="location")
    assert (data.labels, len(set(data.groups))) == (["fox", "hare", "empty", "hare"], 2)
    with pytest.raises(InputError, match="it is JSON, but neither"):
        read_dataset(table('[{"data": {"image": "a.jpg"}, "annotations": []}]'))


def test_what_is_not_used_is_named(case, table, caplog):
    with caplog.at_level(logging.INFO, "hiersim_nb"):
        read_dataset(case("two-group-columns"))
        read_dataset(case("folders-recycle-bin/photos"))
        Taxonomy.read(case("tree-unquoted-tabs/tree.tsv"))
    unused = [message.partition("Not used: ")[2] for message in caplog.messages]
    assert unused == ["'site', 'camera'", "'#recycle'", "'namePublishedIn'"]


@pytest.mark.parametrize(
    "photographs",
    [
        ["fox/2020-01-01/a.jpg", "fox/2020-01-03/a.jpg", "hare/2020-02-01/a.jpg"],
        ["fox/seq001/a.jpg", "fox/seq002/a.jpg", "hare/seq003/a.jpg"],
        ["Site 1/fox/a.jpg", "Site 2/hare/a.jpg"],
        ["fox/DCIM/100RECNX/a.jpg", "hare/DCIM/100RECNX/a.jpg"],
        ["n/fox/b1/a.jpg", "n/hare/b2/a.jpg", "s/fox/b3/a.jpg", "s/hare/b4/a.jpg"],
    ],
)
def test_dates_and_numbered_series_are_no_taxa(tmp_path, photographs):
    found = offers(paint(tmp_path, photographs))
    assert {"fox", "hare"} in map(names, found.values())


def test_a_tree_below_sites_is_offered(tmp_path):
    kinds = ["birds/jay", "birds/owl", "mammals/fox"]
    top = paint(tmp_path, [f"{site}/{kind}/a.jpg" for site in "ns" for kind in kinds])
    assert offers(top)["folders group,rank,rank"].taxonomy.path("jay") == ("birds", "jay")


@pytest.mark.parametrize("rest", ["1 2 3 4", "train"])
def test_further_columns_of_a_list_are_no_part_of_the_class(table, rest):
    assert read_dataset(table("a.jpg red fox\nb.jpg hare")).labels == ["red fox", "hare"]
    with pytest.raises(InputError, match="needs a header"):
        read_dataset(table(f"a.jpg fox {rest}\nb.jpg hare {rest}"))


def test_files_in_split_folders_are_no_column_of_splits(table):
    files = ["train/a.jpg", "train/b.jpg", "test/c.jpg"]
    assert len(read_dataset(table("image,label\n" + ",x\n".join(files) + ",y", files))) == 3


def coco(kinds, **more):
    images = [{"id": k, "file_name": f"{'abc'[k]}.jpg", **more} for k in range(len(kinds))]
    marks = [{"image_id": k, "category_id": k} for k in range(len(kinds))]
    kinds = [{"id": k, "name": b, "supercategory": a} for k, (a, b) in enumerate(kinds)]
    return json.dumps({"images": images, "annotations": marks, "categories": kinds})


def test_cocos_classes_come_from_its_annotations(table):
    data = read_dataset(table(coco([("bird", "jay"), ("mammal", "fox")], label="2019")))
    assert data.labels == ["jay", "fox"]
    twins = table(coco([("bird", "crane"), ("machine", "crane"), ("bird", "jay")]))
    with pytest.raises(InputError, match="--label supercategory,label"):
        read_dataset(twins)
    assert len(names(read_dataset(twins, label="supercategory,label"))) == 3


def test_json_lines_take_the_options_of_a_table(table):
    source = table('{"url": "a.jpg", "label": "jay"}\n{"url": "b.jpg", "label": "fox"}')
    with pytest.raises(InputError, match="--image url"):
        read_dataset(source)
    assert read_dataset(source, image="url").labels == ["jay", "fox"]
    with pytest.raises(InputError, match="no 'label' or 'tags'"):
        read_dataset(
            table('{"file": "a.jpg", "boxes": {"x": [1]}}\n{"file": "b.jpg", "boxes": {}}')
        )


def test_a_repeated_na_is_missing_as_readr_writes_it(table):
    with pytest.warns(UserWarning, match="skipped 2 of 3 photographs, whose label is blank or NA"):
        assert read_dataset(table("image,label\na.jpg,NA\nb.jpg,fox\nc.jpg,NA")).labels == ["fox"]
    tagged = read_dataset(table("image,tags\na.jpg,NA\nb.jpg,sea;sky\nc.jpg,NA"))
    assert tagged.labels == [[], ["sea", "sky"], []]
    tree = Taxonomy.read(table("level1,level2,level3\nA,NA,x\nB,NA,y\nB,c,z"))
    assert tree.path("x") == ("A", "x")


def test_na_is_a_name_among_codes_and_in_a_review(table):
    for text in [
        "image,label\na.jpg,NA\nb.jpg,EU\nc.jpg,NA",
        "image,label,picked\na.jpg,NA,audit\nb.jpg,fox,audit\nc.jpg,NA,audit",
    ]:
        assert read_dataset(table(text)).labels[::2] == ["NA", "NA"]


def test_labels_whose_first_rank_is_written_once_are_refused(table):
    text = "image,family,species\na.jpg,Felidae,bobcat\nb.jpg,,puma\nc.jpg,Canidae,fox\nd.jpg,,wolf"
    with pytest.raises(InputError, match="each 'family' only once"):
        read_dataset(table(text))


def test_a_list_of_species_with_common_names_is_a_flat_tree(table):
    tree = Taxonomy.read(table("scientific_name,common_name\nVana rubra,Red one\nVana alba,Pale"))
    assert tree.height == 1 and tree.readable(tree.leaves) == ["Pale", "Red one"]


def test_a_group_above_the_families_of_a_checklist_is_a_rank(table):
    text = "group,family,scientific_name\nBirds,Aidae,A b\nBirds,Cidae,C d\nMammals,Eidae,E f"
    assert Taxonomy.read(table(text)).path("C d") == ("Birds", "Cidae", "C d")


def test_shopifys_verticals(table):
    rows = [["aa", "Apparel", None], ["aa-1", "Hats", "aa"], ["aa-2", "Socks", "aa"]]
    records = [dict(zip(["id", "name", "parent_id"], row, strict=True)) for row in rows]
    text = json.dumps({"version": "1", "verticals": [{"name": "Apparel", "categories": records}]})
    tree = Taxonomy.read(table(text))
    assert tree.readable(tree.leaves) == ["Hats", "Socks"]


def test_the_headings_of_markdown_are_no_names(tmp_path):
    (tmp_path / "tree.md").write_text("# Animals\n## Mammals\n- fox\n- hare\n## Birds\n- jay")
    with pytest.raises(InputError, match="Markdown"):
        Taxonomy.read(tmp_path / "tree.md")
