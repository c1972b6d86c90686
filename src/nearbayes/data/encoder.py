"""From a frame, an array or a list of rows to the `Rows` that models take.

As with a scikit-learn transformer, `fit_encode` learns a `Schema` from training rows,
`partial_fit_encode` adds the levels of more training rows to one, and `encode` only applies it.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from nearbayes.cells.levels import level_text
from nearbayes.cells.names import column_positions, find_columns, match_columns
from nearbayes.core.codes import BLANK
from nearbayes.core.errors import InputError, notify
from nearbayes.core.messages import say
from nearbayes.core.threads import map_chunks
from nearbayes.data.factors import recode, rows_per_chunk
from nearbayes.data.hashing import has_infinity_or_snan, hash_numbers
from nearbayes.data.rows import Rows
from nearbayes.data.schema import SPARSE_NAME, Column, ColumnKind, LeftOut, Schema, sorted_levels
from nearbayes.data.sources import open_source, source_for, wrong_width_error
from nearbayes.data.sources.base import Source
from nearbayes.text.protocol import TokenColumn

if TYPE_CHECKING:
    from nearbayes.text.columns import TextColumn

_ABSENT_COLUMN = -1
_ABSENT_CELL = object()
_RECORD_NUMBER_TYPES = {float, int, np.float64, np.int64}


def fit_encode(
    X: Any, *, categorical: Any = None, text: Any = None, threads: int = 1
) -> tuple[Schema, Rows]:
    """Infer the kinds and levels of the columns of training rows, and encode the rows."""
    source = open_source(X)
    if not source.width:
        raise InputError(
            say(
                "The table has 0 feature(s) (shape=({n_rows}, 0)) while a minimum of 1 is "
                "required: give at least one column besides the label.",
                n_rows=source.height,
            )
        )
    if not source.height:
        raise InputError(say("The table has no rows. Give some labelled rows to learn from."))
    names = source.names_or_numbers()
    _check_unique(names, names)
    inferred_kinds = source.kinds()
    category_positions = column_positions(categorical, names, "categorical")
    text_positions = column_positions(text, names, "text")
    check_one_kind(names, category_positions, text_positions)

    columns = []
    for position, (name, kind) in enumerate(zip(names, inferred_kinds, strict=True)):
        if name == SPARSE_NAME and kind != "number":
            kind = "sparse"
        elif position in text_positions:
            kind = "text"
        elif position in category_positions:
            kind = "category"
        columns.append(Column(name, kind, width=source.sparse_width))
    schema = Schema(tuple(columns), names, named=source.named, conventions=source.conventions)
    return partial_fit_encode(source, schema, threads)


def partial_fit_encode(X: Any, schema: Schema, threads: int = 1) -> tuple[Schema, Rows]:
    """Encode more training rows, adding their new levels to the schema.

    Levels stay sorted, so the codes of the old ones may change: see `level_maps`.
    """
    source = source_for(X, schema)
    number_positions, category_positions, bag_positions = _locate_columns(source, schema)
    numbers = _read_numbers(source, number_positions, schema)
    bags = _read_bags(source, bag_positions, schema, threads)
    schema = _with_vector_widths(schema, bags)
    number_hashes, needs_look = hash_numbers(numbers, schema, threads)
    if needs_look:
        numbers = _finite_or_blank(numbers, schema)
    schema, codes = _fit_categories(source, category_positions, schema, threads)
    rows = Rows(numbers, codes, schema.level_counts, bags)
    rows.number_hashes = number_hashes
    return schema, rows


def encode(X: Any, schema: Schema, threads: int = 1) -> Rows:
    """Encode new rows. The schema fixes each column's kind and levels."""
    row = _encode_record(X, schema)
    if row is not None:
        return row
    source = source_for(X, schema)
    number_positions, category_positions, bag_positions = _locate_columns(source, schema)
    numbers = _read_numbers(source, number_positions, schema)
    bags = _read_bags(source, bag_positions, schema, threads)
    if number_positions and _any_infinity_or_snan(numbers, threads):
        numbers = _finite_or_blank(numbers, schema)
    codes = _read_categories(source, category_positions, schema, threads)
    return Rows(numbers, codes, schema.level_counts, bags)


def level_maps(old: Schema, new: Schema) -> list[np.ndarray]:
    """For each category column, the code in `new` of each level of `old`."""
    return [
        np.array([after.level_codes[level] for level in before.levels], np.int32)
        for before, after in zip(old.category_columns, new.category_columns, strict=True)
    ]


