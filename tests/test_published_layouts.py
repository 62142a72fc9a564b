"""Small files in the layouts that people really publish, and the options that a refusal offers."""

import json
import re
import shlex
import shutil
import warnings
from pathlib import Path

import pytest
from PIL import Image

from hiersim_nb import InputError, Taxonomy, load, read_dataset, save
from hiersim_nb._io.label_tables import table_rows
from hiersim_nb.decision import WhitenedKernelRidge

CASES = Path(__file__).parent / "cases"
PETS = ["Animals > Birds > robin", "Animals > Birds > wren", "Animals > fox"]


def shown(tree):
    """The path to each leaf, in readable names."""
    names = dict(zip(tree.names, tree.readable_names or tree.names, strict=True))
    return sorted(" > ".join(map(names.get, tree.path(leaf))) for leaf in tree.leaves)


@pytest.fixture(autouse=True)
def strict(request):
    allowed = request.node.get_closest_marker("filterwarnings")
    with warnings.catch_warnings(action=None if allowed else "error"):
        yield


@pytest.fixture
def write(tmp_path):
    for name in "abc":
        shutil.copy(CASES / "tables" / f"{name}.png", tmp_path)

    def write(text, encoding="utf-8"):
        (tmp_path / "file.txt").write_bytes(text.encode(encoding))
        return tmp_path / "file.txt"

    return write


@pytest.mark.parametrize(
    ("name", "leaves", "height", "label", "end"),
    [
        ("id-before-path.txt", 4, 3, "gid://shopify/TaxonomyCategory/gd-1-2", "Tools > Spades"),
        ("parent-taxon-id.csv", 3, 2, "Boletus edulis", "100 > 120 > 121"),
        ("darwin-core-checklist.csv", 4, 5, "Esox lucius", "Esox > Esox lucius Linnaeus, 1758"),
        ("coco-categories.json", 4, 2, 3, "tool > rake"),
        ("open-images.json", 3, 2, "/x/pear", "/x/top > /x/fruit > /x/pear"),
        ("lightroom-keywords.txt", 4, 2, "red fox", "WILDLIFE > mammals > fox"),
        ("bar-paths.txt", 4, 3, "Blue tit", "Wildlife > Birds > Blue tit"),
        ("r-missing-values.csv", 2, 5, "aluco", "Strigidae > Strix > aluco"),
        ("outline-with-arrow.txt", 4, 2, "> 5 kg", "Dogs > > 5 kg"),
        ("repeated-names.csv", 800, 4, "genus11 > sp.", "family1 > genus11 > sp."),
        ("merged-column.xlsx", 2, 1, "root", ""),
    ],
)
def test_trees(name, leaves, height, label, end):
    tree = Taxonomy.read(CASES / "trees" / name)
    assert (len(tree.leaves), tree.height) == (leaves, height)
    assert " > ".join(tree.path(label)).endswith(end)


