"""How the experiments show a comparison."""

from collections.abc import Mapping

import pandas as pd

from hiersim_nb.comparison import Comparison

MEASURES = {"accuracy": "acc %", "hierarchical_loss": "hier", "ranking_precision": "prec %"}


def shown(value: float, measure: str, sign: str = "") -> str:
    """Write a figure in the paper's units."""
    if pd.isna(value):
        return ""
    return f"{value:{sign}.3f}" if measure == "hierarchical_loss" else f"{100 * value:{sign}.2f}"


def beside(result: Comparison, paper: Mapping[str, list[float]]) -> pd.DataFrame:
    """Return each method's three measures, beside the paper's where it has them."""
    table = result.table
    ours = pd.DataFrame(
        {t: [shown(v, m) for v in table[m]] for m, t in MEASURES.items()}, table.index
    )
    theirs = pd.DataFrame.from_dict(dict(paper), "index", columns=ours.columns).map("{:.2f}".format)
    return pd.concat({"here": ours, "in the paper": theirs}, axis=1).fillna("")


def differences(result: Comparison, method: str, other: str) -> dict[str, str]:
    """Return `method` minus `other` with margins, and a word where that is clearly not zero."""
    cells = {}
    for measure, (mean, margin, verdict) in result.difference(method, other).iterrows():
        word = f" {verdict}" if verdict in ("better", "worse") else ""
        text = f"{shown(mean, measure, '+')} ± {shown(margin, measure)}{word}"
        cells[MEASURES[measure]] = "" if pd.isna(mean) else text
    return cells
