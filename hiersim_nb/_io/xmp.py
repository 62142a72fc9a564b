"""Reading of a photograph's keywords, and writing of answers to its sidecar.

Three fields of our own let a later run replace our answers and nothing else: the keywords that we
wrote, the names that we added to the flat list for them, and those that the user then deleted.
"""

from collections.abc import Container, Sequence
from contextlib import suppress
from pathlib import Path

from lxml import etree
from lxml.etree import _Element as Element
from PIL import Image, ImageFile, IptcImagePlugin

from .._core.trees import SEPARATOR
from ..errors import InputError
from .cells import tidy_tags
from .files import replacing
from .images import RAW_SUFFIXES

_SPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "hiersim": "urn:hiersim:keywords:1.0/",
    "hiersimUser": "urn:hiersim:user:1.0/",
}
_FLAT, _PATHS, _DIGIKAM = "dc:subject", "lr:hierarchicalSubject", "digiKam:TagsList"
_OUR_PATHS, _OUR_NAMES, _REJECTED = "hiersim:Paths", "hiersim:Names", "hiersimUser:Rejected"
_Keyword = tuple[str, ...]  # the steps of its path
_LISTS = [_FLAT, _PATHS, _DIGIKAM, _OUR_PATHS, _REJECTED]
_EMPTY = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{_SPACES["rdf"]}"/></x:xmpmeta>'


def _name(short: str) -> str:
    prefix, local = short.split(":")
    return f"{{{_SPACES[prefix]}}}{local}"


def _parse(data: bytes, source: Path) -> Element:
    """Return the element rdf:RDF. No data stand for an empty packet."""
    data = data or _EMPTY.encode()
    try:
        root = etree.fromstring(data, etree.XMLParser(resolve_entities=False, strip_cdata=False))
    except etree.XMLSyntaxError as error:
        raise InputError(f"The XMP of {source} cannot be parsed: {error.msg}.") from None
    rdf = next(root.iter(_name("rdf:RDF")), None)
    if root.getroottree().docinfo.doctype or rdf is None:
        raise InputError(f"The XMP of {source} cannot be parsed: it is XML of another kind.")
    return rdf


def _values(rdf: Element, field: str) -> list[str]:
    """Return a field's list, or else its one value, which may be text or an attribute."""
    items = rdf.xpath(f"*/{field}/*/rdf:li | */{field}[not(*)] | */@{field}", namespaces=_SPACES)
    texts = (item if isinstance(item, str) else item.xpath("string()") for item in items)
    return [text.strip() for text in texts if text.strip()]


def _set(rdf: Element, field: str, values: Sequence[str]) -> None:
    """Make the field a list of these values."""
    if (values := list(dict.fromkeys(values))) == _values(rdf, field):
        return
    for description in rdf.xpath("*"):
        description.attrib.pop(_name(field), None)
        for old in description.findall(_name(field)):
            description.remove(old)
        if not len(description) and set(description.attrib) <= {_name("rdf:about")}:
            rdf.remove(description)
    prefix = field.partition(":")[0]
    about = {_name("rdf:about"): rdf.xpath("string(*/@rdf:about)", namespaces=_SPACES)}
    holder = etree.SubElement(rdf, _name("rdf:Description"), about, {prefix: _SPACES[prefix]})
    kind = "rdf:Seq" if field == _DIGIKAM else "rdf:Bag"
    items = etree.SubElement(etree.SubElement(holder, _name(field)), _name(kind))
    for value in values:
        etree.SubElement(items, _name("rdf:li")).text = value


def sidecar_of(photo: Path) -> Path:
    """Return a.jpg.xmp, unless there is only an a.xmp, which no other photograph can claim."""
    names = [f"{start}.{end}" for start in (photo.name, photo.stem) for end in ("xmp", "XMP")]
    found = next(filter(Path.exists, map(photo.with_name, names)), photo.with_name(names[0]))
    if found.name in names[2:]:
        known = [*Image.registered_extensions(), *RAW_SUFFIXES, ".heic", ".heif", ".hif", ".jxl"]
        others = (photo.with_suffix(case(end)) for end in known for case in (str, str.upper))
        if any(other.exists() and not other.samefile(photo) for other in others):
            return photo.with_name(names[0])
    return found


def _iptc_keywords(image: ImageFile.ImageFile) -> list[str]:
    """Decode the keywords, which cameras and editors write as UTF-8 or else as cp1252."""
    found = (IptcImagePlugin.getiptcinfo(image) or {}).get((2, 25)) or []
    keywords = found if isinstance(found, list) else [found]
    with suppress(UnicodeDecodeError):
        return [keyword.rstrip(b"\0").decode() for keyword in keywords]
    return [keyword.rstrip(b"\0").decode("cp1252", "replace") for keyword in keywords]


def _embedded(photo: Path) -> Element:
    """Return the photograph's own XMP, with its IPTC keywords among the flat ones."""
    packet, iptc = b"", []
    with suppress(Exception), Image.open(photo) as image:  # its decoder will say what is wrong
        if image.format == "PNG" and "xmp" not in image.info:
            image.load()  # it may come after the pixels
        packet = bytes(image.info.get("xmp") or b"").rstrip(b"\0")
        iptc = _iptc_keywords(image)
    rdf = _parse(packet, photo)
    _set(rdf, _FLAT, [*_values(rdf, _FLAT), *iptc])
    return rdf


