import numpy as np
import pytest
from openpyxl import Workbook

from hiersim_nb import InputError, read_dataset

TAGS = [["polar bear", "ice"], ["ice"], []]


@pytest.fixture
def read(tmp_path):
    (tmp_path / "in").mkdir()
    for name in ["a.png", "b.png", "c.png", "in/café.png"]:
        (tmp_path / name).touch()

    def read(text, encoding="utf-8"):
        (tmp_path / "table.csv").write_bytes(text.encode(encoding) if encoding else text)
        return read_dataset(tmp_path / "table.csv")

    return read


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize(
    "text",
    [
        "image,label\na.png,NA\nin/café.png,crème",
        "Image list,2024\r\n\r\nFILE,Class\r\n,\r\na.png, NA \r\n\r\nin\\café.png,crème\r\n",
        "Label,id,File name\nNA,1,./a.png\ncrème,2,in/café.png\nNA,3,a.png",
        "```csv\nimage,label\na.png,NA\nin/café.png,crème\n```\n",
        "sep=,\nimage,label\na.png,NA\nin/café.png,crème",
        ",path,species\n0,a.png,NA\n1,in/café.png,crème",
    ],
)
def test_spellings_of_one_table(read, tmp_path, text, delimiter, encoding):
    try:
        data = read(text.replace(",", delimiter), encoding)
    except UserWarning as warning:  # two words can be too few to tell French from Czech
        assert encoding == "cp1252" and "--encoding" in str(warning)
        data = read_dataset(tmp_path / "table.csv", encoding=encoding)
    assert data.paths == [tmp_path / "a.png", tmp_path / "in/café.png"]
    assert data.labels == ["NA", "crème"]


def test_a_file_name_in_another_unicode_form(read):
    assert read("image,label\nin/cafe\u0301.png,x").paths[0].is_file()


def test_a_workbook(read, tmp_path):
    book = Workbook()
    for row in [["Photos"], ["Image", "Label"], ["a.png", 7], ["b.png", "007"]]:
        book.active.append(row)
    book.save(tmp_path / "labels.xlsx")
    assert read_dataset(tmp_path / "labels.xlsx").labels == ["7", "007"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text",
    [
        'image,tags\na.png,"polar bear, ice"\nb.png,ice\nc.png,',
        "image,tags\na.png,polar bear,ice\nb.png,ice\nc.png",
        "image,tags\na.png,polar bear;ice\nb.png,ice;\nc.png,",
        "image\ttags\na.png\tpolar bear | ice\nb.png\tice\nc.png",
        "image,tags\na.png,\"['polar bear', 'ice']\"\nb.png,['ice']\nc.png,[]",
        "image,tags\na.png,['polar bear' 'ice']\nb.png,['ice']\nc.png,[]",
        "image,tag\na.png,polar bear\nb.png,ice\na.png,ice\nc.png,",
        "image,tags\na.png,polar bear\nb.png,ice\na.png,ice\nc.png,",
        'image,tags\na.png,"c(""polar bear"", ""ice"")"\nb.png,[ice]\nc.png,[]',
        "ImageID,LabelName,Confidence\na,polar bear,1\na,ice,1\nb,ice,1\nc,ice,0",
        "image,tag 1,tag 2\na.png,polar bear,ice\nb.png,,ice\nc.png,,",
        "image,polar bear,ice,sand\na.png,1,1,0\nb.png,0,1,0\nc.png,0,0,0",
        ",file,polar bear,ice\n0,a.png,1.0,1.0\n1,b.png,-1,1e0\n2,c.png,-1.0,-1",
        "Trip\n\nPath;polar bear;ice\na.png;TRUE;x\nb.png;FALSE;x\nc.png;;",
    ],
)
def test_layouts_of_the_same_tags(read, text):
    assert read(text).labels == TAGS


