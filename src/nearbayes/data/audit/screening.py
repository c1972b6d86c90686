"""Which columns are text, and which to leave out: identifiers and constants.

Every test looks only at which values occur and how often, so row order cannot change a decision.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from nearbayes.cells.matching import chosen_names, column_positions, find_columns
from nearbayes.cells.names import name_words
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.data.audit.identifiers import (
    LEAST_NUMBER,
    SAMPLE,
    are_contact_details,
    identify_people,
)
from nearbayes.data.audit.text_detection import has_phrases, is_text, is_wordy
from nearbayes.data.design import Design
from nearbayes.data.encoder import categories_to_bags, check_one_kind
from nearbayes.data.rows import Rows, is_constant
from nearbayes.data.schema import SPARSE_NAME, Cause, Column, LeftOut, Schema
from nearbayes.data.summary.column import ColumnSummary

# Matched against a name in lower case, with one space between its words.
_IDENTIFIER_NAME = re.compile(
    r"(.* )?(id|uid|uuid|guid|no|nr|key|code|serial|(tele)?phone|mobile|tel|"
    r"(row|serial|order|account|case|customer|record|sample|phone) ?(number|num)|"
    r"(user|student|customer|patient|client|member|employee|order|product|item|sample|row)id)|"
    r"id .*|index|idx|row|number|unnamed \d+|.*((?<!信)号|号码|编码|代码|手机|电话|[^a-z ]id)|"
)
_MEASUREMENT_NAME = re.compile(
    r"\b(age|year|height|weight|mass|length|width|depth|size|area|price|cost|amount|income|salary|"
    r"score|temperature|speed|distance|duration|dose)s?\b|[年龄高重长宽价额温]|分数|成绩|收入|面积"
)
_UNIT = re.compile(r"[(\[].+[)\]]$")
REQUESTED_CAUSES = ("ignored", "group", "time", "weight")  # causes that need no notice
_LONG_RUN = 200
_DISTINCT = 0.9  # the least share of a counter's cells


def long_numbers_among(distinct: np.ndarray) -> tuple[str, ...]:
    """A sample of sorted whole numbers as digits, if most are long enough to be identifiers."""
    if (
        distinct is None
        or not len(distinct)
        or not LEAST_NUMBER <= distinct[len(distinct) // 2] < 1e20
    ):
        return ()
    return tuple(f"{value:.0f}" for value in distinct[:: max(1, len(distinct) // SAMPLE)])


class ColumnOverrides(NamedTuple):
    """The columns on which the user overrules the audit: names, positions or a mask."""

    use: object = ()
    ignore: object = ()
    text: object = ()
    categorical: object = ()


def with_texts(
    schema: Schema,
    rows: Rows,
    overrides: ColumnOverrides,
    facts: Mapping[str, ColumnSummary] | None = None,
) -> tuple[Schema, Rows]:
    """With each category column that is text, or is said to be, as a text column."""
    if isinstance(overrides.text, list) and schema.target in overrides.text:
        raise InputError(
            say("Column {name!r} is the label. Choose another with --target.", name=schema.target)
        )
    asked = column_positions(overrides.text, schema.inputs, "--text / text=")
    chosen = overrides.categorical
    if isinstance(chosen, list) and all(isinstance(name, str) for name in chosen):
        chosen = list(find_columns(chosen, schema.inputs))  # It may name the label too.
    forced = column_positions(chosen, schema.inputs, "--categorical")
    check_one_kind(schema.inputs, forced, asked)
    said = {schema.inputs[at]: at in asked for at in asked | forced} | {SPARSE_NAME: True}

    def holds_text(column: Column, codes: np.ndarray) -> bool:
        if column.name in said:
            return said[column.name]
        if not has_phrases(column.levels):
            return False
        known = facts[column.name] if facts else ColumnSummary.of_cells(column, codes)
        once = np.count_nonzero(level_counts(column, codes) == 1) if known.n_distinct >= 8 else 0
        words = name_words(column.name)
        wordy = is_text(words, column.levels, known.n_filled, known.n_distinct, int(once))
        return wordy and not are_contact_details(column.levels)

    each = zip(schema.category_columns, rows.codes.T, strict=True)
    names = [column.name for column, codes in each if holds_text(column, codes)]
    return categories_to_bags(schema, rows, names)


def screen(
    schema: Schema,
    rows: Rows,
    *,
    use: Any = (),
    ignore: Any = (),
    design: Design | None = None,
    blank_is_level: bool,
    facts: Mapping[str, ColumnSummary] | None = None,
) -> list[LeftOut]:
    """The columns to leave out, in the table's order.

    If `blank_is_level`, the model learns from where the blanks are, so a column of one value and
    blanks is not a constant. If `rows` are a sample, `facts` are those of the whole table.
    """
    wanted = chosen_names(use, schema.inputs, "--use / use=")
    ignored = chosen_names(ignore, schema.inputs, "--ignore")
    if both := sorted(wanted & ignored):
        raise InputError(
            say("Column {value!r} is given to both --use and --ignore. Drop one.", value=both[0])
        )
    causes: dict[str, Cause | None] = dict.fromkeys(ignored, "ignored")
    causes |= {name: why for name, why in (design or Design()).causes.items() if name not in wanted}
    facts = facts or _facts_of_crowded_numbers(schema, rows)
    for column, cells in cells_by_column(schema, rows):
        if column.name not in wanted and column.name not in causes:
            judge = _judge_category if column.kind == "category" else _judge_number
            known = facts.get(column.name) or ColumnSummary.of_cells(
                column, np.ascontiguousarray(cells)
            )
            causes[column.name] = judge(column, known, blank_is_level)
    for column, bag in zip(schema.bag_columns, rows.bags, strict=True):
        if column.name not in wanted and bag.blank.all():
            causes.setdefault(column.name, "empty")
    if all(causes.get(column.name) for column in schema.columns):
        # With nothing else to learn from, a run of whole numbers is the measurement after all,
        # and constants give the classes' shares, which is the right answer.
        runs = {
            column.name
            for column, cells in cells_by_column(schema, rows)
            if column.kind == "number" and not holds_identifiers(column, cells)
        }
        for column in schema.columns:
            cause = causes[column.name]
            unnamed_run = column.name in runs and not named_as_identifier(column.name)
            if cause == "constant" or (cause == "identifier" and unnamed_run):
                del causes[column.name]
    return [LeftOut(c.name, why) for c in schema.columns if (why := causes.get(c.name))]


def holds_identifiers(column: Column, cells: np.ndarray) -> bool:
    """Whether a column's values identify people, as e-mail addresses do, even if they repeat."""
    return _identifies_people(column, ColumnSummary.of_cells(column, cells))


