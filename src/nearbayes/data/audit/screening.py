"""Screening the columns: which are text, and which to leave out as identifiers or constants.

Every test looks only at which values occur and how often, so row order cannot change a decision.
Where a function takes `summaries`, its rows may be a sample, and those describe the whole table.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from nearbayes.cells.names import (
    chosen_names,
    column_position,
    column_positions,
    find_columns,
    name_words,
)
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.data.audit.identifiers import are_contact_details, identify_people
from nearbayes.data.audit.text_detection import (
    evenly_spaced,
    is_long_and_distinct,
    is_text,
    may_be_text,
)
from nearbayes.data.design import Design
from nearbayes.data.encoder import categories_to_bags, check_one_kind
from nearbayes.data.rows import Rows, is_constant
from nearbayes.data.schema import SPARSE_NAME, Cause, Column, ColumnKind, LeftOut, Schema
from nearbayes.data.summary.column import ColumnSummary
from nearbayes.data.summary.table import count_levels
from nearbayes.data.target import Task
from nearbayes.data.vector_detection import are_written_vectors

REQUESTED_CAUSES = ("ignored", "group", "time", "weight", "id")  # These need no notice.

_MIN_PERSONAL_NUMBER = 1e6  # No phone or card number is shorter.
_MIN_DISTINCT_SHARE = 0.9  # of the cells of a column that is named as an identifier
_MIN_UNNAMED_DISTINCT_SHARE = 0.95  # of the cells of any other identifier
_LONG_RUN = 200

# Matched against the result of `name_words`: lower case, with one space between the words.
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

Summaries = Mapping[str, ColumnSummary]  # by column name


class ColumnOverrides(NamedTuple):
    """The columns on which the user overrules the audit: names, positions or a mask."""

    use: object = ()
    ignore: object = ()
    text: object = ()
    categorical: object = ()
    encoder: object = None  # the name or the folder of a sentence encoder, for the text columns
    task: Task | None = None  # if the user said whether the target holds classes or numbers

    @property
    def selections(self) -> dict[str, Any]:
        """The fields that select columns, as keyword arguments."""
        return {name: getattr(self, name) for name in ("use", "ignore", "text", "categorical")}

    def ignoring_target(self, target: str | int | None, names: list[str]) -> "ColumnOverrides":
        """For a table that was read without a target, and whose columns have these names."""
        if target is None:
            return self
        position = column_position(target, names, "--target")
        if position in column_positions(self.use, names, "--use / use="):
            raise target_named_error(names[position], "--use")
        ignored = column_positions(self.ignore, names, "--ignore")
        return self._replace(ignore=sorted({*ignored, position}))

    def check_not_naming(self, target: str, names: list[str]) -> None:
        """Of a file, whose target is one of its `names`. These options are for the features."""
        selections = {"--ignore": self.ignore, "--use": self.use, "--text": self.text}
        for option, selection in selections.items():
            if target in chosen_names(selection, names, option):
                raise target_named_error(target, option)


def target_named_error(target: str, option: str) -> InputError:
    return InputError(
        say(
            "Column {name!r} is the label, so {option} cannot name it. Drop that option, or choose "
            "another label column with --target.",
            name=target,
            option=option,
        )
    )


def with_texts(
    schema: Schema, rows: Rows, overrides: ColumnOverrides, summaries: Summaries | None = None
) -> tuple[Schema, Rows]:
    """Turn each category column that holds text, or is said to, into a text column.

    One that holds vectors, written out, becomes a vector column.
    """
    declared = _declared_as_text(schema, overrides)
    ignored = chosen_names(overrides.ignore, schema.inputs, "--ignore")
    kinds: dict[str, ColumnKind] = {}
    for column, codes in zip(schema.category_columns, rows.codes.T, strict=True):
        holds_text = declared.get(column.name)
        if holds_text is None and are_written_vectors(column.levels):
            if column.name not in ignored:  # A bad vector there must not stop the fit.
                kinds[column.name] = "vector"
            continue
        if holds_text is None:
            holds_text = _holds_text(column, codes, summaries)
        if holds_text:
            kinds[column.name] = "sparse" if column.name == SPARSE_NAME else "text"
    return categories_to_bags(schema, rows, kinds)


def screen(
    schema: Schema,
    rows: Rows,
    *,
    use: Any = (),
    ignore: Any = (),
    design: Design | None = None,
    blank_is_level: bool,
    summaries: Summaries | None = None,
) -> list[LeftOut]:
    """The columns to leave out, in the table's order.

    If `blank_is_level`, the model learns from where the blanks are, so a column of one value and
    blanks is not a constant.
    """
    wanted = chosen_names(use, schema.inputs, "--use / use=")
    ignored = chosen_names(ignore, schema.inputs, "--ignore")
    if both := sorted(wanted & ignored):
        raise InputError(
            say("Column {name!r} is given to both --use and --ignore. Drop one.", name=both[0])
        )
    causes: dict[str, Cause | None] = dict.fromkeys(ignored, "ignored")
    design = design or Design()
    if design.id in wanted:
        raise InputError(
            say(
                "Column {name!r} is the --id, which is never learned from. Drop it from --use.",
                name=design.id,
            )
        )
    for name, cause in design.left_out.items():
        if name not in wanted:
            causes[name] = cause
    summaries = summaries or _summaries_without_sorting(schema, rows)
    for column, cells in cells_by_column(schema, rows):
        if column.name in wanted or column.name in causes:
            continue
        summary = summaries.get(column.name)
        if summary is None:
            summary = ColumnSummary.of_cells(column, np.ascontiguousarray(cells))
        find_cause = _category_cause if column.kind == "category" else _number_cause
        causes[column.name] = find_cause(column, summary, blank_is_level)
    for column, bag in zip(schema.bag_columns, rows.bags, strict=True):
        if column.name not in wanted and bag.blank.all():
            causes.setdefault(column.name, "empty")
    if all(causes.get(column.name) for column in schema.columns):
        for name in _kept_as_last_resort(schema, rows, causes):
            del causes[name]
    left_out = []
    for column in schema.columns:
        if final_cause := causes.get(column.name):
            left_out.append(LeftOut(column.name, final_cause))
    return left_out


def screen_identifiers(
    schema: Schema, rows: Rows, overrides: ColumnOverrides, few_rows: bool = False
) -> list[LeftOut]:
    """The part of the audit that keeps identifiers out of a model that is otherwise left alone.

    Categories go by every rule, since a model lists their levels. Numbers go only by content.
    Among `few_rows`, such as a small first batch, being distinct is no sign of an identifier.
    """
    wanted = chosen_names(overrides.use, schema.inputs, "--use / use=")
    declared = chosen_names(overrides.categorical, schema.inputs, "categorical")
    identifiers = set()

    # A few rows clear most number columns, and sorting those would slow the fit.
    sampled = rows.numbers[:: max(1, len(rows) // 1000)]
    highs = np.fmax.reduce(sampled, axis=0, initial=np.nan)
    for column, cells, high in zip(schema.number_columns, rows.numbers.T, highs, strict=True):
        is_cleared = column.name in wanted or high < _MIN_PERSONAL_NUMBER
        if not is_cleared and holds_identifiers(column, cells):
            identifiers.add(column.name)

    filled_counts = np.count_nonzero(rows.codes >= 0, axis=0).tolist()
    for column, n_filled in zip(schema.category_columns, filled_counts, strict=True):
        if column.name in wanted:
            continue
        summary = ColumnSummary(len(rows), n_filled, strings=column.levels)
        if few_rows or column.name in declared:
            is_identifier = _identifies_people(column, summary)
        else:
            is_identifier = _category_cause(column, summary, True) == "identifier"
        if is_identifier:
            identifiers.add(column.name)
    names = [column.name for column in schema.columns]
    return [LeftOut(name, "identifier") for name in names if name in identifiers]


def holds_identifiers(column: Column, cells: np.ndarray) -> bool:
    """Whether a column's values identify people, as e-mail addresses do, even if they repeat."""
    return _identifies_people(column, ColumnSummary.of_cells(column, cells))


