"""From each cell's value to its bin."""

import numpy as np

from nearbayes.models.formula import BLANK_BIN, FIRST_VALUE_BIN, UNKNOWN_BIN, Formula
from nearbayes.pipeline.export.model import BLANK_LEVEL, UNSEEN_LEVEL
from nearbayes.pipeline.export.sql.syntax import FAN_OUT, Stage, case, number, total, when


def bin_stages(formula: Formula) -> list[Stage]:
    bins = {}
    for column, blank_bin in enumerate(formula.blanks):
        edges = formula.cuts[column] if column < len(formula.cuts) else None
        bins[_raw_bin_name(column, formula)] = bin_of(column, edges, blank_bin)
    return [bins, *_blank_pattern_stages(formula)]


def bin_of(column: int, edges: np.ndarray | None, blank_bin: int) -> str:
    """A category column has no `edges`."""
    if edges is not None:
        return when(f"nb__x{column} IS NULL", blank_bin, _range_bin(column, edges))
    special = [(BLANK_LEVEL, blank_bin), (UNSEEN_LEVEL, UNKNOWN_BIN)]
    return case(f"nb__level{column}", special, f"nb__level{column} + {FIRST_VALUE_BIN}")


def _raw_bin_name(column: int, formula: Formula) -> str:
    """The name of a column's bin before `_blank_pattern_stages`, which may change the bin."""
    patterns = formula.blank_patterns
    may_change = patterns is not None and patterns.weights[column]
    return f"nb__rawbin{column}" if may_change else f"nb__bin{column}"


def _range_bin(column: int, edges: np.ndarray) -> str:
    """A search of the bin edges, as nested CASEs of at most FAN_OUT branches."""

    def search(first: int, last: int) -> str:
        if first == last:
            return str(FIRST_VALUE_BIN + first)
        step = -(-(last + 1 - first) // FAN_OUT)
        ends = range(first + step - 1, last, step)
        branches = [
            (f"nb__x{column} <= {number(edges[end])}", search(end + 1 - step, end)) for end in ends
        ]
        return case("", branches, search(ends[-1] + 1, last))

    return search(0, len(edges))


def _blank_pattern_stages(formula: Formula) -> list[Stage]:
    """Blank cells count as unknown, unless training had rows with just those blanks."""
    patterns = formula.blank_patterns
    if patterns is None or not patterns.weights.any():
        return []
    weights = []
    bins = {}
    for column in np.flatnonzero(patterns.weights):
        raw_bin = f"nb__rawbin{column}"
        is_blank = f"{raw_bin} = {BLANK_BIN}"
        weights.append(when(is_blank, patterns.weights[column], 0))
        bins[f"nb__bin{column}"] = when(f"{is_blank} AND nb__usual = 0", UNKNOWN_BIN, raw_bin)
    usual = ", ".join(map(str, patterns.usual))
    return [
        {"nb__pattern": total(weights)},
        {"nb__usual": when(f"nb__pattern IN ({usual})", 1, 0)},
        bins,
    ]
