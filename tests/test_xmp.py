"""Keywords to and from photographs, checked against ExifTool where it is installed."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from hiersim_nb import InputError, Taxonomy, load, read_dataset
from hiersim_nb._io.keywords import write_sidecars
from hiersim_nb._io.xmp import add_keywords, read_keywords, write_answers

needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="needs ExifTool")
AWKWARD = ["R&D <1>", "a|b", "Ёлка 北京", 'it\'s "x"']
OLD = """<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/"><!-- a remark -->
 <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
  <rdf:Description rdf:about="" xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="4"
    xmlns:d="http://purl.org/dc/elements/1.1/" xmlns:digiKam="http://www.digikam.org/ns/1.0/"
    xmp:Label="two&#10;lines">
   <d:subject><rdf:Bag><rdf:li>Oslo</rdf:li></rdf:Bag></d:subject>
   <digiKam:TagsList><rdf:Seq><rdf:li>Places/Oslo</rdf:li></rdf:Seq></digiKam:TagsList>
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
<?xpacket end="w"?>"""


def exiftool(*arguments):
    return subprocess.check_output(["exiftool", "-q", *arguments])


def run_guides_line(part, folder):
    guide = json.loads((Path(__file__).parents[1] / "nbs/guides/tagging.ipynb").read_bytes())
    lines = (line for cell in guide["cells"] for line in cell["source"])
    [line] = [line for line in lines if line.startswith("exiftool ") and part in line]
    exiftool(*shlex.split(line)[1:-1], folder)


def fields(path):
    [found] = json.loads(exiftool("-json", "-XMP:all", path))
    return {key: sorted(v) if isinstance(v, list) else [v] for key, v in found.items()}


def picture(path):
    path.parent.mkdir(exist_ok=True, parents=True)
    Image.new("RGB", (8, 8)).save(path)
    return path


@needs_exiftool
def test_exiftool_reads_awkward_names(tmp_path):
    write_answers(photo := picture(tmp_path / "a.jpg"), [("top", name) for name in AWKWARD])
    [found] = json.loads(exiftool("-json", "-XMP:all", "-Warning", tmp_path / "a.jpg.xmp"))
    assert found["Subject"] == ["top", *AWKWARD] and "Warning" not in found
    assert found["HierarchicalSubject"] == [f"top|{x.replace('|', '¦')}" for x in AWKWARD]
    assert read_keywords(photo) == []
    run_guides_line("-XMP-hiersim:all=", tmp_path)
    assert read_keywords(photo) == [f"top > {name}" for name in AWKWARD]


@needs_exiftool
@pytest.mark.parametrize("kind", ["jpg", "png", "tif", "webp"])
def test_keywords_that_exiftool_embeds(tmp_path, kind):
    fields = ["-XMP:Subject=Ёлка", "-XMP:Subject=R&D", "-XMP:HierarchicalSubject=Trees|Ёлка"]
    exiftool("-overwrite_original", *fields, photo := picture(tmp_path / f"a.{kind}"))
    add_keywords(photo, [("snow",)])
    assert read_dataset(tmp_path).labels == [["Trees > Ёлка", "snow", "R&D"]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["a.xmp", "a.jpg.xmp", "a.XMP"])
def test_a_sidecar_keeps_all_that_it_holds(tmp_path, name, encoding):
    photo, sidecar = picture(tmp_path / "a.jpg"), tmp_path / name
    sidecar.write_text(OLD, encoding=encoding)
    write_answers(photo, [("Animals", "Dog")])
    once = sidecar.read_text(encoding="utf-8")
    for part in ['Rating="4"', "two&#10;lines", "a remark", "<?xpacket end", "<rdf:li>Animals/Dog"]:
        assert part in once
    assert read_keywords(photo) == ["Places > Oslo"]
    write_answers(photo, [("Animals", "Dog")])
    assert sidecar.read_text(encoding="utf-8") == once and len(list(tmp_path.iterdir())) == 2


def test_two_photographs_of_one_name_do_not_share_new_keywords(tmp_path):
    (tmp_path / "a.xmp").write_text(OLD, encoding="utf-8")
    a, b = picture(tmp_path / "a.jpg"), picture(tmp_path / "a.png")
    add_keywords(a, [("cat",)])
    assert "cat" in read_keywords(a) and "cat" not in read_keywords(b)


def test_classes_or_keywords(tmp_path):
    for name in ["2024/a.jpg", "2025/b.jpg"]:
        add_keywords(picture(tmp_path / name), [("sky",), ("darktable", "exported")])
    picture(tmp_path / "2025/c.jpg")
    with pytest.warns(UserWarning, match="--tags xmp"):
        assert read_dataset(tmp_path).labels == ["2024", "2025", "2025"]
    with pytest.warns(UserWarning, match=r"without keywords: 'c\.jpg'"):
        assert read_dataset(tmp_path, tags="xmp").labels == [["sky"], ["sky"]]
    (tmp_path / "2024/a.jpg.xmp").write_text("<broken")
    with pytest.warns(UserWarning, match=r"a\.jpg\.xmp"), pytest.raises(InputError):
        read_dataset(tmp_path / "2024", tags="xmp")


def test_from_a_classifier_to_a_library_and_back(hiersim, photos, sample, tmp_path):
    library = tmp_path / "library"
    library.mkdir()
    files = [shutil.copy(file, library) for file in sorted((photos / "test").rglob("*.png"))]
    before = {file: file.read_bytes() for file in library.iterdir()}
    bad = {f"{files[0]}.xmp": "<x:broken", f"{files[1]}.xmp": "<html/>"}
    for name, text in bad.items():
        (library / name).write_text(text)
    hiersim("train", photos / "train", "--words", 20, "--out", model := tmp_path / "m")
    result = hiersim("predict", model, library, "--xmp", "--probabilities")
    assert result.stdout.startswith("image,label,probability\n")
    assert all(name in result.stderr and (library / name).read_text() == bad[name] for name in bad)
    assert all(file.read_bytes() == data for file, data in before.items())
    assert "--xmp wrote" in hiersim("train", library, "--out", tmp_path / "n", status=2).stderr
    for sidecar in library.glob("*.xmp"):  # a person accepts them all
        sidecar.write_text(sidecar.read_text().replace("urn:hiersim", "urn:accepted"))
    [label] = load(model).predict(files[2:3])
    assert read_keywords(library / files[2]) == [" > ".join(sample.taxonomy.path(label))]

    hiersim("train", library, "--words", 20, "--out", model)
    assert load(model)[-1].taxonomy.path("Coat") == sample.taxonomy.path("Coat")
    hiersim("embed", library, "--model", model, "--out", tmp_path / "a.npz")
    assert np.load(tmp_path / "a.npz")["labelled"].sum() == 118
    new = shutil.copy(files[2], tmp_path / "new.png")
    hiersim("predict", model, new, "--xmp")
    assert f">{'|'.join(sample.taxonomy.path(label))}<" in Path(f"{new}.xmp").read_text()


@needs_exiftool
@pytest.mark.parametrize("bare_sidecar", [False, True])
@pytest.mark.parametrize("charset", [[], ["-IPTC:CodedCharacterSet=UTF8"]])
def test_a_sidecar_hides_nothing_that_the_photograph_holds(tmp_path, charset, bare_sidecar):
    own = ["-XMP:Subject=Oslo", "-XMP:Rating=4", "-IPTC:Keywords=Tromsø", "-IPTC:Keywords=sea"]
    exiftool("-overwrite_original", *charset, *own, photo := picture(tmp_path / "a.jpg"))
    if bare_sidecar:
        exiftool("-XMP:Rating=4", tmp_path / "a.jpg.xmp")
    write_answers(photo, [("Animals", "Dog")])
    found = fields(tmp_path / "a.jpg.xmp")
    assert found["Rating"] == [4] and found["Subject"] == [
        "Animals",
        "Dog",
        "Oslo",
        "Tromsø",
        "sea",
    ]
    assert found["HierarchicalSubject"] == ["Animals|Dog", "Oslo", "Tromsø", "sea"]
    assert read_keywords(photo) == ["Oslo", "Tromsø", "sea"]


@needs_exiftool
def test_the_guides_line_for_lightroom_only_adds(tmp_path):
    write_answers(photo := picture(tmp_path / "a.jpg"), [("Animals", "Dog")])
    exiftool("-XMP:Subject=Oslo", "-XMP:HierarchicalSubject=Places|Oslo", photo)
    for _ in range(2):
        run_guides_line("-addTagsFromFile", tmp_path)
        assert fields(photo)["Subject"] == ["Animals", "Dog", "Oslo"]
        assert fields(photo)["HierarchicalSubject"] == ["Animals|Dog", "Places|Oslo"]


@pytest.mark.parametrize("digikam", [False, True])
def test_a_later_run_replaces_our_keywords_and_no_others(tmp_path, digikam):
    photo, sidecar = picture(tmp_path / "a.jpg"), tmp_path / "a.jpg.xmp"
    if digikam:
        sidecar.write_text(OLD, encoding="utf-8")
    add_keywords(photo, [("Tops",), ("Hats", "Beret")])
    theirs = read_keywords(photo)
    write_answers(photo, [("Tops", "Tshirts"), ("Hats", "Beret")])
    write_answers(photo, [("Hats", "Caps")])
    text = sidecar.read_text(encoding="utf-8")
    assert "Tshirts" not in text and ">Hats|Caps<" in text and read_keywords(photo) == theirs
    write_answers(photo, [])
    assert "Caps" not in sidecar.read_text(encoding="utf-8") and read_keywords(photo) == theirs


@needs_exiftool
@pytest.mark.parametrize(
    "edit",
    [
        ["-Subject-=Dog", "-Subject+=Fox", "-HierarchicalSubject=Fox"],
        ["-Subject-=Dog", "-Subject+=Fox"],
        ["-XMP-digiKam:TagsList=Fox"],
    ],
)
def test_a_correction_is_learned_and_not_undone(tmp_path, edit):
    write_answers(photo := picture(tmp_path / "a.jpg"), [("Animals", "Dog")])
    exiftool("-overwrite_original", *edit, sidecar := tmp_path / "a.jpg.xmp")
    for answer in [("Animals", "Dog"), ("Animals", "Cat"), ("Animals", "Dog")]:
        assert read_keywords(photo) == ["Fox"]
        write_answers(photo, [answer])
        assert not re.search("Dog", str([v for k, v in fields(sidecar).items() if k != "Rejected"]))
    run_guides_line("-XMP-hiersim:all=", tmp_path)
    write_answers(photo, [("Animals", "Dog")])
    assert "Dog" not in fields(sidecar)["Subject"]


@needs_exiftool
def test_the_sidecar_wins_and_in_it_digikams_list(tmp_path):
    exiftool("-XMP:Subject=Dog", "-IPTC:Keywords=Dog", photo := picture(tmp_path / "a.jpg"))
    exiftool("-XMP:Subject=Fox", sidecar := tmp_path / "a.jpg.xmp")
    assert read_keywords(photo) == ["Fox"]
    exiftool("-XMP-digiKam:TagsList=Animals/Wolf", sidecar)
    assert read_keywords(photo) == ["Animals > Wolf"]


@pytest.mark.parametrize("raw", ["d.CR2", "d.rw2"])
def test_a_raw_files_sidecar_is_not_the_jpegs(tmp_path, raw):
    (tmp_path / raw).touch()
    (tmp_path / "d.xmp").write_text(OLD, encoding="utf-8")
    write_answers(picture(tmp_path / "d.jpg"), [("Dog",)])
    assert (tmp_path / "d.xmp").read_text(encoding="utf-8") == OLD
    assert (tmp_path / "d.jpg.xmp").exists()


def test_a_safe_answer_is_written_with_its_path(tmp_path):
    answers = pd.DataFrame(
        {"image": [picture(tmp_path / "a.jpg")], "label": "Fox", "node": "Canids"}
    )
    assert write_sidecars(answers, Taxonomy.from_paths(["Animals > Canids > Fox", "Empty"])) == 0
    assert "Animals|Canids<" in (tmp_path / "a.jpg.xmp").read_text()


def test_a_bar_within_a_name_reads_back(tmp_path):
    add_keywords(photo := picture(tmp_path / "a.jpg"), [("Signs", "R&D | <北>")])
    write_answers(photo, [("Animals",), ("Animals", "Dog")])
    assert read_keywords(photo) == ["Signs > R&D | <北>"]


def test_a_heading_is_a_step_of_a_path_but_no_keyword(tmp_path):
    Image.new("L", (4, 4)).save(photo := tmp_path / "a.jpg")
    answers, tree = (
        pd.DataFrame({"image": [photo], "tags": [["red"]]}),
        Taxonomy.from_paths(["Colour > red", "logo"]),
    )
    write_sidecars(answers, tree, ["Colour"])
    written = (tmp_path / "a.jpg.xmp").read_text()
    subject = written.partition("<dc:subject>")[2].partition("</dc:subject>")[0]
    assert ">red<" in subject and "Colour" not in subject and "Colour|red" in written
