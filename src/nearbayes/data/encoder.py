"""From a frame, an array or a list of rows to the arrays that models take."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from nearbayes.cells.matching import column_positions, find_columns, level_text, match_columns
from nearbayes.core.errors import InputError, notify
from nearbayes.core.messages import say
from nearbayes.core.threads import map_chunks
from nearbayes.data.factors import chunk_rows, recode
from nearbayes.data.hashing import hash_numbers
from nearbayes.data.records import plain_record
from nearbayes.data.rows import Rows
from nearbayes.data.schema import SPARSE_NAME, Column, ColumnKind, LeftOut, Schema, sorted_levels
from nearbayes.data.sources import open_source, source_for, wrong_width
from nearbayes.data.sources.base import Source

if TYPE_CHECKING:
    from nearbayes.text.protocol import TokenColumn

_ABSENT = -1


def fit_encode(
    X: Any, *, categorical: Any = None, text: Any = None, threads: int = 1
) -> tuple[Schema, Rows]:
    """Find the kinds and levels of training rows, and encode them."""
    source = open_source(X)
    if not source.width:
        raise InputError(
            say(
                "The table has 0 feature(s) (shape=({height}, 0)) while a minimum of 1 is "
                "required: give at least one column beside the label.",
                height=source.height,
            )
        )
    if not source.height:
        raise InputError(say("The table has no rows. Give some labelled rows to learn from."))
    names = source.names_or_numbers()
    _refuse_repeats(names, names)
    kinds: list[ColumnKind] = list(source.kinds())
    forced = column_positions(categorical, names, "categorical")
    texts = column_positions(text, names, "text")
    check_one_kind(names, forced, texts)
    for at, name in enumerate(names):
        if name == SPARSE_NAME and kinds[at] != "number":
            kinds[at] = "sparse"
        elif at in forced or at in texts:
            kinds[at] = "text" if at in texts else "category"
    columns = tuple(
        Column(*pair, width=source.sparse_width) for pair in zip(names, kinds, strict=True)
    )
    schema = Schema(columns, names, named=source.named, conventions=source.conventions)
    return partial_fit_encode(source, schema, threads)


def partial_fit_encode(X: Any, schema: Schema, threads: int = 1) -> tuple[Schema, Rows]:
    """Encode more training rows, adding their new levels to the schema. See `level_maps`."""
    source = source_for(X, schema)
    of_numbers, of_categories, of_bags = _positions(source, schema)
    numbers, bags = _numbers(source, of_numbers, schema), _bags(source, of_bags, schema)
    sums, infinite = hash_numbers(numbers, schema, threads)
    if infinite:
        raise _infinity(numbers, schema)
    if not schema.category_columns:
        return schema, Rows.of(numbers, np.empty((source.height, 0), np.int32), (), sums, bags)
    factors = source.factors(of_categories, schema, threads)
    widened, codes = [], []
    for column, values in zip(schema.category_columns, factors.values, strict=True):
        texts = {index: level_text(value) for index, value in values.items()}
        column = replace(column, levels=sorted_levels({*column.levels, *texts.values()}))
        widened.append(column)
        codes.append({index: column.level_codes[text] for index, text in texts.items()})
    schema = _with_columns(schema, widened)
    cells = recode(factors.indices, codes, threads)
    return schema, Rows.of(numbers, cells, schema.level_counts, sums, bags)


def encode(X: Any, schema: Schema, threads: int = 1) -> Rows:
    """Encode new rows. The schema fixes each column's kind and levels."""
    if row := plain_record(X, schema):
        return row
    source = source_for(X, schema)
    of_numbers, of_categories, of_bags = _positions(source, schema)
    numbers, bags = _numbers(source, of_numbers, schema), _bags(source, of_bags, schema)
    if of_numbers and _has_infinity(numbers, threads):
        raise _infinity(numbers, schema)
    if not schema.category_columns:
        return Rows.of(numbers, np.empty((source.height, 0), np.int32), (), bags=bags)
    block = source.uniform_block(of_categories)
    if block is not None and schema.integer_codes:
        cells = schema.integer_codes.encode(block, threads)
        return Rows.of(numbers, cells, schema.level_counts, bags=bags)
    factors = source.factors(of_categories, schema, threads)
    codes = [
        {index: column.matcher.code(value) for index, value in values.items()}
        for column, values in zip(schema.category_columns, factors.values, strict=True)
    ]
    return Rows.of(numbers, recode(factors.indices, codes, threads), schema.level_counts, bags=bags)


def level_maps(old: Schema, new: Schema) -> list[np.ndarray]:
    """For each category column, the code in `new` of each level of `old`."""
    return [
        np.array([after.level_codes[level] for level in before.levels], np.int32)
        for before, after in zip(old.category_columns, new.category_columns, strict=True)
    ]