def named_as_identifier(name: str) -> bool:
    return bool(_IDENTIFIER_NAME.fullmatch(name_words(name)))


def cells_by_column(schema: Schema, rows: Rows) -> Iterator[tuple[Column, np.ndarray]]:
    """Strided views: copying each column out of a wide table would take longer than most tests."""
    return zip(schema.dense_columns, chain(rows.numbers.T, rows.codes.T), strict=True)


def level_counts(column: Column, codes: np.ndarray) -> np.ndarray:
    return count_levels(codes, len(column.levels))


def _declared_as_text(schema: Schema, overrides: ColumnOverrides) -> dict[str, bool]:
    """For each column whose kind the user gave: True for text, and False for a category."""
    texts = column_positions(overrides.text, schema.inputs, "--text / text=")
    categorical = overrides.categorical
    if isinstance(categorical, list) and all(isinstance(name, str) for name in categorical):
        categorical = list(find_columns(categorical, schema.inputs))  # It may name the label too.
    categories = column_positions(categorical, schema.inputs, "--categorical")
    check_one_kind(schema.inputs, categories, texts)
    declared = {schema.inputs[position]: position in texts for position in texts | categories}
    return declared | {SPARSE_NAME: True}


def _holds_text(column: Column, codes: np.ndarray, summaries: Summaries | None) -> bool:
    if not may_be_text(column.levels):
        return False
    summary = summaries[column.name] if summaries else ColumnSummary.of_cells(column, codes)
    n_singletons = 0
    if summary.n_distinct >= 8:
        n_singletons = int(np.count_nonzero(level_counts(column, codes) == 1))
    return is_text(column, summary, n_singletons) and not are_contact_details(column.levels)