def keep_rows(
    schema: Schema, rows: Rows, kept: np.ndarray, known: Schema | None = None
) -> tuple[Schema, Rows]:
    """The rows at the positions `kept`, with only the levels that they or `known` have."""
    rows = rows[kept]
    known_codes = level_maps(known, schema) if known else [np.empty(0, int)] * len(rows.levels)
    columns = []
    code_maps = []
    for column, cells, earlier in zip(
        schema.category_columns, rows.codes.T, known_codes, strict=True
    ):
        counts = np.bincount(cells - BLANK)[1:]
        used_codes = sorted({*np.flatnonzero(counts).tolist(), *earlier})
        columns.append(replace(column, levels=tuple(column.levels[code] for code in used_codes)))
        code_maps.append({code: new_code for new_code, code in enumerate(used_codes)})
    schema = _with_columns(schema, columns)
    codes = recode(rows.codes, code_maps)
    return schema, Rows(rows.numbers, codes, schema.level_counts, rows.bags)


def leave_out(schema: Schema, rows: Rows, left_out: Sequence[LeftOut]) -> tuple[Schema, Rows]:
    """Without these columns. The schema records why."""
    if not left_out:
        return schema, rows
    names = {column.name for column in left_out}
    rows = rows.select_columns([column.name not in names for column in schema.encoded_columns])
    columns = tuple(column for column in schema.columns if column.name not in names)
    return replace(schema, columns=columns, left_out=(*schema.left_out, *left_out)), rows


def categories_to_bags(
    schema: Schema, rows: Rows, kinds: Mapping[str, ColumnKind]
) -> tuple[Schema, Rows]:
    """With the category columns of these names encoded as texts, vectors or a matrix instead."""
    if not kinds:
        return schema, rows
    from nearbayes.text.columns import token_column

    changed = {name: Column(name, kind) for name, kind in kinds.items()}
    bags = {column.name: bag for column, bag in zip(schema.bag_columns, rows.bags, strict=True)}
    for column, codes in zip(schema.category_columns, rows.codes.T, strict=True):
        if column.name in changed:
            bags[column.name] = token_column(changed[column.name], codes, column.levels)
    rows = rows.select_columns([column.name not in changed for column in schema.encoded_columns])
    schema = _with_columns(schema, list(changed.values()))
    rows = rows.with_bags([bags[column.name] for column in schema.bag_columns])
    return _with_vector_widths(schema, rows.bags), rows


def with_vectors(
    schema: Schema, bags: Sequence[TokenColumn], threads: int
) -> tuple[TokenColumn, ...]:
    """With the vectors of the text columns that have an encoder."""
    return tuple(
        cast("TextColumn", bag).encoded(column.encoder, threads) if column.encoder else bag
        for column, bag in zip(schema.bag_columns, bags, strict=True)
    )


def check_one_kind(names: Sequence[str], categorical: set[int], text: set[int]) -> None:
    """Refuse a column whose position the user gave both as categorical and as text."""
    both = categorical & text
    if both:
        raise InputError(
            say(
                "Column {name!r} is given as both categorical and text. Choose one.",
                name=names[min(both)],
            )
        )


def _encode_record(X: Any, schema: Schema) -> Rows | None:
    """A fast path for one row as a dict, as a web service gets it.

    It takes only numbers, known levels and None, under the model's own names. For anything else it
    returns None, and the general path does the work or explains the problem.
    """
    record = X[0] if type(X) is list and len(X) == 1 else X
    if type(record) is not dict or schema.bag_columns:
        return None
    numbers = []
    for column in schema.number_columns:
        cell = record.get(column.name, _ABSENT_CELL)
        if cell is None:
            cell = math.nan
        elif type(cell) not in _RECORD_NUMBER_TYPES or column.kind == "date" or math.isinf(cell):
            return None
        numbers.append(math.nan if math.isnan(cell) else cell)  # It may be a signalling NaN.
    codes = []
    for column, level_codes in zip(schema.category_columns, schema.exact_level_codes, strict=True):
        cell = record.get(column.name, _ABSENT_CELL)
        if cell is None:
            codes.append(BLANK)
        elif type(cell) is str and cell in level_codes:
            codes.append(level_codes[cell])
        else:
            return None
    return Rows(np.array([numbers], float), np.array([codes], np.int32), schema.level_counts)


def _locate_columns(source: Source, schema: Schema) -> tuple[list[int], list[int], list[int]]:
    """The positions in the source of the number, category and bag-of-words columns."""
    positions = _positions_by_name(source, schema)
    if positions is None:
        if source.width != len(schema.inputs):
            raise wrong_width_error(source.width, len(schema.inputs))
        positions = schema.input_positions
    n_numbers = len(schema.number_columns)
    n_dense = len(schema.dense_columns)
    return positions[:n_numbers], positions[n_numbers:n_dense], positions[n_dense:]