@pytest.mark.parametrize(
    "text",
    [
        "ID,ParentID,Title\n1,0,Animals\n2,1,Birds\n3,2,robin\n4,2,wren\n5,1,fox",
        "tax_id\tparent_tax_id\trank\ttax_name\n1\t1\ta\tAnimals\n2\t1\tb\tBirds\n3\t2\tc\trobin\n"
        "4\t2\tc\twren\n5\t1\tc\tfox",
        ",code,broader,term\n0,1,,Animals\n1,2,1.0,Birds\n2,3,2.0,robin\n3,4,2.0,wren\n4,5,1.0,fox",
        "id,name,parent_id,parent_name\n1,Animals,NULL,\n2,Birds,1,Animals\n3,robin,2,Birds\n"
        "4,wren,2,Birds\n5,fox,1,Animals",
        "taxonID,parentNameUsageID,acceptedNameUsageID,scientificName\n1,,1,Animals\n2,1,,Birds\n"
        "3,2,,robin\n4,2,,wren\n5,1,,fox\n6,,5,Vulpes",
        "taxon_id,ancestry,rank,name,active\n1,,a,Animals,true\n2,1,b,Birds,true\n"
        "3,1/2,c,robin,true\n4,1/2,c,wren,true\n5,1,c,fox,true",
        "id,path,name\n1,1,Animals\n2,1.2,Birds\n3,1.2.3,robin\n4,1.2.4,wren\n5,1.5,fox",
        "class_id,class_name,superclass_id,superclass_name,top_group\n"
        "0,robin,0,Birds,Animals\n1,wren,0,Birds,Animals\n2,fox,,,Animals",
        "name,lineage\nrobin,Animals; Birds\nwren,Animals; Birds\nfox,Animals",
        "id,category\n1,Animals/Birds/robin\n2,Animals/Birds/wren\n3,Animals/fox",
        "sku,full_path,x\na,Animals::Birds::robin,red\nb,Animals::Birds::wren,\nc,Animals::fox,",
        "Animals\\Birds\\robin\nAnimals\\Birds\\wren\nAnimals\\fox",
        "Animals.Birds.robin\nAnimals.Birds.wren\nAnimals.fox",
        "1. Animals > Birds > robin\n2. Animals > Birds > wren\n3. Animals > fox",
        "group,kind,name,mass\ntext,text,text,(g)\nAnimals,Birds,robin,18\nAnimals,Birds,wren,9\n"
        "Animals,,fox,6000",
        "l1,l2,l3\nAnimals,Birds,robin\nAnimals,Birds,wren\nAnimals,fox,N/A",
        "Order,Code,Parent,Description\n71,A,,Animals\n72,B,A,Birds\n73,C,B,robin\n74,D,B,wren\n"
        "75,E,A,fox",
        "kingdom,class,species\nAnimals,Birds,robin\nAnimals,Birds,wren\nAnimals,NA,fox",
        "| level 1 | level 2 | level 3 |\n|---|---|---|\n| Animals | Birds | robin |\n"
        "| Animals | Birds | wren |\n| Animals | fox | |",
        '[{"id": "/m/0", "name": "Animals", "child_ids": ["/m/1", "/m/4"]}, {"id": "/m/1", "name": '
        '"Birds", "child_ids": ["/m/2", "/m/3"]}, {"id": "/m/2", "name": "robin"}, '
        '{"id": "/m/3", "name": "wren", "child_ids": []}, {"id": "/m/4", "name": "fox"}]',
        '{"1": {"name": "Animals", "children": [2, 5]}, '
        '"2": {"name": "Birds", "children": [3, 4]}, '
        '"3": {"name": "robin"}, "4": {"name": "wren"}, "5": {"name": "fox"}}',
        '{"Animals": {"children": ["Birds", "fox"]}, "Birds": {"children": ["robin", "wren"]}}',
        '{"info": {}, "images": [{"id": 1}], "categories": [{"id": 1, "name": "robin", "class": '
        '"Birds", "kingdom": "Animals"}, {"id": 2, "name": "wren", "class": "Birds", "kingdom": '
        '"Animals"}, {"id": 3, "name": "fox", "kingdom": "Animals"}]}',
        "((robin:[&rate=1]0.1,wren[a]:2)Birds,fox)Animals;",
        "#NEXUS\nBEGIN TAXA;\n TAXLABELS robin wren fox;\nEND;\nBEGIN TREES;\n TRANSLATE\n"
        "  1 robin,\n"
        "  2 'wren',\n  3 fox\n ;\n TREE * one [&lnP=-3] = [&R] ((1:1,2:1)Birds,3)Animals;\nEND;",
    ],
    ids=lambda text: text[:30],
)
def test_other_trees_of_those_kinds(write, text):
    assert shown(Taxonomy.read(write(text))) == PETS