def keep_rows(
    schema: Schema, rows: Rows, kept: np.ndarray, known: Schema | None = None
) -> tuple[Schema, Rows]:
    """The rows at the indices `kept`, with only the levels that they or `known` have."""
    rows = rows[kept]
    earlier = level_maps(known, schema) if known else [np.empty(0, int)] * len(rows.levels)
    narrowed, codes = [], []
    for column, cells, old in zip(schema.category_columns, rows.codes.T, earlier, strict=True):
        present = sorted({*np.flatnonzero(np.bincount(cells + 1)[1:]).tolist(), *old})
        narrowed.append(replace(column, levels=tuple(column.levels[code] for code in present)))
        codes.append({code: new_code for new_code, code in enumerate(present)})
    schema = _with_columns(schema, narrowed)
    return schema, Rows.of(
        rows.numbers, recode(rows.codes, codes), schema.level_counts, bags=rows.bags
    )


def leave_out(schema: Schema, rows: Rows, left_out: Sequence[LeftOut]) -> tuple[Schema, Rows]:
    if not left_out:
        return schema, rows
    gone = {column.name for column in left_out}
    rows = rows.only([column.name not in gone for column in schema.encoded_columns])
    columns = tuple(column for column in schema.columns if column.name not in gone)
    return replace(schema, columns=columns, left_out=(*schema.left_out, *left_out)), rows


def categories_to_bags(schema: Schema, rows: Rows, names: Collection[str]) -> tuple[Schema, Rows]:
    """With these category columns read token by token."""
    if not names:
        return schema, rows
    from nearbayes.text.columns import token_column

    new = {name: Column(name, "sparse" if name == SPARSE_NAME else "text") for name in names}
    bags = dict(zip((column.name for column in schema.bag_columns), rows.bags, strict=True))
    for column, codes in zip(schema.category_columns, rows.codes.T, strict=True):
        if column.name in new:
            bags[column.name] = token_column(new[column.name], codes, column.levels)
    rows = rows.only([column.name not in new for column in schema.encoded_columns])
    schema = _with_columns(schema, list(new.values()))
    return schema, rows.with_bags([bags[column.name] for column in schema.bag_columns])


def check_one_kind(names: Sequence[str], categorical: set[int], text: set[int]) -> None:
    if both := categorical & text:
        raise InputError(
            say(
                "Column {name!r} is given as both categorical and text. Choose one.",
                name=names[min(both)],
            )
        )


def _positions(source: Source, schema: Schema) -> tuple[list[int], ...]:
    """Where the number, category and bag columns are: by name if both tables have names."""
    first, second = len(schema.number_columns), len(schema.dense_columns)
    found = _by_name(source, schema) or _in_order(source, schema)
    return found[:first], found[first:second], found[second:]


def _by_name(source: Source, schema: Schema) -> list[int] | None:
    if source.names is None or source.names == schema.inputs:
        return None
    wanted = [column.name for column in schema.required_columns(source.names)]
    found = find_columns(wanted, source.names)
    if len(found) < len(schema.columns) and not (source.named and schema.named):
        return None
    found = match_columns(wanted, source.names)
    _refuse_repeats(source.names, list(found.values()))
    where = {name: position for position, name in enumerate(source.names)}
    return [where[found[c.name]] if c.name in found else _ABSENT for c in schema.encoded_columns]


def _in_order(source: Source, schema: Schema) -> list[int]:
    if source.width != len(schema.inputs):
        raise wrong_width(source.width, len(schema.inputs))
    return schema.input_positions


def _bags(source: Source, positions: list[int], schema: Schema) -> tuple["TokenColumn", ...]:
    if not positions:
        return ()
    from nearbayes.text.columns import TextColumn

    def bag(column: Column, position: int) -> "TokenColumn":
        if position != _ABSENT:
            return source.bag(position, column, schema)
        notify(
            say(
                "The text column {name!r} is absent, so it adds nothing. The model does "
                "better with it.",
                name=column.name,
            )
        )
        return TextColumn.absent(source.height)

    return tuple(map(bag, schema.bag_columns, positions))


def _numbers(source: Source, positions: list[int], schema: Schema) -> np.ndarray:
    return source.numbers(positions, schema) if positions else np.empty((source.height, 0))


def _infinity(numbers: np.ndarray, schema: Schema) -> InputError:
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


def _has_infinity(numbers: np.ndarray, threads: int) -> bool:
    if len(numbers) == 1:  # The machinery of chunks would take longer than the row.
        return bool(np.count_nonzero(np.isinf(numbers)))

    def check(chunk: slice) -> bool:
        return bool(np.isinf(numbers[chunk]).any())

    return any(map_chunks(check, len(numbers), chunk_rows(numbers), threads, say("Checking")))


def _with_columns(schema: Schema, changed: list[Column]) -> Schema:
    by_name = {column.name: column for column in changed}
    return replace(schema, columns=tuple(by_name.get(c.name, c) for c in schema.columns))


def _refuse_repeats(names: Sequence[str], needed: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        counts = Counter(names)
        for name in needed:
            if counts[name] > 1:
                raise InputError(
                    say(
                        "{value} columns are named {name!r}. Rename or drop one.",
                        value=counts[name],
                        name=name,
                    )
                )
