import shutil

import pytest

from hiersim_nb import InputError, read_dataset


@pytest.fixture
def folder(photos, tmp_path):
    return shutil.copytree(photos / "train", tmp_path / "copy")


def test_folders_are_the_taxonomy_and_clutter_is_not(folder, sample):
    some = next(folder.rglob("*.png"))
    for name in [".ipynb_checkpoints/a.png", "__MACOSX/a.png", "clothing/Dress/._a.png"]:
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(some, folder / name)
    (folder / "clothing/Dress/notes.txt").touch()
    some.rename(some.with_suffix(".PNG"))
    data = read_dataset(folder)
    assert (len(data), data.taxonomy, data.groups) == (120, sample.taxonomy, None)
    assert data.labels == [sample.train_labels[int(path.stem)] for path in data.paths]


def test_what_is_left_out_is_reported(folder):
    (folder / "loose.jpg").touch()
    (folder / "clothing/Dress/raw.nef").touch()
    with pytest.warns(UserWarning, match=r"loose\.jpg"), pytest.warns(match=r"raw\.nef"):
        assert len(read_dataset(folder)) == 120


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("image,tags\na.png,sky  sea sky\nb.png", [["sky", "sea"], []]),
        ('image,tags\na.png,"sky, sea,"\nb.png,polar bear', [["sky", "sea"], ["polar bear"]]),
        ("image,tags\na.png,sky;sea\nb.png,a;b;c", [["sky", "sea"], ["a", "b", "c"]]),
        ("File;Keywords\na.png;sky|sea\nb.png;NA", [["sky", "sea"], ["NA"]]),
        ("image,tag\na.png,sky\nb.png,polar bear\na.png,sea", [["sky", "sea"], ["polar bear"]]),
    ],
)
def test_tables_of_tags(tmp_path, text, expected):
    for name in ["a.png", "b.png"]:
        (tmp_path / name).touch()
    (tmp_path / "tags.csv").write_text(text)
    assert read_dataset(tmp_path / "tags.csv").labels == expected


def test_a_folder_named_root(folder, tmp_path):
    expected = read_dataset(folder).labels
    (tmp_path / "top").mkdir()
    folder.rename(tmp_path / "top/root")
    assert read_dataset(tmp_path / "top").labels == expected


@pytest.mark.parametrize("other", ["keywords", "label_2"])
def test_other_columns_do_not_displace_the_label(tmp_path, other):
    (tmp_path / "a.png").touch()
    (tmp_path / "labels.csv").write_text(f"image,label,{other}\na.png,cat,cute")
    assert read_dataset(tmp_path / "labels.csv").labels == ["cat"]


def test_folders_that_cannot_be_used(folder, tmp_path):
    with pytest.raises(InputError, match="a folder for each class"):
        read_dataset(folder / "clothing/Dress")
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="no photographs"):
        read_dataset(tmp_path / "empty")
    (folder / "clothing/loop").symlink_to(folder)
    with pytest.raises(InputError, match="link"):
        read_dataset(folder)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.png,cat", "header row"),
        ("image,label", "no rows"),
        ("image,label\na.png,", "line 2 has no label"),
        ("image,label\n\nb.png,cat", "line 3: there is no file"),
        ("image,label\na.png,cat, tabby", "line 2 has more cells"),
        ("image,label,Label\na.png,cat,dog", "two label columns"),
    ],
)
def test_bad_tables(tmp_path, text, message):
    (tmp_path / "a.png").touch()
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_dataset(tmp_path / "labels.csv")