@pytest.mark.parametrize(
    "header",
    [
        "Order,Family,Common name",
        "Category,Subcategory,Item Description",
        "Category,Subcategory,Full Name",
        "Brand,Product,Model Number",
        "Department,Category,Subcategories",
        "Parent Category,Child Category,Product",
        "Parent,Child,Item",
        "Department Description,Class Description,Item Description",
        "Family,Scientific name,Cultivar",
    ],
)
def test_no_rank_is_lost_for_its_heading(write, header):
    rows = ["Food,Fruit,Apple", "Food,Fruit,Pear", "Food,Dairy,Milk", "Home,Light,Lamp"]
    tree = Taxonomy.read(write("\n".join([header, *rows])))
    assert tree == Taxonomy.from_paths(row.split(",") for row in rows)


@pytest.mark.parametrize(
    "text",
    [
        "col:ID,col:parentID,col:status,col:scientificName\nA,,accepted,Panthera\n"
        "B,A,accepted,Panthera leo\nC,A,accepted,Panthera onca\nD,B,synonym,Felis leo",
        "taxonKey,scientificName,acceptedTaxonKey,genus,species\n1,Panthera leo,1,Panthera,"
        "Panthera leo\n2,Panthera onca,2,Panthera,Panthera onca\n"
        "3,Felis leo,1,Panthera,Panthera leo",
    ],
)
def test_a_synonym_is_no_class(write, text):
    tree = Taxonomy.read(write(text))
    assert shown(tree) == ["Panthera > Panthera leo", "Panthera > Panthera onca"]
    assert tree.readable(["Felis leo"]) == ["Panthera leo"]


@pytest.mark.parametrize(
    ("text", "option"),
    [
        ("image,species,species2\na,deer,\nb,deer,boar", "--tags species,species2"),
        ('image,labels\na,"cat,dog"\nb,cat', "--tags labels"),
        ("Id,Target\na,16 0\nb,5", "--tags Target"),
        ("image,class,common_name\na,Aves,Wren\nb,Aves,Robin\nc,Aves,Wren", "--label common_name"),
    ],
)
def test_two_likely_readings_are_refused(write, text, option):
    with pytest.raises(InputError, match=option):
        read_dataset(write(text))


def test_a_column_that_cuts_across_taxa_is_no_rank(write):
    text = "species,type,genus,family\na,sea,g,f\nb,sky,g,f\nc,sea,h,f\nd,sky,h,f"
    assert Taxonomy.read(write(text)) == Taxonomy.from_dict(
        {"f": {"g": ["a", "b"], "h": ["c", "d"]}}
    )


def test_synonyms_survive_a_subset_and_a_model_file(tmp_path):
    tree = Taxonomy.read(CASES / "trees" / "lightroom-keywords.txt").subset(["red fox", "wren"])
    save(
        WhitenedKernelRidge(tree).fit([[0], [1], [2], [3]] * 3, tree.leaves * 6), tmp_path / "model"
    )
    again = load(tmp_path / "model").taxonomy
    assert again.path("Aves") == ("WILDLIFE", "birds") and again.path("Vulpes vulpes")[-1] == "fox"
    with pytest.raises(InputError, match="Not in the taxonomy"):
        again.path("Erithacus rubecula")


