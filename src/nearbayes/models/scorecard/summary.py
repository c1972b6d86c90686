"""Coarse views of a scorecard for people: bins merged into bands, and the strongest interactions.

Those are measured on training rows at fitting time. The tables alone cannot rank them, since they
also have cells that no row ever falls in.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated

import numpy as np

from nearbayes.core.fields import Array
from nearbayes.core.messages import say
from nearbayes.data.decoding import date_text
from nearbayes.data.examples import Examples
from nearbayes.data.sampling import bottom_k
from nearbayes.data.schema import Column
from nearbayes.models.formula import BLANK_BIN, FIRST_VALUE_BIN, UNKNOWN_BIN, LookupTable
from nearbayes.models.scorecard.binning import MIN_KEPT_LEVELS, BinMapper
from nearbayes.models.scorecard.card import Scorecard
from nearbayes.models.scorecard.round_edges import date_edge_text
from nearbayes.models.scorecard.tables import InteractionsFormat, PackedTerms

MAX_INTERACTIONS = 6
MIN_STRENGTH = 0.01  # in log odds, or in standard deviations of a numeric target
BANDS_PER_AXIS = {2: 5, 3: 3}  # by an interaction's number of columns
SUMMARY_ROWS = 2000
RANKING_ROWS = 256
ICE_ROWS = 12
_MAX_NAMED_LEVELS = 3

_BANDED_TABLES = InteractionsFormat(
    Array(float, None, nan=True), lambda known: known.card.mapper.n_bins
)


@dataclass(frozen=True)
class TopInteractions:
    """Each table has a term's mean in each cell of bands, or NaN if no row is there."""

    tables: Annotated[tuple[LookupTable, ...], _BANDED_TABLES]
    strengths: Annotated[np.ndarray, Array(float, lambda known: len(known.tables), low=0)]

    @classmethod
    def of(cls, card: Scorecard, examples: Examples, hashes: np.ndarray) -> "TopInteractions":
        if not card.interactions:
            return cls((), np.empty(0))
        terms = {columns: tables for columns, tables in card.terms.items() if len(columns) > 1}
        packed = PackedTerms(terms, RANKING_ROWS)
        n_rows = min(SUMMARY_ROWS, 200_000 // len(card.baseline) + 1)
        sample = examples[bottom_k(hashes, n_rows)]
        bins = card.mapper.transform(sample.rows)
        weights = np.ones(len(sample)) if sample.weights is None else sample.weights

        def rough_strength(columns: tuple[int, ...]) -> float:
            values = packed.points(columns, bins[:, :RANKING_ROWS]) / card.points_per_unit
            return strength(values, weights[:RANKING_ROWS])

        candidates = sorted(terms, key=rough_strength, reverse=True)
        tables = []
        strengths = []
        for columns in candidates[:MAX_INTERACTIONS]:
            values = packed.points(columns, bins) / card.points_per_unit
            term_strength = strength(values, weights)
            if term_strength >= MIN_STRENGTH * card.unit:
                tables.append(_band_means(card, packed, columns, bins, values, weights))
                strengths.append(term_strength)
        order = np.argsort(-np.array(strengths), kind="stable")
        return cls(tuple(tables[position] for position in order), np.array(strengths)[order])


def strength(values: np.ndarray, weights: np.ndarray) -> float:
    """The standard deviation of a term's log odds between two classes, pooled over all pairs.

    With one output, it is that of the term itself.
    """
    deviations = values - weights @ values / weights.sum()
    scale = np.abs(deviations).max(initial=0) or 1  # The square of a huge amount would overflow.
    variance = weights @ np.square(deviations / scale).sum(axis=1) / weights.sum()
    n_outputs = values.shape[1]
    return float(scale * np.sqrt(variance if n_outputs == 1 else 2 * variance / (n_outputs - 1)))


def merge_into_bands(
    values: np.ndarray, bin_shares: np.ndarray, is_ordered: bool, max_bands: int
) -> np.ndarray:
    """Each bin's band, from 1. Bands are divided where the bins' `values` differ most.

    The values must be of the order of 1, as log odds are. Blanks get the last band, if training had
    any. Band 0 is the bins that it did not have.
    """
    values = values.reshape(len(bin_shares), -1)
    occupied = np.flatnonzero(bin_shares[FIRST_VALUE_BIN:]) + FIRST_VALUE_BIN
    bands = np.zeros(len(bin_shares), np.uint8)
    if len(occupied) <= max_bands:
        bands[occupied] = np.arange(1, len(occupied) + 1)
    else:
        centered = values[occupied] - np.average(values[occupied], 0, bin_shares[occupied])
        if not is_ordered:
            most_variable = (bin_shares[occupied] @ centered**2).argmax()
            order = np.argsort(centered[:, most_variable], kind="stable")
            occupied = occupied[order]
            centered = centered[order]
        starts = _binary_segmentation(centered, np.sqrt(bin_shares[occupied]), max_bands)
        bands[occupied] = np.searchsorted(starts, np.arange(len(occupied)), side="right")
    if is_ordered and len(occupied):  # An empty range joins the band below it.
        bands[FIRST_VALUE_BIN:] = np.maximum.accumulate(bands[FIRST_VALUE_BIN:]).clip(min=1)
    bands[BLANK_BIN] = bands.max() + 1 if bin_shares[BLANK_BIN] else UNKNOWN_BIN
    return bands


def band_names(
    card: Scorecard, column: Column, position: int, bands: np.ndarray, has_round_edges: bool
) -> list[str]:
    """Of the bands from 1 on. `position` is the column's among the encoded ones."""
    levels = level_names(card.mapper, column, position) if column.kind == "category" else []
    names = []
    for band in range(1, int(bands.max()) + 1):
        bins = np.flatnonzero(bands == band)
        if bins[0] == BLANK_BIN:
            names.append(say("(blank)"))
        elif column.kind == "category":
            by_frequency = bins[np.argsort(-card.bin_shares[position][bins], kind="stable")]
            named = by_frequency[:_MAX_NAMED_LEVELS] - FIRST_VALUE_BIN
            name = ", ".join(levels[level] for level in named)
            n_unnamed = len(bins) - len(named)
            names.append(f"{name} +{n_unnamed}" if n_unnamed else name)
        elif has_round_edges:  # Many cells lie on such an edge, so its side must be clear.
            ends = [None, *card.mapper.edges[position].tolist(), None]
            first, last = bins[[0, -1]] - FIRST_VALUE_BIN
            names.append(exact_range_text(column, ends[first], ends[last + 1]))
        else:
            first, last = bins[[0, -1]] - FIRST_VALUE_BIN
            names.append(_range_name(column, card.mapper.edges[position], first, last))
    return names


def exact_range_text(column: Column, low: float | None, high: float | None) -> str:
    """Above `low` and up to `high`. None is no limit."""

    def edge(limit: float) -> str:
        return date_edge_text(limit) if column.kind == "date" else repr(limit).removesuffix(".0")

    if low is None:
        return say("any value") if high is None else f"≤ {edge(high)}"
    if high is None:
        return f"> {edge(low)}"
    return say("> {low} and ≤ {high}", low=edge(low), high=edge(high))


def level_groups(mapper: BinMapper, column: Column, position: int) -> list[list[str]]:
    """The levels in each bin of a category column, from the first level's bin on."""
    level_bins = mapper.level_bins.by_column[position - len(mapper.edges)]
    groups: list[list[str]] = [[] for _ in range(mapper.n_bins[position])]
    for level, bin_index in zip(column.levels, level_bins.tolist(), strict=True):
        groups[bin_index].append(level)
    return groups[FIRST_VALUE_BIN:]


def level_names(mapper: BinMapper, column: Column, position: int) -> list[str]:
    """Of those bins. A column with too many levels has pooled the rarer ones in its last bin."""
    groups = level_groups(mapper, column, position)
    names = [", ".join(levels) for levels in groups]
    is_pooled = len(groups) > MIN_KEPT_LEVELS and max(map(len, groups[:-1])) == 1
    if is_pooled and len(groups[-1]) > 1:
        names[-1] = say("({count:,} rarer levels)", count=len(groups[-1]))
    return names


def _band_means(
    card: Scorecard,
    packed: PackedTerms,
    columns: tuple[int, ...],
    bins: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
) -> LookupTable:
    groups = []
    for column in columns:
        # Individual conditional expectation (ICE) curves: a few rows, with each bin in turn.
        ice_bins = {other: bins[other, :ICE_ROWS] for other in columns}
        ice_bins[column] = np.arange(card.mapper.n_bins[column])[:, None]
        ice_curves = packed.points(columns, ice_bins) / card.points_per_unit / card.unit
        is_ordered = column < len(card.mapper.edges)
        max_bands = BANDS_PER_AXIS[len(columns)]
        groups.append(merge_into_bands(ice_curves, card.bin_shares[column], is_ordered, max_bands))
    # After a cell's weighted sums comes its total weight.
    sums = np.zeros([int(bands.max()) + 1 for bands in groups] + [values.shape[1] + 1])
    table = LookupTable(columns, tuple(groups), sums)
    summands = np.c_[values * weights[:, None], weights]
    np.add.at(table.flat_values, table.flat_indices(bins), summands)
    with np.errstate(invalid="ignore"):
        return table._replace(values=sums[..., :-1] / sums[..., -1:])


def _binary_segmentation(values: np.ndarray, weights: np.ndarray, max_segments: int) -> list[int]:
    """Where each segment starts. Each step makes the split that most lowers the squared error."""
    sums = np.vstack([np.zeros(values.shape[1]), (values * weights[:, None]).cumsum(axis=0)])
    totals = np.r_[0, weights.cumsum()]

    def explained(low: np.ndarray | int, high: np.ndarray | int) -> np.ndarray:
        return np.square(sums[high] - sums[low]).sum(axis=-1) / (totals[high] - totals[low])

    starts = [0]
    while len(starts) < max_segments:
        gains = np.zeros(len(values))
        for low, high in pairwise([*starts, len(values)]):
            splits = np.arange(low + 1, high)
            gains[splits] = explained(low, splits) + explained(splits, high) - explained(low, high)
        if gains.max() < 1e-9:
            break
        starts = sorted([*starts, int(gains.argmax())])
    return starts


def _range_name(column: Column, edges: np.ndarray, first: int, last: int) -> str:
    has_low = first > 0
    has_high = last < len(edges)
    low = _edge_text(column, edges, first - 1) if has_low else ""
    high = _edge_text(column, edges, last) if has_high else ""
    if has_low and has_high:
        return say("{low} to {high}", low=low, high=high)
    if has_low:
        return f"> {low}"
    return f"≤ {high}" if has_high else say("any value")


def _edge_text(column: Column, edges: np.ndarray, position: int) -> str:
    """With the fewest digits, from four, that leave it well apart from the adjacent edges."""
    edge = edges[position]
    tolerance = np.diff(edges[max(position - 1, 0) : position + 2] / 4).min(initial=np.inf) / 2
    if column.kind == "date":
        is_day_enough = 8 * tolerance > 0.99  # No other edge is within a day.
        return date_text(np.floor(edge) if is_day_enough else edge)
    roundings = (float(f"{edge:.{digits}g}") for digits in range(4, 18))
    shortest = next(rounded for rounded in roundings if abs(rounded - edge) <= tolerance)
    return f"{shortest:.15g}"