def _summaries_without_sorting(schema: Schema, rows: Rows) -> dict[str, ColumnSummary]:
    """Of the number columns that cannot be identifiers, and so need no distinct values.

    They have a fraction, or are small and lie too close together for most of their cells to differ.
    """
    numbers = rows.numbers
    n_filled = np.full(numbers.shape[1], len(rows))
    low = numbers.min(axis=0, initial=np.inf)
    high = numbers.max(axis=0, initial=-np.inf)
    if np.isnan(low).any():
        low = np.fmin.reduce(numbers, axis=0, initial=np.inf)
        high = np.fmax.reduce(numbers, axis=0, initial=-np.inf)
        n_filled -= np.isnan(numbers).sum(axis=0)
    with np.errstate(over="ignore"):
        is_narrow = high - low + 1 < _MIN_DISTINCT_SHARE * n_filled
        is_narrow &= high < _MIN_PERSONAL_NUMBER
        has_fraction = (numbers[:100] % 1 > 0).any(axis=0)
    summaries = {}
    columns = schema.number_columns
    for position in np.flatnonzero(is_narrow | has_fraction):
        summary = ColumnSummary(len(rows), int(n_filled[position]), low[position], high[position])
        summaries[columns[position].name] = summary
    return summaries


def _kept_as_last_resort(
    schema: Schema, rows: Rows, causes: Mapping[str, Cause | None]
) -> list[str]:
    """The columns to keep after all, when every column would be left out.

    A run of whole numbers must then be the measurement. And constants give the classes' shares,
    which is the right answer.
    """
    names = [column.name for column in schema.columns if causes[column.name] == "constant"]
    for column, cells in cells_by_column(schema, rows):
        is_run = column.kind == "number" and causes[column.name] == "identifier"
        if is_run and not (named_as_identifier(column.name) or holds_identifiers(column, cells)):
            names.append(column.name)
    return names


def _category_cause(column: Column, summary: ColumnSummary, blank_is_level: bool) -> Cause | None:
    """Why a category column should be left out, or None."""
    n_filled = summary.n_filled
    if not n_filled:
        return "empty"
    if summary.n_distinct == 1:
        return None if blank_is_level and n_filled < summary.n_rows else "constant"
    if _identifies_people(column, summary):
        return "identifier"
    if is_long_and_distinct(column.levels, summary):
        # It is still a category, so either it is no text or the user said that it is none.
        return "text" if is_text(column, summary, 0) else "identifier"
    if summary.n_distinct >= _MIN_DISTINCT_SHARE * n_filled and named_as_identifier(column.name):
        return "identifier" if n_filled >= 4 else None
    is_distinct = summary.n_distinct >= _MIN_UNNAMED_DISTINCT_SHARE * n_filled
    return "identifier" if is_distinct and n_filled >= 8 else None


def _number_cause(column: Column, summary: ColumnSummary, blank_is_level: bool) -> Cause | None:
    """Why a number or date column should be left out, or None."""
    if not summary.n_filled:
        return "empty"
    if is_constant(np.array(summary.low), np.array(summary.high)):
        return None if blank_is_level and summary.n_filled < summary.n_rows else "constant"
    if _identifies_people(column, summary):
        return "identifier"
    return "identifier" if column.kind == "number" and _is_counter(column.name, summary) else None


def _identifies_people(column: Column, summary: ColumnSummary) -> bool:
    if column.kind == "category":
        return identify_people(column.name, column.levels, summary)
    integers = summary.integers
    if column.kind != "number" or integers is None or not len(integers):
        return False
    median = integers[len(integers) // 2]
    if not _MIN_PERSONAL_NUMBER <= median < 1e20 or _named_as_measurement(column.name):
        return False
    digits = [f"{value:.0f}" for value in evenly_spaced(integers)]
    return identify_people(column.name, digits, summary)


def _is_counter(name: str, summary: ColumnSummary) -> bool:
    """Whether whole numbers were handed out one to a row, rather than measured.

    Being distinct proves nothing: measurements spread over a wide range are distinct too. But
    measurements so crowded that many are consecutive would also collide, about once for every two
    consecutive pairs. Only a counter is crowded without colliding, and it stays so when a fold
    takes some of its rows away.
    """
    n_filled = summary.n_filled
    if summary.n_distinct < _MIN_DISTINCT_SHARE * n_filled:
        return False
    if named_as_identifier(name):
        return n_filled >= 4
    if summary.n_distinct < _MIN_UNNAMED_DISTINCT_SHARE * n_filled or _named_as_measurement(name):
        return False
    min_consecutive = 6 if 0 <= summary.low <= 3 else 20
    is_crowded = summary.n_consecutive >= max(min_consecutive, 0.4 * (n_filled - 1))
    return is_crowded and _starts_as_counter(summary.low, summary.high)


def _starts_as_counter(low: float, high: float) -> bool:
    """A short run may be measurements after all, unless it starts as 1, 101 or 20240001 would."""
    span = high - low
    if span >= _LONG_RUN or low >= 100_000:
        return True
    offset = low % 10.0 ** len(f"{span:.0f}")  # past a round number
    if low < 0 or offset > 3:
        return False
    is_zero_or_power_of_ten = f"{low:.0f}".rstrip("0") in ("", "1")
    return bool(offset > 0 or is_zero_or_power_of_ten)


def _named_as_measurement(name: str) -> bool:
    has_unit = _UNIT.search(unicodedata.normalize("NFKC", name))
    return bool(has_unit or _MEASUREMENT_NAME.search(name_words(name)))