def _positions_by_name(source: Source, schema: Schema) -> list[int] | None:
    """None if the columns are to be taken in their order."""
    if source.names is None or source.names == schema.inputs:
        return None
    required = [column.name for column in schema.required_columns(source.names)]
    n_present = len(find_columns(required, source.names))
    if n_present < len(schema.columns) and not (source.named and schema.named):
        return None
    source_names = match_columns(required, source.names)
    _check_unique(source.names, list(source_names.values()))
    position_of = {name: position for position, name in enumerate(source.names)}
    return [
        position_of[source_names[column.name]] if column.name in source_names else _ABSENT_COLUMN
        for column in schema.encoded_columns
    ]


def _read_numbers(source: Source, positions: list[int], schema: Schema) -> np.ndarray:
    return source.numbers(positions, schema) if positions else np.empty((source.height, 0))


def _fit_categories(
    source: Source, positions: list[int], schema: Schema, threads: int
) -> tuple[Schema, np.ndarray]:
    """The schema with any new levels, and the codes."""
    if not positions:
        return schema, np.empty((source.height, 0), np.int32)
    factors = source.factors(positions, schema, threads)
    columns = []
    code_maps = []
    for column, values in zip(schema.category_columns, factors.values, strict=True):
        texts = {index: level_text(value) for index, value in values.items()}
        extended = replace(column, levels=sorted_levels({*column.levels, *texts.values()}))
        columns.append(extended)
        code_maps.append({index: extended.level_codes[text] for index, text in texts.items()})
    return _with_columns(schema, columns), recode(factors.indices, code_maps, threads)


def _read_categories(
    source: Source, positions: list[int], schema: Schema, threads: int
) -> np.ndarray:
    if not positions:
        return np.empty((source.height, 0), np.int32)
    block = source.uniform_block(positions)
    if block is not None and schema.integer_lookup:
        return schema.integer_lookup.encode(block, threads)
    factors = source.factors(positions, schema, threads)
    code_maps = [
        {index: column.matcher.code(value) for index, value in values.items()}
        for column, values in zip(schema.category_columns, factors.values, strict=True)
    ]
    return recode(factors.indices, code_maps, threads)


def _read_bags(
    source: Source, positions: list[int], schema: Schema, threads: int
) -> tuple[TokenColumn, ...]:
    bags = []
    for column, position in zip(schema.bag_columns, positions, strict=True):
        if position == _ABSENT_COLUMN:
            bags.append(_absent_text(column.name, source.height))
        else:
            bags.append(source.bag(position, column, schema))
    return with_vectors(schema, bags, threads) if bags else ()


def _with_vector_widths(schema: Schema, bags: Sequence[TokenColumn]) -> Schema:
    measured = [
        replace(column, width=bag.vectors.width)
        for column, bag in zip(schema.bag_columns, bags, strict=True)
        if column.kind == "vector" and bag.vectors is not None
    ]
    return _with_columns(schema, measured) if measured else schema


def _absent_text(name: str, n_rows: int) -> TokenColumn:
    from nearbayes.text.columns import TextColumn

    notify(
        say(
            "The text column {name!r} is absent, so the predictions do not use it. They are "
            "more accurate with it.",
            name=name,
        )
    )
    return TextColumn.absent(n_rows)


def _any_infinity_or_snan(numbers: np.ndarray, threads: int) -> bool:
    if len(numbers) == 1:  # Setting up chunks would take longer than checking the row.
        return has_infinity_or_snan(numbers)

    def check(chunk: slice) -> bool:
        return has_infinity_or_snan(numbers[chunk])

    return any(map_chunks(check, len(numbers), rows_per_chunk(numbers), threads, say("Checking")))


def _finite_or_blank(numbers: np.ndarray, schema: Schema) -> np.ndarray:
    """A copy with only quiet NaNs, since `np.fmin` does not skip a signalling one."""
    if np.isinf(numbers).any():
        raise _infinity_error(numbers, schema)
    return np.where(np.isnan(numbers), np.nan, numbers)


def _infinity_error(numbers: np.ndarray, schema: Schema) -> InputError:
    row, column = np.argwhere(np.isinf(numbers))[0]
    return InputError(
        say(
            "Row {row} of column {name!r} is infinity ({value}). Replace it with a number, or "
            "with NaN for a blank.",
            row=row,
            name=schema.number_columns[column].name,
            value=numbers[row, column],
        )
    )


def _with_columns(schema: Schema, changed: list[Column]) -> Schema:
    by_name = {column.name: column for column in changed}
    columns = tuple(by_name.get(column.name, column) for column in schema.columns)
    return replace(schema, columns=columns)


def _check_unique(names: Sequence[str], required: Sequence[str]) -> None:
    """Refuse a table in which one of the required names stands more than once."""
    if len(set(names)) == len(names):
        return
    counts = Counter(names)
    for name in required:
        if counts[name] > 1:
            raise InputError(
                say(
                    "{count} columns are named {name!r}. Rename or drop one.",
                    count=counts[name],
                    name=name,
                )
            )