def screen_identifiers(
    schema: Schema, rows: Rows, overrides: ColumnOverrides, few_rows: bool = False
) -> list[LeftOut]:
    """The part of the audit that keeps identifiers out of a model that is otherwise left alone.

    Categories go by every rule, since a model lists their levels. Numbers go only by content.
    Among `few_rows`, such as a small first batch, being distinct is no sign of an identifier.
    """
    wanted = chosen_names(overrides.use, schema.inputs, "--use / use=")
    declared = chosen_names(overrides.categorical, schema.inputs, "categorical")
    # A glance at some rows clears most number columns, which sorting would slow the fit for.
    glance = np.fmax.reduce(rows.numbers[:: max(1, len(rows) // 1000)], axis=0, initial=np.nan)
    small = {
        c.name for c, top in zip(schema.number_columns, glance, strict=True) if top < LEAST_NUMBER
    }
    counts = np.count_nonzero(rows.codes >= 0, axis=0).tolist()
    filled = {c.name: count for c, count in zip(schema.category_columns, counts, strict=True)}
    found = set()
    for column, cells in cells_by_column(schema, rows):
        if column.name in wanted or column.name in small:
            continue
        if column.kind == "category":
            facts = ColumnSummary(len(rows), filled[column.name], strings=column.levels)
        else:
            facts = ColumnSummary.of_cells(column, cells)
        if column.kind == "category" and not few_rows and column.name not in declared:
            identifies = _judge_category(column, facts, True) == "identifier"
        else:
            identifies = _identifies_people(column, facts)
        if identifies:
            found.add(column.name)
    return [LeftOut(c.name, "identifier") for c in schema.columns if c.name in found]


def _identifies_people(column: Column, facts: ColumnSummary) -> bool:
    if column.kind == "category":
        return identify_people(column.name, column.levels, facts.n_distinct, facts.n_filled)
    if (
        column.kind != "number"
        or not long_numbers_among(facts.integers)
        or _named_as_measurement(column.name)
    ):
        return False
    return identify_people(
        column.name, long_numbers_among(facts.integers), facts.n_distinct, facts.n_filled
    )


def cells_by_column(schema: Schema, rows: Rows) -> Iterator[tuple[Column, np.ndarray]]:
    """Views: copying each column out of a wide table would take longer than most questions do."""
    return zip(schema.dense_columns, chain(rows.numbers.T, rows.codes.T), strict=True)


def _facts_of_crowded_numbers(schema: Schema, rows: Rows) -> dict[str, ColumnSummary]:
    """Columns that cannot count rows need no count of their values, and so no sorting.

    They have a fraction, or are short and lie too close for nine in ten of their cells to differ.
    """
    numbers, filled = rows.numbers, np.full(rows.numbers.shape[1], len(rows))
    lowest, highest = numbers.min(axis=0, initial=np.inf), numbers.max(axis=0, initial=-np.inf)
    if np.isnan(lowest).any():
        lowest = np.fmin.reduce(numbers, axis=0, initial=np.inf)
        highest = np.fmax.reduce(numbers, axis=0, initial=-np.inf)
        filled -= np.isnan(numbers).sum(axis=0)
    with np.errstate(over="ignore"):
        narrow = (highest - lowest + 1 < _DISTINCT * filled) & (highest < LEAST_NUMBER)
        crowded = narrow | (numbers[:100] % 1 > 0).any(axis=0)
    return {
        column.name: ColumnSummary(len(rows), int(filled[at]), low=lowest[at], high=highest[at])
        for at, column in enumerate(schema.number_columns)
        if crowded[at]
    }


def level_counts(column: Column, codes: np.ndarray) -> np.ndarray:
    return np.bincount(codes + 1, minlength=len(column.levels) + 1)[1:]


def _judge_category(column: Column, facts: ColumnSummary, blank_is_level: bool) -> Cause | None:
    distinct, filled = facts.n_distinct, facts.n_filled
    if not filled:
        return "empty"
    if distinct == 1:
        return None if blank_is_level and filled < facts.n_rows else "constant"
    if _identifies_people(column, facts):
        return "identifier"
    if is_wordy(column.levels, filled, distinct):  # It is no text, or was said to be none.
        as_text = is_text(name_words(column.name), column.levels, filled, distinct, 0)
        return "text" if as_text else "identifier"
    if distinct >= 0.9 * filled and named_as_identifier(column.name):
        return "identifier" if filled >= 4 else None
    return "identifier" if distinct >= 0.95 * filled and filled >= 8 else None


def _judge_number(column: Column, facts: ColumnSummary, blank_is_level: bool) -> Cause | None:
    if not facts.n_filled:
        return "empty"
    if is_constant(np.array(facts.low), np.array(facts.high)):
        return None if blank_is_level and facts.n_filled < facts.n_rows else "constant"
    if _identifies_people(column, facts):
        return "identifier"
    return "identifier" if column.kind == "number" and _counts_rows(column.name, facts) else None


def _counts_rows(name: str, facts: ColumnSummary) -> bool:
    """Whether whole numbers were handed out one a row, rather than measured.

    Being distinct proves nothing: measurements spread over a wide range are distinct too. But
    measurements so crowded that many are neighbours would also collide, about once for every
    two pairs of neighbours. Only a counter is crowded without colliding, and it stays so when a
    fold takes some of its rows away.
    """
    if facts.n_distinct < _DISTINCT * facts.n_filled:
        return False
    if named_as_identifier(name):
        return facts.n_filled >= 4
    if facts.n_distinct < 0.95 * facts.n_filled or _named_as_measurement(name):
        return False
    enough = 6 if 0 <= facts.low <= 3 else 20
    return facts.n_consecutive >= max(enough, 0.4 * (facts.n_filled - 1)) and _starts_as_counter(
        facts
    )


def _starts_as_counter(facts: ColumnSummary) -> bool:
    """A short run may be measurements after all, unless it starts as 1, 101 or 20240001 would."""
    span = facts.high - facts.low
    if span >= _LONG_RUN or facts.low >= 100_000:
        return True
    unit = 10.0 ** len(f"{span:.0f}")
    rounds, past = divmod(facts.low, unit)
    return rounds >= 0 and past <= 3 and bool(past or f"{facts.low:.0f}".rstrip("0") in ("", "1"))


def named_as_identifier(name: str) -> bool:
    return bool(_IDENTIFIER_NAME.fullmatch(name_words(name)))


def _named_as_measurement(name: str) -> bool:
    unit = _UNIT.search(unicodedata.normalize("NFKC", name))
    return bool(unit or _MEASUREMENT_NAME.search(name_words(name)))
