"""Photographs as cameras, scanners and shops save them."""

import csv
import io
import shutil
import struct
import zlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageFile

from hiersim_nb import InputError, read_dataset
from hiersim_nb._io.images import to_pixels
from hiersim_nb.images import ColorHistogram, make_features, read_image


@pytest.fixture(scope="module")
def plain(sample):
    """A coloured mosaic, wider than it is high."""
    grey = np.block([[sample.train_images[4 * r + c] for c in range(4)] for r in range(3)])
    return Image.fromarray(255 - np.dstack([grey, grey * 0.8, grey * 0.4]).astype(np.uint8))


@pytest.fixture(scope="module")
def likeness(plain, sample):
    bow = make_features("sift", n_words=40).fit([plain, *sample.train_images[:10]])

    def cosine(image):
        a, b = bow.transform([plain, image])
        return a @ b / np.linalg.norm(a) / np.linalg.norm(b)

    assert cosine(plain.rotate(90, expand=True)) < 0.98  # the measure can tell a difference
    return cosine


def on_nothing(image):
    """Make the white background transparent, and black underneath."""
    rgb = np.asarray(image)
    solid = (rgb < 255).any(axis=2, keepdims=True)
    return Image.fromarray(np.dstack([rgb * solid, 255 * solid]).astype(np.uint8))


@pytest.mark.parametrize(
    ("convert", "kind"),
    [
        (lambda image: image.convert("CMYK"), "TIFF"),
        (lambda image: image.convert("L"), "PNG"),
        (lambda image: image.quantize(256), "PNG"),
        (lambda image: Image.fromarray(np.asarray(image.convert("L"), np.uint16) * 257), "PNG"),
        (lambda image: Image.fromarray(np.asarray(image.convert("L"), np.uint16) * 257), "TIFF"),
        (on_nothing, "PNG"),
        (lambda image: on_nothing(image).convert("LA"), "PNG"),
    ],
)
def test_every_mode_gives_nearly_the_plain_features(plain, likeness, tmp_path, convert, kind):
    convert(plain).save(tmp_path / "猫 é.JPEG", kind)
    assert likeness(tmp_path / "猫 é.JPEG") > 0.99


def test_a_cmyk_jpeg_is_not_inverted(plain, tmp_path):
    plain.convert("CMYK").save(tmp_path / "a.jpg", quality=98)
    assert np.abs(read_image(tmp_path / "a.jpg") - np.asarray(plain, float)).mean() < 2


def test_a_transparent_palette_entry_is_white(tmp_path):
    Image.new("P", (4, 4), 0).save(tmp_path / "a.png", transparency=0)
    assert read_image(tmp_path / "a.png").min() == 255


STORED = {2: np.fliplr, 3: lambda a: np.rot90(a, 2), 4: np.flipud, 5: lambda a: a.swapaxes(0, 1)}
STORED |= {6: np.rot90, 7: lambda a: np.rot90(a, 2).swapaxes(0, 1), 8: lambda a: np.rot90(a, -1)}


@pytest.mark.parametrize("kind", ["JPEG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_comes_back_upright(plain, tmp_path, orientation, kind):
    exif = Image.Exif()
    exif[0x0112] = orientation
    options = {"JPEG": {"quality": 100, "subsampling": 0}, "WEBP": {"lossless": True}}.get(kind, {})
    stored = Image.fromarray(STORED[orientation](np.asarray(plain)))
    stored.save(tmp_path / "a.jpg", kind, exif=exif, **options)
    assert np.abs(read_image(tmp_path / "a.jpg") - np.asarray(plain, float)).mean() < 1
    with Image.open(tmp_path / "a.jpg") as opened:
        colours = ColorHistogram().fit_transform([opened, tmp_path / "a.jpg"])
    assert_array_equal(*colours)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("exif", [b"Exif\0\0junk", b"Exif\0\0II*\0\x08\0\0\0\xff\xff\x12\x01"])
def test_broken_exif_still_loads(plain, tmp_path, exif):
    plain.save(tmp_path / "a.jpg", exif=exif)
    assert read_image(tmp_path / "a.jpg").shape == (84, 112, 3)


@pytest.mark.parametrize("size", [(1, 1), (1, 2000), (2000, 1), (50, 50)])
def test_flat_and_thin_files_give_finite_features(plain, tmp_path, size):
    Image.new("RGB", size, "red").save(tmp_path / "a.png")
    both = make_features("sift+color", n_words=5).fit([plain, tmp_path / "a.png"])
    assert np.isfinite(both.transform([tmp_path / "a.png"])).all()


def test_a_huge_photograph_is_refused_from_its_header(tmp_path, monkeypatch):
    Image.new("L", (1, 1)).save(tmp_path / "huge.png")
    data = bytearray((tmp_path / "huge.png").read_bytes())
    data[16:24] = struct.pack(">II", 13_400, 13_400)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "huge.png").write_bytes(data)
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda self: pytest.fail("decoded"))
    with pytest.raises(InputError, match=r"huge\.png: it is too large"):
        read_image(tmp_path / "huge.png")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "TIFF", "WEBP", "BMP"])