def _metadata(photo: Path) -> Element:
    """Return the sidecar's XMP, with the photograph's keywords if it says nothing of keywords."""
    if not (sidecar := sidecar_of(photo)).exists():
        return _embedded(photo)
    rdf = _parse(sidecar.read_bytes(), sidecar)
    if not any(rdf.xpath(f"*/{field} | */@{field}", namespaces=_SPACES) for field in _LISTS):
        own = _embedded(photo)
        for field in [_FLAT, _PATHS, _DIGIKAM]:
            _set(rdf, field, _values(own, field))
    return rdf


def _barred(keyword: Sequence[str]) -> str:
    return "|".join(step.replace("|", "¦") for step in keyword)


def _slashed(keyword: Sequence[str]) -> str:
    return "/".join(step.replace("/", "\\") for step in keyword)


def _paths(rdf: Element, field: str) -> list[_Keyword]:
    names = {name.replace("|", "¦"): name for name in _values(rdf, _FLAT)}
    steps = (map(str.strip, path.split("|")) for path in _values(rdf, field))
    return [tuple(names.get(step, step) for step in path if step) for path in steps]


def _keywords(rdf: Element) -> list[_Keyword]:
    """Return the user's keywords and ours."""
    paths = _paths(rdf, _PATHS)
    if listed := _values(rdf, _DIGIKAM):  # only the other field shows which slashes are in a name
        same = {"/".join(path).replace("\\", "/"): path for path in paths}
        return [same.get(x.replace("\\", "/")) or tuple(filter(None, x.split("/"))) for x in listed]
    said = {name for path in paths for name in [*path, "|".join(path), "/".join(path)]}
    said.update(_values(rdf, _OUR_NAMES))
    return paths + [(name,) for name in _values(rdf, _FLAT) if name not in said]


def read_keywords(photo: Path) -> list[str]:
    """Return the user's keywords, each with its path as in "Animals > Dog"."""
    ours = set(_values(rdf := _metadata(photo), _OUR_PATHS))
    theirs = [path for path in _keywords(rdf) if _barred(path) not in ours]
    return tidy_tags([SEPARATOR.join(path) for path in theirs if path[:1] != ("darktable",)])


def _include(
    rdf: Element, keywords: Sequence[Sequence[str]], headings: Container[str] = ()
) -> None:
    names = (step for path in keywords for step in path if step not in headings or step == path[-1])
    _set(rdf, _FLAT, [*_values(rdf, _FLAT), *names])
    _set(rdf, _PATHS, [*_values(rdf, _PATHS), *map(_barred, keywords)])
    if listed := _values(rdf, _DIGIKAM):
        _set(rdf, _DIGIKAM, [*listed, *map(_slashed, keywords)])


def _withdraw(rdf: Element) -> None:
    """Take out the keywords that we wrote, and note those that the user has deleted."""
    ours, keywords, flat = _values(rdf, _OUR_PATHS), _keywords(rdf), _values(rdf, _FLAT)
    left = {_barred(path) for path in keywords if path and path[-1] in flat}
    _set(rdf, _REJECTED, [*_values(rdf, _REJECTED), *(x for x in ours if x not in left)])
    theirs = [path for path in keywords if _barred(path) not in ours]
    unused = set(_values(rdf, _OUR_NAMES)).difference(*theirs)
    slashed = set(map(_slashed, _paths(rdf, _OUR_PATHS)))
    if listed := _values(rdf, _DIGIKAM):  # it is in force, so the other fields may be stale
        _set(rdf, _DIGIKAM, [x for x in listed if x not in slashed])
    _set(rdf, _FLAT, [name for name in flat if name not in unused])
    stale = [x for x in _values(rdf, _PATHS) if x not in ours and _values(rdf, _DIGIKAM)]
    _set(rdf, _PATHS, [*stale, *map(_barred, theirs)])


def _save(photo: Path, rdf: Element) -> None:
    if (sidecar := sidecar_of(photo)).exists() and sidecar.samefile(photo):
        raise InputError(f"{sidecar} is the photograph itself.")
    with replacing(sidecar) as file:
        file.write(etree.tostring(rdf.getroottree(), encoding="utf-8") + b"\n")


def write_answers(photo: Path, paths: Sequence[_Keyword], headings: Container[str] = ()) -> None:
    """Put these keywords in the photograph's sidecar, in place of those that we wrote before.

    The `headings` are steps of their paths, but no keywords themselves.
    """
    if not paths and not sidecar_of(photo).exists():
        return
    rdf = _metadata(photo)
    before = [set(_values(rdf, field)) for field in _LISTS]
    _withdraw(rdf)
    taken, flat = {*_values(rdf, _PATHS), *_values(rdf, _REJECTED)}, _values(rdf, _FLAT)
    ends = [p for p in paths if not any(len(q) > len(p) and q[: len(p)] == p for q in paths)]
    new = [path for path in ends if _barred(path) not in taken]
    _set(rdf, _OUR_PATHS, list(map(_barred, new)))
    _set(rdf, _OUR_NAMES, [step for path in new for step in path if step not in flat])
    _include(rdf, new, headings)
    if before != [set(_values(rdf, field)) for field in _LISTS]:
        _save(photo, rdf)


def add_keywords(photo: Path, paths: Sequence[Sequence[str]]) -> None:
    """Add keywords as a person does in a photo manager, to make an example of a library."""
    _include(rdf := _metadata(photo), paths)
    _save(photo, rdf)
