"""A table with its headings: what the usual headings mean, and how its columns are related."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise

from .._core.messages import quote_some
from .._core.trees import loosely
from ..errors import InputError
from .tables import Row

_LINNAEAN = "domain kingdom phylum class order family tribe genus species variety cultivar breed"
_RANKS = str.split(
    "level lvl l tier rank grandparent domain kingdom phylum division department coarse group "
    "aisle category cat class order family tribe genus type kind taxon species variety "
    "cultivar breed fine product item leaf node label title name"
)
_SHIFTS = {"top": -3, "main": -2, "super": -1, "parent": -1, "": 0, "sub": 1, "child": 1}
_SHIFTS |= {"subsub": 2, "infra": 2}
_RANK = f"({'|'.join(_SHIFTS)})({'|'.join(_RANKS)})(?:name|label|level|description|id|code|key)?"
_ROLES = {  # the first that fits a heading's words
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
_TYPES = (  # in a row below the header
    r"(?i)str(ing)?|text|char(acter)?|chr|varchar.*|u?int(eger)?\d*|float\d*|double|dbl|numeric"
    r"|number|real|bool(ean)?|logical|date(time)?|object|factor|fct|categor(y|ical)|discrete"
    r"|continuous|nominal|path|units?|none|[cmk]?m|[mk]?g|%|°c|eur|usd|years?|days?"
    r"|<\w+>|[(\[][\w%°/ ]{1,12}[)\]]|#\w.*|:?-+:?"
)
FILL_DOWN = "Repeat the ranks in every row: a blank is not filled from above."
_MISSING = {"N/A", "n/a", "#N/A", "NULL", "NaN", "\\N"}


def _words(heading: str) -> list[str]:
    bare = re.sub(r"^(dwc|col|skos|dcterms):", "", heading[:200])
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", bare).casefold())


def heading_word(heading: str) -> str:
    """Return the letters alone, so that `File name` and `dwc:fileName` are one word."""
    return "".join(_words(heading))


def rank_of(heading: str) -> tuple[int, ...]:
    """Return a key that sorts ranks from general to specific. It is empty for another heading."""
    word, numbers = heading_word(heading), re.findall(r"\d{1,9}", heading)
    found = re.fullmatch(_RANK, word)
    if not found or (word in ("level", "lvl", "l", "rank", "cat") and not numbers):
        return ()  # a plain "level" says which rank a row has
    return _RANKS.index(found[2]), _SHIFTS[found[1]], int(numbers[0]) if numbers else 0


def heading_role(heading: str) -> str:
    """Return a key of `_ROLES`, "rank", or "" for a heading that we do not know."""
    words = " ".join(_words(heading))
    if (words in ("level", "rank") or words.endswith(" description")) and rank_of(heading):
        return "rank"
    roles = (role for role, pattern in _ROLES.items() if re.fullmatch(pattern, words))
    return next(roles, "rank" if rank_of(heading) else "")


def _without_missing(row: Row, taxa: list[int]) -> Row:
    """Blank the missing values. A lone NA outside the `taxa` may be Namibia, and stays."""
    marked = {k for k, cell in enumerate(row.cells) if cell in _MISSING or cell in ("NA", "-")}
    gone = {k for k in marked if row.cells[k] in _MISSING or k in taxa or {k - 1, k + 1} & marked}
    return Row(row.line, ["" if k in gone else c for k, c in enumerate(row.cells)]) if gone else row


class Table:
    """Rows under `headings`, which are empty if there is no header. Columns go by position."""

    def __init__(self, headings: list[str], rows: list[Row]) -> None:
        self.headings = headings
        self.width = max(len(headings), *(len(row.cells) for row in rows), 0)
        own = headings + [""] * (self.width - len(headings))
        self.words, self.ranks = list(map(heading_word, own)), list(map(rank_of, own))
        self.roles = [heading_role(h) if h or not headings else "remark" for h in own]
        self.common = self.matching(".*(com|common|vernacular|english)name")
        ranked = [k for k, rank in enumerate(self.ranks) if rank and self.roles[k] != "id"]
        self.taxa = [k for k in ranked if _RANKS[self.ranks[k][0]] in _LINNAEAN.split()]
        self.rows = [_without_missing(row, self.taxa if self.taxa[1:] else []) for row in rows]
        self.columns = [[row.cell(k) for row in self.rows] for k in range(self.width)]
        for k in self.having("", "path"):
            if self.mostly(k, r"(?i)https?://.*|.*\.(jpe?g|png|tiff?|webp)"):
                self.roles[k] = "remark"
        unique = self.roles[:1] == [""] and self.count(0) == len(rows) > 1
        if unique and self.mostly(0, r"(?=.*\d)[^\s>|]+"):
            self.roles[0] = "id"

    def having(self, *roles: str) -> list[int]:
        return [k for k, role in enumerate(self.roles) if role in roles]

    def matching(self, pattern: str) -> list[int]:
        """Return the columns whose heading's letters fit the pattern."""
        return [k for k, word in enumerate(self.words) if re.fullmatch(pattern, word)]

    def values(self, k: int) -> list[str]:
        """Return the distinct cells of a column that are not blank."""
        return [cell for cell in dict.fromkeys(self.columns[k]) if cell]

    def repeats(self, k: int) -> bool:
        return len(self.values(k)) < sum(map(bool, self.columns[k]))

    def mostly(self, k: int, pattern: str) -> bool:
        cells = [cell[:500] for cell in self.columns[k][:1000] if cell]
        return sum(bool(re.fullmatch(pattern, cell)) for cell in cells) > 0.7 * len(cells)

    def is_numeric(self, k: int) -> bool:
        return self.mostly(k, r"[-+$€£]?\d[\d.,:/ -]*%?")

    def count(self, *columns: int) -> int:
        """Return how many distinct rows these columns have."""
        return len(set(zip(*(self.columns[k] for k in columns), strict=True)))

    def pairs(self, a: int, b: int) -> set[tuple[str, str]]:
        return set(filter(all, zip(self.columns[a], self.columns[b], strict=True)))

    def nests(self, fine: int, coarse: int) -> bool:
        """Whether each name in the column `fine` has one name in `coarse`."""
        return len(dict(pairs := self.pairs(fine, coarse))) == len(pairs)

    def crosses(self, coarse: int, fine: int) -> bool:
        """Whether many names in `fine` come under several in `coarse`, as colours would."""
        return len(self.pairs(coarse, fine)) > 1.3 * len(self.values(fine))

    def runs_backwards(self, columns: Sequence[int]) -> bool:
        """Whether some column is clearly more general than the one before it."""
        return any(self.nests(a, b) and not self.nests(b, a) for a, b in pairwise(columns))

    def recurrence(self, a: int, b: int) -> float:
        """Return the share of the names in column `a` that other rows have in column `b`."""
        others = [(x, y) for x, y in zip(self.columns[a], self.columns[b], strict=True) if x != y]
        names = {x for x, _ in others if x}
        return len(names & {y for _, y in others}) / max(len(names), 1)

    def in_order(self, columns: list[int]) -> list[int]:
        """Return the columns from general to specific, or none if their order is in doubt."""
        if not all(self.ranks[k] for k in columns):
            return [] if self.runs_backwards(columns) else columns
        usual = sorted(columns, key=self.ranks.__getitem__)
        orders = [usual, columns] if len({*self.taxa} & {*columns}) > 1 else [columns, usual]
        if len({self.ranks[k][:2] for k in columns}) == 1:  # level1 may be either end
            orders.append(usual[::-1])
        return next((order for order in orders if not self.runs_backwards(order)), usual)

    def ranks_over(self, finest: int, columns: list[int]) -> list[int]:
        """Return a column, after those of the `columns` that nest above it, the widest first."""
        chain = [finest]
        for k in sorted(columns, key=lambda k: (self.count(k), k), reverse=True):
            if (self.count(k), k) < (self.count(chain[0]), chain[0]) and self.nests(chain[0], k):
                chain.insert(0, k)
        return chain

    def rewrite(self, k: int, cells: Iterable[str]) -> None:
        """Replace the cells of a column that are not blank."""
        self.columns[k] = list(cells)
        for row, cell in zip(self.rows, self.columns[k], strict=True):
            if row.cell(k):
                row.cells[k] = cell

    def blank_na(self, k: int) -> None:
        """Take NA for missing, as readr writes it, unless the column has names like EU or 007."""
        if not any(re.fullmatch(r"(?!NA)[A-Z]{2}|None|0\d+", cell) for cell in self.values(k)):
            self.rewrite(k, ["" if cell == "NA" else cell for cell in self.columns[k]])

    def respell(self, k: int) -> None:
        """Give the commonest spelling to names that differ only in case, or by a full stop."""
        keys = {x: loosely(x).rstrip(".") for x, _ in Counter(self.columns[k]).most_common()}
        commonest = {key: x for x, key in reversed(keys.items())}
        self.rewrite(k, [commonest[keys[cell]] for cell in self.columns[k]])

    def others(self, used: Collection[int]) -> list[str]:
        """Return the names of the columns that are not `used`, and hold anything."""
        return [self.name(k) for k in range(self.width) if k not in used and any(self.columns[k])]

    def rank_names(self, columns: Iterable[int]) -> list[tuple[str, str]]:
        """Return each name in these columns with its rank, unless one stands under two."""
        pairs = [(x, self.headings[k]) for k in columns if self.ranks[k] for x in self.values(k)]
        return pairs if len(dict(pairs)) == len(pairs) else []

    def name(self, k: int) -> str:
        """Return what an option calls the column: its heading if that will do, or its number."""
        heading = "".join(self.headings[k : k + 1])
        plain = re.fullmatch(r"(?!\d+$)[^,\n]+", heading) and self.find([heading]) == [k]
        return heading if plain else str(k + 1)

    def find(self, columns: Sequence[str | int]) -> list[int]:
        """Return the positions of the columns with these headings, or positions."""
        places: dict[str | int, int] = {k: k for k in range(self.width)}
        places |= {h.casefold(): k for k, h in reversed(list(enumerate(self.headings)))}
        wanted = [c.strip().casefold() if isinstance(c, str) else c for c in columns]
        if missing := [c for c, key in zip(columns, wanted, strict=True) if key not in places]:
            raise InputError(f"no column {quote_some(missing)}. {self}")
        return [places[key] for key in wanted]

    def __str__(self) -> str:
        named = f"The columns are {quote_some(self.headings, 30)}, and line"
        start = named if self.headings else "Line"
        return "".join(f"{start} {n} is {quote_some(cells, 30)}." for n, cells in self.rows[:1])


def check_widths(headings: list[str], rows: list[Row]) -> None:
    for line, cells in rows:
        if 0 < len(headings) < len(cells):
            raise InputError(f"line {line} has more cells than the header. Is a comma not quoted?")


def headed_table(header: Row, rows: list[Row]) -> Table:
    """Return the table without a row of types, or repeats of its header where files were joined."""
    rows = [row for row in rows if row.cells != header.cells]
    if not rows:
        raise InputError("there is nothing below the header: no rows.")
    typed = rows[1:] and all(re.fullmatch(_TYPES, cell) for cell in rows[0].cells if cell)
    return Table(header.cells, rows[1:] if typed else rows)