@pytest.mark.parametrize(
    ("text", "leaves"),
    [
        ("a,b\nb,c", ["c"]),
        ("a -> b\nb -> c\nb -> d", ["c", "d"]),
        ("Canis lupus\nCanis latrans", ["latrans", "lupus"]),
        ("1,0,pet\n2,1,cat\n3,1,dog", ["2", "3"]),
        ("Gala,Apple,Fruit\nFuji,Apple,Fruit\nHayward,Kiwi,Fruit", ["Fuji", "Gala", "Hayward"]),
        ("Regal,Ware,Preis\nObst,Kiwi,2\nObst,Feige,3", ["Feige", "Kiwi"]),
        ("id,category_code\n1,food.fruit.fig\n2,food.dairy.milk", ["milk", "fig"]),
        ("colour,aisle,ware\nred,x,a\nblue,x,b\nred,y,c\nblue,y,d", ["a", "b", "c", "d"]),
        ("shop,category\nx,a > b\ny,a > c", ["b", "c"]),
        ("family,habitat,genus\nf,sea,a\nf,sky,b\ng,sea,c\ng,sky,d", ["a", "b", "c", "d"]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*several parents")
def test_each_option_of_a_refusal_works(hiersim, write, text, leaves):
    message = hiersim("taxonomy", file := write(text), status=2).stderr
    offers = re.findall(r"^  (--.*)\n    \((.*)\) gives (\d+) leaves", message, re.M)
    assert re.search(r"[Ll]ine \d is", message)
    results = []
    for option, python, count in offers:
        assert f"\n{count} leaves" in hiersim("taxonomy", file, *shlex.split(option)).stdout
        results.append(eval(f"Taxonomy.read(file, {python})").leaves)
    assert leaves in results


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("one-hot-classes.csv", ["class_0", "class_1", "class_2"]),
        ("one-hot-tags.csv", [["tag_0"], ["tag_1"], ["tag_2"]]),
        ("numbered-ranks.csv", ["cat", "dog", "oak"]),
        ("two-label-columns.csv", [["sky", "sea"], ["sky", "tree"], ["sea", "boat"]]),
        ("no-extension.csv", [["fog", "forest"], ["sun", "river"], ["forest", "river"]]),
        ("label-studio-tags.csv", [["fox"], ["fox", "snow"], ["snow"]]),
        ("python-tuples.csv", [["cat", "dog"], ["cat"], ["dog"]]),
        ("cp1250.csv", ["łoś", "żubr", "kůň"]),
        ("cp1251.csv", ["кошка", "собака", "лось"]),
    ],
)
@pytest.mark.filterwarnings("error", "ignore:.*read as Windows-125")
def test_tables(name, labels):
    data = read_dataset(CASES / "tables" / name)
    assert data.labels == labels and [path.name for path in data.paths] == [
        "a.png",
        "b.png",
        "c.png",
    ]


def test_keywords_keep_their_paths():
    assert read_dataset(CASES / "tables" / "keyword-paths.csv").labels == [
        ["Wildlife > Birds > Robin", "Places > Coast"],
        ["Wildlife > Mammals > Fox"],
        ["People > Robin"],
    ]


def test_ranks_give_a_table_its_tree(write):
    numbered = read_dataset(CASES / "tables" / "numbered-ranks.csv")
    assert numbered.taxonomy.path("dog") == ("animal", "pet", "dog")
    with pytest.warns(UserWarning, match="skipped 1 of 3 photographs.* line 4"):
        sheet = read_dataset(CASES / "tables" / "field-sheet.csv")
    assert sheet.labels == ["Oithona nana", "Oithona"] and sheet.groups is None
    assert sheet.taxonomy.path("Oithona") == ("copepods", "Oithona")
    epithets = read_dataset(write("image,genus,species\na,Parus,major\nb,Picoides,major"))
    assert epithets.labels == ["Parus major", "Picoides major"]


def test_ranks_that_disagree_split_no_class(write):
    text = "image,family,species\na,Canidae,Red fox\nb,Canids,Red fox\nc,Canidae,Wolf"
    with pytest.raises(InputError, match="both 'Canidae > Red fox', 'Canids > Red fox'"):
        read_dataset(write(text))
    gap = read_dataset(write(text.replace("Canids", "")))
    assert gap.labels == ["Red fox", "Red fox", "Wolf"] and gap.taxonomy.height == 1


@pytest.mark.parametrize(
    ("name", "option", "labels"),
    [
        ("spaces-under-labels.csv", {"tags": "labels"}, [["mould"], ["mould", "wilt"], ["wilt"]]),
        ("one-tag-with-a-space.csv", {"separator": ","}, [["polar bear"], ["ice"]]),
    ],
)
def test_a_refusal_names_the_option_that_settles_it(name, option, labels):
    with pytest.raises(InputError, match=f"--{next(iter(option))}"):
        read_dataset(CASES / "tables" / name)
    assert read_dataset(CASES / "tables" / name, **option).labels == labels


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        (
            (CASES / "tables" / "label-studio-choice.csv").read_text(),
            [["fox"], ["fox", "snow"], ["snow"]],
        ),
        ("image,label1,label2\na,pet,cat\nb,pet,dog", ["cat", "dog"]),
        ("image,label1,label2\na,pet,cat\nb,pet,dog", [["pet", "cat"], ["pet", "dog"]]),
        ("file,breed,is_valid\na,pug,0\nb,beagle,1", ["pug", "beagle"]),
    ],
)
def test_each_option_of_a_refused_table_works(write, text, labels):
    with pytest.raises(InputError, match=r"The columns are .* line 2 is") as caught:
        read_dataset(file := write(text))
    offers = [shlex.split(line) for line in re.findall(r"^  --(.*)", str(caught.value), re.M)]
    assert labels in [read_dataset(file, **dict([offer])).labels for offer in offers]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        (
            "ImageID,Source,LabelName,Confidence\na,v,/m/1,1\na,v,/m/2,0\nb,v,/m/2,1",
            [["/m/1"], ["/m/2"]],
        ),
        ("image,label,confidence\na,cat,0.9\nb,dog,0.75", ["cat", "dog"]),
        ("image,label,confidence\na,cat,0.9\nb,dog,0.8\nb,dog,0.7", ["cat", "dog"]),
        ("image,species_1,species_2\na,deer,\nb,deer,boar", [["deer"], ["deer", "boar"]]),
        ("image,label,width\nstring,string,int\na,cat,4\nb,dog,4", ["cat", "dog"]),
        ('image,labels\na,"[""x y"", ""caf\\u00e9""]"\nb,[]', [["x y", "café"], []]),
        ("image,label\na,['cat']\nb,['dog']", ["cat", "dog"]),
        ('image,tags\na,"[1, 2]"\nb,[3 4]', [["1", "2"], ["3", "4"]]),
        (
            'image,tags\na,"[""men\'s hat"", \'a, b\']"\nb,(none)',
            [["men's hat", "a, b"], ["(none)"]],
        ),
        ('image,label\na,"12"" , round"\nb,"x" ', ['12" , round', "x"]),
        ("image,label,notes\na,cat," + "x" * 140_000, ["cat"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_other_tables_of_those_kinds(write, text, labels):
    assert read_dataset(write(text)).labels == labels


def test_a_slip_among_numbered_indicators_is_no_tag(write):
    with pytest.raises(InputError, match="line 3: 'tag_0' is 'maybe'"):
        read_dataset(write("image,tag_0,tag_1\na,1,0\nb,maybe,1\nc,0,1"))


def test_a_checklist_keeps_a_species_however_it_is_typed(write):
    names = ["Perca\xa0flavescens L.", "Perca Schrenkii", "Perca fluviatilis"]
    text = "language,genus,scientificName\n" + "".join(f"en,Perca,{name}\n" for name in names)
    assert Taxonomy.read(write(text)).leaves == sorted(names)


def test_missing_values_from_r(write):
    with pytest.warns(UserWarning, match="skipped 1 of 3"):
        data = read_dataset(write('"","image","label"\n"1","a","NA"\n"2","b",NA\n"3","c","x"'))
    assert data.labels == ["NA", "x"]


def test_a_name_without_an_extension_must_fit_one_file(write, tmp_path):
    (tmp_path / "a.txt").touch()
    assert read_dataset(write("id,label\na,x")).paths == [tmp_path / "a.png"]
    (tmp_path / "a.jpg").touch()
    with pytest.raises(InputError, match=r"line 2: 'a' may be any of .*a\.jpg.*a\.png"):
        read_dataset(write("id,label\na,x"))


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("gb18030", ["苹果", "香蕉"]),
        ("cp932", ["ねこ", "いぬ"]),
        ("cp1252", ["Äpfel", "Gemüse"]),
        ("cp1252", ["pêche", "hérisson"]),
    ],
)
def test_a_guessed_encoding_is_named_with_a_label(write, encoding, names):
    file = write("image,label\na,{}\nb,{}".format(*names), encoding)
    with pytest.warns(UserWarning, match=f"read as .*, as in '{names[0]}'.*--encoding"):
        assert read_dataset(file).labels == names
    assert read_dataset(file, encoding=encoding).labels == names