def test_mangled_files_give_pixels_or_our_own_error(plain, tmp_path, mangle, kind):
    plain.save(buffer := io.BytesIO(), kind)
    rng, refused = np.random.default_rng(0), 0
    for _ in range(40):
        (tmp_path / "a.jpg").write_bytes(mangle(buffer.getvalue(), rng))
        try:
            assert read_image(tmp_path / "a.jpg").shape[2] == 3
        except InputError as error:
            refused += "a.jpg" in str(error)
    assert refused


def test_damaged_files_are_named_and_the_rest_stay_aligned(hiersim, photos, plain, tmp_path):
    folder = shutil.copytree(photos / "train", tmp_path / "photos")
    sound = read_dataset(folder)
    (folder / "clothing/Dress/0000 empty.jpg").touch()
    (folder / "clothing/Dress/Thumbs.db").touch()
    for kind in ["jpeg", "png"]:
        plain.save(buffer := io.BytesIO(), kind)
        (folder / f"accessories/Bag/0000 cut.{kind}").write_bytes(buffer.getvalue()[:-300])
        with pytest.raises(InputError, match=rf"0000 cut\.{kind}"):
            ColorHistogram().fit_transform([folder / f"accessories/Bag/0000 cut.{kind}"])
    with pytest.warns(UserWarning, match=r"(?s)Skipped 3 of 123.*cut\.jpeg.*cut\.png.*empty\.jpg"):
        assert read_dataset(folder, skip_unreadable=True) == sound

    train = ["--words", 10, "--method", "similarity", "--out"]
    assert "Skipped 3 of 123" in hiersim("train", folder, *train, tmp_path / "m").stderr
    hiersim("train", photos / "train", *train, tmp_path / "clean")
    assert (tmp_path / "m").read_bytes() == (tmp_path / "clean").read_bytes()
    found, expected = (
        hiersim("predict", tmp_path / "m", top) for top in [folder, photos / "train"]
    )
    assert found.stdout.replace(str(folder), str(photos / "train")) == expected.stdout


def test_a_folder_without_photographs_is_reported(photos, tmp_path):
    folder = shutil.copytree(photos / "train", tmp_path / "photos")
    (folder / "clothing/Dress/New folder").mkdir()
    with pytest.warns(UserWarning, match="clothing/Dress/New folder"):
        read_dataset(folder)


def test_no_cell_that_we_write_is_a_formula(hiersim, sample, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for k, image in enumerate(sample.train_images[:12]):
        folder = tmp_path / "@top" / ["=cmd()", "+1+1", "-x"][k % 3]
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{k}.png")
    hiersim("train", "@top", "--out", "m", "--words", 5, "--method", "similarity")
    rows = list(csv.reader(io.StringIO(hiersim("predict", "m", "@top", "--top", 3).stdout)))
    assert len(rows) == 13 and all(cell[0] == "'" for row in rows[1:] for cell in row)


def test_the_command_line_takes_columns_and_readable_names(hiersim, photos, sample, tmp_path):
    rows = [
        f"{k},{sample.taxonomy.path(c)[0]},{c},9.99" for k, c in enumerate(sample.taxonomy.leaves)
    ]
    (tmp_path / "tree.csv").write_text("\n".join(["sku,aisle,article,price", *rows]))
    (tmp_path / "words.txt").write_text("Dress\tRobe\nclothing\tVêtements", encoding="utf-8")
    assert "the ranks 'aisle', 'article'" in hiersim("taxonomy", tmp_path / "tree.csv").stderr
    options = ["--columns", "aisle,article", "--names", tmp_path / "words.txt"]
    assert "Dress (Robe)" in hiersim("taxonomy", tmp_path / "tree.csv", *options).stdout
    options += ["--taxonomy", tmp_path / "tree.csv", "--words", 20, "--out", tmp_path / "m"]
    hiersim("train", photos / "train", *options)
    table = hiersim("predict", tmp_path / "m", photos / "train/clothing/Dress", "--accuracy", 0.8)
    assert table.stdout.startswith("image,label,name,probability,node,node_name,")
    assert ",Dress,Robe," in table.stdout
    hiersim("evaluate", tmp_path / "m", photos / "test", "--report", tmp_path)
    assert "Dress</b>" not in (tmp_path / "index.html").read_text(encoding="utf-8")


def test_arrays_of_any_depth_give_the_same_pixels(sample):
    grey = np.maximum(sample.train_images[0], 255 * np.eye(28, dtype=np.uint8))
    for same in [grey / 255, grey.astype(np.uint16) * 257, grey.astype(int), np.dstack([grey] * 3)]:
        assert_array_equal(to_pixels(same), to_pixels(grey))


@pytest.mark.parametrize(
    ("shape", "shrunk"), [((600, 900), (200, 300)), ((1, 900), (1, 300)), ((28, 28), (28, 28))]
)
def test_a_picture_is_shrunk_and_never_enlarged(shape, shrunk):
    assert to_pixels(np.zeros(shape), 300).shape == (*shrunk, 3)