def test_spellings_of_a_class_are_reported(read):
    with pytest.warns(UserWarning, match=r"table\.csv.*Cat / cat"):
        assert read("image,label\na.png,Cat\nb.png,cat").labels == ["Cat", "cat"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,label\na.png,cat\nin/../a.png,dog", "line 3 calls an image 'dog', but line 2"),
        ('image,tags\na.png,x y\nb.png,y z\nc.png,"x,y z"\nin/café.png,z x', "line 2.*--separator"),
        ("image,tags\na.png,sky sea\na.png,ice snow", "line 2.*--separator"),
        ("image,sky,sea,place\na.png,1,0,Rome\nb.png,0,1,Oslo", "--tags sky,sea"),
        ("image,sky,sea\na.png,1,0\nb.png,0,1\nc.png,2,1", "line 4: 'sky' is '2'"),
        ("image,tags\na.png,red fox\nb.png,ice", "line 2.*--separator"),
        ("image,tag\na.png,sky sea\nb.png,sea sand sky", "line 2.*--separator"),
        ("image,colour\na.png,red", "found no 'label'"),
        ("image1.png,cat\nimage2.png,dog", "header row"),
    ],
)
def test_an_ambiguous_table_is_refused(read, text, message):
    with pytest.raises(InputError, match=rf"(?s)table\.csv.*{message}"):
        read(text)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(2))
def test_mangled_tables_give_aligned_rows_or_our_own_error(read, mangle, seed):
    rng, outcomes = np.random.default_rng(seed), set()
    tables = [b"image,label,group\na.png,x,1\nb.png,y,2", b'file;tags\na.png;"x, y"\nb.png;z w']
    for table in [*tables, b"image,x,y\na.png,1,0\nb.png,0,1"] * 100:
        try:
            data = read(mangle(table, rng), None)
            assert len(data.paths) == len(data.labels) == len(data.groups or data.paths)
            outcomes.add(True)
        except InputError as error:
            assert "table.csv" in str(error)
            outcomes.add(False)
    assert outcomes == {True, False}


def test_the_column_of_the_classes_can_be_named(read, tmp_path):
    text = "Stock,,\nfile,category,Product,group,tags\na.png,Fruit,Kiwi,x,new\nb.png,Fruit,Fig,y,"
    read(text)
    data = read_dataset(tmp_path / "table.csv", label="product")
    assert (data.labels, data.groups) == (["Kiwi", "Fig"], ["x", "y"])
    data = read_dataset(tmp_path / "table.csv", label="group")
    assert (data.labels, data.groups) == (["x", "y"], None)
    with pytest.raises(InputError, match="no column 'price'"):
        read_dataset(tmp_path / "table.csv", label="price")
    with pytest.raises(InputError, match="is a folder"):
        read_dataset(tmp_path, label="product")
    with pytest.raises(InputError, match="--label"):
        read("file,product\na.png,Kiwi\nb.png,Fig")
    with pytest.raises(InputError, match=r"several ways(?s:.*)--label Product"):
        read("file,Category,Product\na.png,Apple,Gala\nb.png,Apple,Fuji\nc.png,Apple,Fuji")


def test_bare_file_names_beside_the_folder_of_photographs(read, tmp_path):
    assert read("image,label\ncafé.png,x").paths == [tmp_path / "in/café.png"]
    with pytest.raises(InputError, match="line 3: there is no file"):
        read("image,label\na.png,x\ncafé.png,y")
    with pytest.raises(InputError, match=r"line 3: .*lost\.png"):
        read("image,label\ncafé.png,x\nlost.png,y")

    (tmp_path / "copy").mkdir()
    (tmp_path / "copy/café.png").touch()
    with pytest.raises(InputError, match=r"line 2: .* may be any of"):
        read("image,label\ncafé.png,x")


def test_a_photograph_whose_labels_are_all_absent_keeps_its_group(read):
    data = read("image,tag,confidence,group\na.png,sky,1,monday\nb.png,sky,0,monday")
    assert (data.labels, data.groups) == ([["sky"], []], ["monday", "monday"])


def test_a_nul_that_pads_a_cell_is_dropped(read):
    assert read("image,label\na.png,red fox\0\nb.png,red fox").labels == ["red fox", "red fox"]
