"""Rows that copy or nearly copy another, but not those that are alike by chance.

Each check asks how many such pairs chance would give, and finds pairs of positions with a score.
`data.duplicates` asks only whether a table has enough copies to mislead cross-validation. Its
estimate counts each row among its own equals, which would hide one copy in a small table.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearbayes.core.codes import connected_components, dense_codes
from nearbayes.core.hashing import hash_integers
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.pipeline.review.table import ReviewedTable
from nearbayes.pipeline.similar.finder import RowFinder
from nearbayes.text.protocol import TokenColumn

_COPY_PRIOR = 0.02  # that a row was entered twice
_CHANCE_FACTOR = 3  # Columns depend on each other, so chance gives more equal rows than it seems.
_MAX_MEAN_COPIES = 3.5  # With more, the table repeats a few standard rows.
_MAX_MATCH_RATE = 0.4
_NEAR_PRIOR = 0.01  # the pairs that chance would give, at which a near duplicate has even odds
_MAX_NEAR_SHARE = 0.05  # With more, the table has repeated measurements.
_MAX_NEAR_SCORE = 0.9
_MIN_JACCARD = 0.7
_MAX_SHARE_BETWEEN = 0.1  # of a column, between two numbers that are close
_MAX_DIMENSION = 6
_MIN_ROWS = 10


class Pairs(NamedTuple):
    first: np.ndarray  # positions
    second: np.ndarray  # later ones
    scores: np.ndarray

    @classmethod
    def joined(cls, parts: "list[Pairs]") -> "Pairs":
        empty = cls(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0))
        return cls(*map(np.concatenate, zip(empty, *parts, strict=True)))

    @classmethod
    def of_groups(cls, groups: np.ndarray, scores: np.ndarray) -> "Pairs":
        """Each row with the first of its group. `scores` has one for each row."""
        _, first_rows, codes = np.unique(groups, return_index=True, return_inverse=True)
        later = np.flatnonzero(first_rows[codes] != np.arange(len(groups)))
        return cls(first_rows[codes[later]], later, scores[later])

    def at_least(self, min_score: float) -> "Pairs":
        kept = (self.scores >= min_score) & (self.scores > 0)
        return Pairs(self.first[kept], self.second[kept], self.scores[kept])

    def groups(self, n_rows: int) -> np.ndarray:
        """A code that the rows share which any chain of pairs joins."""
        return connected_components(self.first, self.second, n_rows)


def column_codes(rows: Rows) -> list[np.ndarray]:
    """For each column, a code that equal cells share."""
    return [*map(dense_codes, rows.columns()), *(dense_codes(bag.keys) for bag in rows.bags)]


def find_duplicates(table: ReviewedTable) -> Pairs:
    """Identifiers may differ, but equal ones are more evidence. Times and weights must be equal."""
    columns = column_codes(table.rows)
    given = (table.examples.times, table.examples.weights)
    design = [dense_codes(values) for values in given if values is not None]
    parts = []
    if table.rows.bags or _vary_in_several(columns + design):
        parts.append(_equal_rows(columns + design))
    if identifiers := table.codes_left_out_as("identifier", "group", "text"):
        parts.append(_equal_rows(columns + design + identifiers))

    distinct = np.sort(np.unique(_hashes(columns + design), return_index=True)[1])
    rows = table.rows[distinct]
    columns = [codes[distinct] for codes in columns]
    design = [codes[distinct] for codes in design]
    near = list(_similar_texts(rows, columns, design))
    if len(rows) >= _MIN_ROWS:
        near += _all_but_one_cell(columns[: rows.n_dense], columns[rows.n_dense :] + design)
        if rows.numbers.shape[1] > 1 and not (rows.bags or design):
            near.append(_close_rows(table, rows))
    first, second, scores = Pairs.joined(near)
    first = distinct[first]
    second = distinct[second]
    if table.schema.is_regression:  # Rows that differ a little should differ in their amounts too.
        target_codes = table.target_codes
        scores = scores * (target_codes[first] == target_codes[second])
    parts.append(Pairs(first, second, _MAX_NEAR_SCORE * scores))
    return Pairs.joined(parts)


def _terms(columns: list[np.ndarray]) -> Iterator[np.ndarray]:
    for position, codes in enumerate(columns):
        yield hash_integers(codes.astype(np.int64) * len(columns) + position)


def _hashes(columns: list[np.ndarray]) -> np.ndarray:
    return sum(_terms(columns), np.zeros(len(columns[0]), np.uint64))


def _group_sizes(values: np.ndarray) -> np.ndarray:
    codes = dense_codes(values)
    return np.bincount(codes)[codes]


def _match_rates(codes: np.ndarray) -> np.ndarray:
    """For each cell, the probability that another row has its value.

    A value that occurs once gets the share of the column that repeats, as Good and Turing's would.
    """
    counts = np.bincount(codes)
    repeating = (len(codes) - np.count_nonzero(counts) + 0.01) / len(codes)
    return np.maximum(counts[codes] - 1, repeating) / len(codes)


def _vary_in_several(columns: list[np.ndarray]) -> bool:
    """If only one column varies, nothing tells a copied row from a value that recurs."""
    rates = sorted(_match_rates(codes).mean() for codes in columns)
    return bool(math.prod(rates[1:]) < _MAX_MATCH_RATE)


def _equal_rows(columns: list[np.ndarray]) -> Pairs:
    hashes = _hashes(columns)
    distinct, first_rows, groups, sizes = np.unique(
        hashes, return_index=True, return_inverse=True, return_counts=True
    )
    is_stacked = np.bincount(sizes).max() > 0.9 * len(sizes) >= _MIN_ROWS  # a table, several times
    has_standard_rows = sizes.mean() > _MAX_MEAN_COPIES and not is_stacked
    if len(distinct) == len(hashes) or has_standard_rows:
        return Pairs.joined([])

    # The rows that should equal each distinct row: were the columns independent, or going by the
    # rows that differ from it in one cell, which are many where columns go together.
    log_independent = np.full(len(distinct), math.log(len(distinct)))
    local = np.zeros(len(distinct))
    columns = [codes[first_rows] for codes in columns]
    for codes, term in zip(columns, _terms(columns), strict=True):
        rates = _match_rates(codes)
        log_independent += np.log(rates)
        is_usual = rates > 0.95  # Its few exceptions say nothing of how dense the rows are.
        n_adjacent = _group_sizes(distinct - term) - 1
        local += np.where(is_usual, 0, n_adjacent * rates / (1 - rates)) / math.sqrt(len(columns))
    expected = np.maximum(np.exp(log_independent), local)

    # Among the rows that are as rare or rarer, the share of repeats that chance does not explain.
    order = np.argsort(expected)
    ends = expected[order].searchsorted(expected * (1 + 1e-9), "right") - 1
    by_chance = _CHANCE_FACTOR * expected[order].cumsum()[ends] / 2
    observed = (sizes[order] > 1).cumsum()[ends].clip(1)
    scores = np.minimum(1 - by_chance / observed, _COPY_PRIOR / (_COPY_PRIOR + expected))
    return Pairs.of_groups(groups, scores[groups])


def _all_but_one_cell(columns: list[np.ndarray], fixed: list[np.ndarray]) -> Iterator[Pairs]:
    """Among distinct rows, those that differ in one of the `columns` and in nothing else."""
    if len(columns) + len(fixed) < 2:
        return
    hashes = _hashes(columns + fixed)
    n_rows = len(hashes)
    log_rates = sum(np.log(_match_rates(codes)) for codes in columns + fixed)
    log_pairs = math.log(_CHANCE_FACTOR * n_rows**2 / 2 * max(1, len(columns)))
    parts = []
    for codes, term in zip(columns, _terms(columns + fixed), strict=False):
        by_chance = np.exp(log_pairs + log_rates - np.log(_match_rates(codes)))
        parts.append(Pairs.of_groups(hashes - term, _NEAR_PRIOR / (_NEAR_PRIOR + by_chance)))
    pairs = Pairs.joined(parts)
    yield pairs._replace(scores=pairs.scores * _damping(len(pairs.scores), n_rows))


def _close_rows(table: ReviewedTable, rows: Rows) -> Pairs:
    """Among distinct rows, those far closer to each other than to the rest, as after rounding.

    Where rows fill D dimensions at random, the nearest is within r times the distance of the third
    with probability 1 - (1 - r^D)², which is at most 2 r^D. D comes from the median of r.
    """
    n_rows = len(rows)
    finder = RowFinder.of_rows(table.schema, Examples(rows))
    chunks = [
        (chunk.positions[:, 0], chunk.distances)
        for chunk in finder.search_others(np.arange(n_rows), 3, table.threads)
    ]
    nearest, distances = map(np.concatenate, zip(*chunks, strict=True))
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.nan_to_num(distances[:, 0] / distances[:, 2], nan=1)
        dimension = min(math.log(1 - 0.5**0.5) / np.log(np.median(ratios) * 0.999), _MAX_DIMENSION)
    first = np.flatnonzero((nearest[nearest] == np.arange(n_rows)) & (nearest > np.arange(n_rows)))
    second = nearest[first]
    by_density = 2 * n_rows * np.maximum(ratios[first], ratios[second]) ** dimension

    # Rows also come close by chance if they have few values to differ in.
    log_by_cells = np.full(len(first), math.log(n_rows**2 / 2))
    n_far_cells = (rows.codes[first] != rows.codes[second]).sum(axis=1)
    for cells in rows.numbers.T:
        ordered = np.sort(cells)
        low, high = np.sort([cells[first], cells[second]], axis=0)
        n_between = ordered.searchsorted(high, "right") - ordered.searchsorted(low)
        n_others = np.maximum(n_between - 2, 0.5)
        log_by_cells += np.log(np.where(np.isnan(high), 1, n_others / n_rows))
        n_inside = ordered.searchsorted(high) - ordered.searchsorted(low, "right")
        n_far_cells += n_inside > _MAX_SHARE_BETWEEN * n_rows
    by_chance = np.maximum(by_density, np.exp(log_by_cells))
    scores = (n_far_cells <= 1) * _NEAR_PRIOR / (_NEAR_PRIOR + by_chance)
    return Pairs(first, second, scores * _damping(scores.sum(), n_rows))


def _similar_texts(
    rows: Rows, columns: list[np.ndarray], design: list[np.ndarray]
) -> Iterator[Pairs]:
    """Among distinct rows, those that differ only in a few words of one text."""
    for position, bag in enumerate(rows.bags, rows.n_dense):
        if bag.kind == "text":
            from nearbayes.text.near_duplicates import near_duplicate_hashes

            similar = dense_codes(near_duplicate_hashes([bag]))
            others = columns[:position] + columns[position + 1 :] + design
            groups = dense_codes(_hashes([similar, *others]))
            # A group is compared with its text of the least hash, whatever the order of the rows.
            order = np.argsort(bag.keys, kind="stable")
            ends = Pairs.of_groups(groups[order], np.ones(len(rows)))
            first, second = np.sort([order[ends.first], order[ends.second]], axis=0)
            jaccard = _jaccard(bag, first, second)
            yield Pairs(
                first, second, np.square((jaccard - _MIN_JACCARD).clip(0) / (1 - _MIN_JACCARD))
            )


def _jaccard(bag: TokenColumn, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    from nearbayes.text.tokenizer import is_single_word

    words = bag.tokens.select_tokens(is_single_word(bag.tokens.keys)).binary()
    n_shared = np.diff((words.matrix[first] * words.matrix[second]).indptr)
    return n_shared / (words.sizes[first] + words.sizes[second] - n_shared).clip(1)


def _damping(n_pairs: float, n_rows: int) -> float:
    return 1 / max(1, n_pairs / (3 + _MAX_NEAR_SHARE * n_rows)) ** 3