def test_an_encoding_that_is_not_guessed_is_never_misread_in_silence(write):
    with pytest.warns(UserWarning, match="read as .*, as in 'Ku.'"):
        read_dataset(write("image,label\na,Kuş\nb,Kedi", "cp1254"))


@pytest.mark.filterwarnings("ignore")
def test_every_command_takes_the_options_and_says_what_it_understood(hiersim, write, tmp_path):
    file = write("Resim,Üst,Tür\n" + "a.png,kuş,ağaç\nb.png,kuş,serçe\nc.png,kuş,serçe", "cp1254")
    options = ["--image", "Resim", "--label", "Üst,Tür", "--encoding", "cp1254", "--quiet"]
    with pytest.raises(InputError, match="add --image Resim"):
        read_dataset(file)
    model, colour = tmp_path / "model", ["--features", "color"]
    runs = [
        hiersim("train", file, *options, *colour, "--out", model),
        hiersim("evaluate", model, file, *options, status=2),  # they were trained on
        hiersim("calibrate", model, file, *options, "--out", model, status=2),
        hiersim("audit", file, *options, *colour, "--out", tmp_path / "audit.csv"),
        hiersim("compare", file, "--test", file, *options, *colour, "--methods", "svm", status=2),
    ]
    said = "has 3 photographs with the ranks 'Üst', 'Tür': 2 classes, such as 'ağaç', 'serçe'"
    assert all(said in run.stderr for run in runs)
    checklist = hiersim("taxonomy", CASES / "trees" / "darwin-core-checklist.csv").stderr
    assert re.fullmatch(
        r".* is a Darwin Core checklist .*: 4 leaves, height 5; such as .*\n", checklist
    )


