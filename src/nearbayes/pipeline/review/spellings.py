"""Levels of a category, or labels, that are probably one level spelled in several ways."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from nearbayes.cells.levels import MAX_SPELLINGS, find_case_variants
from nearbayes.core.codes import BLANK
from nearbayes.core.messages import say
from nearbayes.data.decoding import cell_text
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Column
from nearbayes.pipeline.review.entries import LIKELY, Entry
from nearbayes.pipeline.review.level_matches import (
    Difference,
    LevelMatch,
    key,
    match_levels,
    signatures,
)
from nearbayes.pipeline.review.table import ReviewedTable

_MAX_CANDIDATES = 20  # the commonest levels that have one signature


class Variant(NamedTuple):
    level: str  # the usual spelling
    difference: Difference
    score: float


def check_spellings(table: ReviewedTable) -> tuple[list[Entry], ReviewedTable]:
    """With the table in which the likely variants are merged, so that each is reported once."""
    entries: list[Entry] = []
    rows = table.rows
    codes = rows.codes.copy()
    for position, column in enumerate(table.schema.category_columns):
        cells = table.written(column.name)
        cells = cells.set(pl.Series(codes[:, position] == BLANK), None)
        variants = _checked(column.name, cells, table.row_numbers, entries)
        codes[:, position] = _merged_codes(column, variants)[codes[:, position]]
    y = table.y
    if y is not None and not table.schema.is_regression:
        cells = table.written(y.name).set(y.is_null(), None)
        variants = _checked(y.name, cells, table.row_numbers, entries)
        y = y.alias("").replace(variants).alias(y.name)
    merged = Rows(rows.numbers, codes, rows.levels, rows.bags)
    return entries, replace(table.with_rows(merged), y=y)


def find_variants(counts: Counter[str]) -> dict[str, Variant]:
    """For each spelling that seems to be another's, the commoner one that it most likely is."""
    levels = sorted(counts, key=lambda level: (-counts[level], level != level.strip(), level))
    keys = {level: key(level) for level in levels}
    read_as_one = find_case_variants(counts, is_target=True)
    by_signature: dict[str, list[str]] = defaultdict(list)
    variants: dict[str, Variant] = {}
    for level in levels:
        level_signatures = signatures(keys[level])
        candidates = {
            common for signature in level_signatures for common in by_signature[signature]
        }
        options = []
        for common in sorted(candidates):
            match: LevelMatch | None
            if keys[level] == keys[common]:
                is_one = read_as_one.get(level, level) == read_as_one.get(common, common)
                match = _match_of_forms(level, common, is_one)
            else:
                match = match_levels(keys[level], keys[common])
            if match:
                score = match.score(counts[level], counts[common])
                options.append(Variant(common, match.difference, score))
        if options:
            best = max(options, key=lambda option: option.score)
            # Where many levels are one step apart, as codes are, one step is no sign of a typo.
            n_alternatives = sum(keys[option.level] != keys[best.level] for option in options)
            ambiguity = 1 if best.difference == "form" else (1 + n_alternatives) ** 2
            variants[level] = best._replace(score=best.score / ambiguity)
        if level not in variants or variants[level].score < LIKELY:
            for signature in level_signatures:
                if len(by_signature[signature]) < _MAX_CANDIDATES:
                    by_signature[signature].append(level)
    return variants


def _match_of_forms(rare: str, common: str, is_read_as_one: bool) -> LevelMatch:
    """Of two levels with one key. In codes such as Aa and AA, case may have a meaning."""
    if is_read_as_one or rare.strip().casefold() != common.strip().casefold():
        return LevelMatch("form", 0.98, 10)
    return LevelMatch("form", 0.8, 0.08)


def _checked(
    name: str, cells: pl.Series, row_numbers: np.ndarray, entries: list[Entry]
) -> dict[str, str]:
    """Add the column's entries, and give the usual spelling of each likely variant, trimmed."""
    cells = cells.alias("cell")
    counts = Counter(dict(cells.drop_nulls().value_counts().iter_rows()))
    variants = find_variants(counts) if len(counts) <= MAX_SPELLINGS else {}
    entries += _entries(name, cells, counts, variants, row_numbers)
    return {
        spelling.strip(): variant.level.strip()
        for spelling, variant in variants.items()
        if variant.score >= LIKELY
    }


def _entries(
    name: str,
    cells: pl.Series,
    counts: Counter[str],
    variants: dict[str, Variant],
    row_numbers: np.ndarray,
) -> Iterator[Entry]:
    reasons = {level: _reason(level, variant, counts) for level, variant in variants.items()}
    positions = cells.is_in(list(variants)).arg_true()
    for position, level in zip(positions, cells.gather(positions), strict=True):
        usual, _, score = variants[level]
        yield Entry(row_numbers[position], "spelling", name, score, usual.strip(), reasons[level])


def _reason(level: str, variant: Variant, counts: Counter[str]) -> str:
    difference = {
        "form": say("They differ only in case, spaces, punctuation or the form of characters."),
        "wording": say("They look like two wordings of one thing."),
        "typo": say("They differ by one slip of the keyboard."),
    }[variant.difference]
    return say(
        "{level!r} (rows: {count:,}) is probably {usual!r} (rows: {usual_count:,}). {difference}",
        level=cell_text(level),
        count=counts[level],
        usual=cell_text(variant.level),
        usual_count=counts[variant.level],
        difference=difference,
    )


def _merged_codes(column: Column, variants: dict[str, str]) -> np.ndarray:
    """The new code of each level, and last that of a blank."""
    known = column.level_codes
    codes = [known.get(variants.get(level, level), code) for level, code in known.items()]
    return np.array([*codes, BLANK], np.int32)
