"""The largest inputs that are accepted."""

LIMITS = {
    "bytes in a table": 500_000_000,
    "characters in a cell": 10_000_000,
    "nodes in a tree": 2_000_000,
    "levels in a tree": 10_000,
    "classes": 10_000,
    "SIFT words": 20_000,
    "LLC words": 5_000,
    "splits": 1_000,
}


def check_limit(what: str, count: int, remedy: str = "") -> None:
    from ..errors import InputError  # late: `hiersim --help` needs only the numbers

    if count > LIMITS[what]:
        raise InputError(
            f"Too many {what}: {count:,}, and the limit is {LIMITS[what]:,}. {remedy}".strip()
        )


def check_classes(labels: list[object]) -> None:
    from .options import check_memory

    check_limit("classes", count := len(set(labels)), "Do the labels come from the right column?")
    check_memory(100 * count**2, f"Learning {count:,} classes", "Merge or drop some.")