@pytest.mark.filterwarnings("ignore")
def test_a_models_own_tags_are_kept_whole(hiersim, write, tmp_path):
    file, model = write("image,tags\na,polar bear;ice\nb,polar bear\nc,ice"), tmp_path / "model"
    for level, name in enumerate("abc"):  # not the pictures that it is measured on
        Image.new("RGB", (8, 8), (200, 90 * level, 255)).save(file.with_name(f"{name}.png"))
    hiersim("train", file, "--features", "color", "--out", model)
    run = hiersim("evaluate", model, CASES / "tables" / "one-tag-with-a-space.csv", "--json")
    assert json.loads(run.stdout)["unseen_tags"] == [] and "several tags" not in run.stderr


def test_a_sheet_of_counts_is_refused_with_an_option_that_works(write):
    file = write("image,deer,boar\na,3,0\nb,0,12\nc,2,4")
    with pytest.raises(InputError, match="--tags deer,boar"):
        read_dataset(file)
    assert read_dataset(file, tags="deer,boar").labels == [["deer"], ["boar"], ["deer", "boar"]]


def test_names_sorted_by_their_level_are_no_outline(write):
    with pytest.raises(InputError):
        Taxonomy.read(write("Level,Name\n1,Fruit\n1,Dairy\n2,Apple\n2,Milk"))


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1252", ["pêche", "chèvre", "hérisson", "bœuf"]),
        ("cp1250", ["łoś", "żubr", "wilk"]),
        ("gb18030", ["熊猫", "老虎", "西瓜"]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*read as")
def test_file_names_do_not_outvote_the_labels(write, encoding, names):
    rows = (f"images/train/IMG_2023_{k:06}.jpg,{name}" for k, name in enumerate(5 * names))
    rows = list(table_rows(write("\r\n".join(["image,label", *rows]), encoding), None))
    assert [row.cells[1] for row in rows[1:]] == 5 * names
