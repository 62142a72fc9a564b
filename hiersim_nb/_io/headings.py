"""What the usual headings of a table mean."""

import re


def _bare(heading: str) -> str:
    return re.sub(r"^(dwc|col|skos|dcterms):", "", heading[:200])


def heading_word(heading: str) -> str:
    return "".join(filter(str.isalpha, _bare(heading).casefold()))


_LINNAEAN = "domain kingdom phylum class order family tribe genus species variety cultivar breed"
_RANKS = str.split(
    "level lvl l tier rank grandparent domain kingdom phylum division department coarse group "
    "aisle category cat class order family tribe genus type kind taxon species variety "
    "cultivar breed fine product item leaf node label title name"
)
_SHIFTS = {"top": -3, "main": -2, "super": -1, "parent": -1, "": 0, "sub": 1, "child": 1}
_SHIFTS |= {"subsub": 2, "infra": 2}
_ENDINGS = "name|label|level|description|id|code|key"
_VARIED = re.compile(f"({'|'.join(_SHIFTS)})({'|'.join(_RANKS)})(?:{_ENDINGS})?")


def rank_of(heading: str) -> tuple[int, int, int] | None:
    """Return a key that sorts ranks in their usual order, or None for another heading."""
    numbers = re.findall(r"\d{1,9}", heading)
    if not (found := _VARIED.fullmatch(word := heading_word(heading))):
        return None
    if word in ("level", "lvl", "l", "rank", "cat") and not numbers:
        return None  # such a column says which rank a row has
    return _RANKS.index(found[2]), _SHIFTS[found[1]], int(numbers[0]) if numbers else 0


def is_linnaean(heading: str) -> bool:
    found = _VARIED.fullmatch(heading_word(heading))
    return found is not None and found[2] in _LINNAEAN.split() and heading_role(heading) != "id"


_ROLES = {
    "path": r"(?!.*(file|image|img|photo)).*(path|ancest\w+( ids?)?|lineage|hierarchy|breadcrumbs?)"
    r"|taxonomy|full ?name|higher ?classification",
    "children": r"children.*|child ?ids|subclasses|subcategories|hyponyms",
    "parent": r"(.* )?parent.*|hypernyms?|broader|is ?a|pid|super ?id|belongs ?to|\w+ of",
    "child": r"child( .*|id|name)?|hyponym|narrower",
    "remark": r"(.* )?(notes?|comments?|remarks?|description|url|count|author(ship)?|license|status"
    r"|price|weight|date|depth|image|photo|file( ?name| ?path)?)|(taxon ?)?rank( level)?|level"
    r"|unnamed|index|row|no",
    "id": r"(.* )?(id|key|code|number|uuid|guid|identifier|sku|idx|index|wnid|mid|tsn)|id .*"
    r"|(tax|taxon|category|class|label|species|product|item|node)id",
    "latin": r"(sci|scientific|canonical|latin|taxon) ?name( with author)?|binomial",
    "synonym": r"(.* )?(com|common|vernacular|english) ?names?.*|synonyms?|alias",
    "leaf": r"(species|fine|product|item|leaf|node|label|title|name|display) ?(name|label)?",
}


def heading_role(heading: str) -> str:
    """Return a key of `_ROLES`, "rank", or "" for a heading that we do not know."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _bare(heading))
    words = " ".join(re.findall(r"[^\W\d_]+", spaced.casefold()))
    if (words in ("level", "rank") or words.endswith(" description")) and rank_of(heading):
        return "rank"
    roles = (role for role, pattern in _ROLES.items() if re.fullmatch(pattern, words))
    return next(roles, "rank" if rank_of(heading) else "")
