"""The study design: the group that each row belongs to, its time, and its sample weight.

`Design` names the columns that hold these, and `RowMetadata` has their values. They decide how
rows are split and weighted, and no model uses them as features.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nearbayes.cells.column import RawColumn, as_text
from nearbayes.cells.conventions import Conventions, Kind
from nearbayes.cells.inference import TypeInference
from nearbayes.cells.names import column_position, find_columns
from nearbayes.core.codes import BLANK, dense_codes
from nearbayes.core.errors import InputError
from nearbayes.core.hashing import hash_integers, hash_string
from nearbayes.core.messages import say
from nearbayes.data.encoder import fit_encode, partial_fit_encode
from nearbayes.data.hashing import frame_hashes
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Cause, Column, Schema
from nearbayes.data.sources import open_source
from nearbayes.data.sources.base import Source

RowMetadata = dict[str, Any]  # an array under any of "groups", "times" and "weights"

_MAX_WEIGHT = 1e290  # so that no sum of weights overflows


class Design(NamedTuple):
    """The names of the group, time, weight and identifier columns.

    None means that there is no such column, and "" that the values were given as a separate array.
    """

    group: str | None = None
    time: str | None = None
    weight: str | None = None
    find_group: bool = True  # whether to group by a repeating identifier, or duplicates, unasked
    find_time: bool = True  # whether to order by a column of dates unasked
    id: str | None = None  # It stays with a model's training rows, to be shown with them.

    @property
    def by_option(self) -> dict[str, str | None]:
        return {
            "--group": self.group,
            "--time": self.time,
            "--row-weight": self.weight,
            "--id": self.id,
        }

    @property
    def causes(self) -> dict[str, Cause]:
        """For each of its columns in the table, why the schema leaves that column out."""
        names: dict[Cause, str | None] = {
            "group": self.group,
            "time": self.time,
            "weight": self.weight,
        }
        return {name: cause for cause, name in names.items() if name}

    @property
    def left_out(self) -> dict[str, Cause]:
        """`causes`, and the identifier, in which the audit may still find groups."""
        identifier: dict[str, Cause] = {self.id: "id"} if self.id else {}
        return identifier | self.causes

    def matched_to(self, names: tuple[str, ...]) -> "Design":
        """With its columns spelled as they are among these names of a table's columns."""

        def matched(name: str | None, option: str) -> str | None:
            return names[column_position(name, names, option)] if name else name

        return self._replace(
            group=matched(self.group, "--group"),
            time=matched(self.time, "--time"),
            weight=matched(self.weight, "--row-weight"),
            id=matched(self.id, "--id / id="),
        )

    def with_design_columns(self, schema: Schema) -> Schema:
        """The schema with the group and weight columns back in, for scoring test rows."""
        columns = [Column(self.group or "", "category"), Column(self.weight or "", "number")]
        return reinstate_columns(schema, columns)

    def read(self, frame: pl.DataFrame, row_numbers: np.ndarray) -> RowMetadata:
        """From one batch of a file. A group has the same hash in every batch."""
        metadata = {}
        shown_numbers = row_numbers + 1  # Messages count a file's rows from 1.
        if self.group:
            metadata["groups"] = group_hashes(frame[self.group], shown_numbers)
        if self.time:
            metadata["times"] = _checked_times(times_or_nan(frame[self.time]), shown_numbers)
        if self.weight:
            metadata["weights"] = checked_weights(frame[self.weight].to_numpy(), shown_numbers)
        return metadata


def metadata_from_arguments(
    schema: Schema, rows: Rows, sample_weight: Any, groups: Any, times: Any
) -> tuple[Design, RowMetadata]:
    """From the arguments of `fit`, each of which has a value for each row, or names a column.

    For `groups` and `times`, a series taken from X names its column too, and False says that there
    are none, whatever the audit finds.
    """
    find_group = groups is not False
    find_time = times is not False
    groups = groups if find_group else None
    times = times if find_time else None
    design = Design(
        _column_name(groups, schema.inputs),
        _column_name(times, schema.inputs),
        _column_name(sample_weight, ()),
        find_group,
        find_time,
    ).matched_to(schema.inputs)

    def as_table(given: Any, name: str | None, argument: str) -> tuple[Schema, Rows]:
        if isinstance(given, str):
            return select_column(schema, rows, str(name))
        return _encode_argument(given, argument, len(rows))

    metadata = {}
    row_numbers = np.arange(len(rows))
    if groups is not None:
        if _is_integer_vector(groups, len(rows)):  # As floats, long numbers would run together.
            metadata["groups"] = np.asarray(groups)
        else:
            _, group_column = as_table(groups, design.group, "groups")
            metadata["groups"] = group_codes(group_column)
    if times is not None:
        time_schema, time_column = as_table(times, design.time, "times")
        metadata["times"] = _checked_times(_as_times(time_schema, time_column), row_numbers)
    if isinstance(sample_weight, str):
        _, weight_column = select_column(schema, rows, str(design.weight))
        if not weight_column.numbers.size:
            raise _weights_not_numbers_error()
        sample_weight = weight_column.numbers[:, 0]
    if sample_weight is not None:
        metadata["weights"] = checked_weights(sample_weight, row_numbers)
    return design, metadata


def metadata_of_new_rows(
    X: Any, schema: Schema, n_rows: int, sample_weight: Any, first_row_number: int
) -> RowMetadata:
    """The groups and weights of new rows, if they have the columns that training had for those."""
    source = open_source(X)
    row_numbers = np.arange(first_row_number, first_row_number + n_rows)
    metadata = {}
    for left_out in schema.left_out:
        if left_out.cause == "group" and _may_have_column(source, left_out.name):
            column, cells = _encode_column(source, schema, Column(left_out.name, "category"))
            level_hashes = np.array([*map(hash_string, column.levels), 0], np.uint64)
            codes = cells.codes[:, 0]
            is_blank = codes == BLANK
            metadata["groups"] = np.where(is_blank, hash_integers(row_numbers), level_hashes[codes])
        needs_weights = left_out.cause == "weight" and sample_weight is None
        if needs_weights and _may_have_column(source, left_out.name):
            _, cells = _encode_column(source, schema, Column(left_out.name, "number"))
            if not cells.blanks().all():
                sample_weight = cells.numbers[:, 0]
    if sample_weight is not None:
        metadata["weights"] = checked_weights(sample_weight, row_numbers)
    return metadata


def reinstate_columns(schema: Schema, columns: Iterable[Column]) -> Schema:
    """The schema, using again those of these columns that it had left out."""
    left_out_names = {column.name for column in schema.left_out}
    reinstated = {
        column.name: Column(column.name, column.read_as)
        for column in columns
        if column.name in left_out_names
    }
    used = [*schema.columns, *reinstated.values()]
    used.sort(key=lambda column: schema.inputs.index(column.name))
    left_out = tuple(column for column in schema.left_out if column.name not in reinstated)
    return replace(schema, columns=tuple(used), left_out=left_out)


def select_column(schema: Schema, rows: Rows, name: str) -> tuple[Schema, Rows]:
    """A table of that one column. A text column becomes a category, whose levels are its texts."""
    is_selected = [column.name == name for column in schema.encoded_columns]
    position = is_selected.index(True)
    if position >= rows.n_dense:
        texts = rows.bags[position - rows.n_dense].cells()
        return fit_encode(pl.Series(name, texts, pl.String).to_frame())
    return Schema((schema.encoded_columns[position],), (name,)), rows.select_columns(is_selected)


def group_hashes(cells: pl.Series, row_numbers: np.ndarray) -> np.ndarray:
    """The same in every batch, and for a number as for its text. A blank is a group of its own."""
    texts = as_text(cells).alias("")
    return np.where(texts.is_null(), hash_integers(row_numbers), frame_hashes(texts.to_frame()))


def group_codes(rows: Rows) -> np.ndarray:
    """From a table of one column. A blank is a group of its own, with a negative code."""
    codes = dense_codes(next(rows.columns()))
    return np.where(rows.blanks()[:, 0], BLANK - np.arange(len(rows)), codes)


def times_or_nan(cells: pl.Series) -> np.ndarray:
    """Numbers as they are, dates as days since 1970, and NaN for a blank."""
    return _as_times(*fit_encode(cells.to_frame()))


def parse_times(texts: tuple[str, ...]) -> tuple[Kind, np.ndarray]:
    """Parse the texts as a file's cells are parsed, since other libraries leave dates as text."""
    if not texts:
        return "number", np.empty(0)
    cells = RawColumn(pl.Series("time", texts), ())
    inference = TypeInference({"time": cells.count_cells()}, {}, Conventions(), Conventions())
    parser = inference.parsers["time"]
    values, unparsed = cells.parse(parser, str)
    if unparsed or parser.kind not in ("number", "date"):
        raise InputError(
            say(
                "The times (--time) must be dates or numbers, and {value!r} is neither.",
                value=unparsed.words[0] if unparsed else texts[-1],
            )
        )
    _, rows = fit_encode(values.to_frame())
    return parser.kind, rows.numbers[:, 0]


def zero_weights_error() -> InputError:
    return InputError(say("Every labelled row has a sample_weight of zero. Give some a weight."))


def _column_name(given: Any, series_names: tuple[str, ...]) -> str | None:
    """An argument's entry in `Design`. A series with one of these names stands for its column."""
    if given is None or isinstance(given, str):
        return given
    name = getattr(given, "name", None)
    return name if name in series_names else ""


def _is_integer_vector(given: Any, n_rows: int) -> bool:
    if isinstance(given, str) or np.shape(given) != (n_rows,):
        return False
    return np.asarray(given).dtype.kind in "iu"


def _encode_argument(given: Any, argument: str, n_rows: int) -> tuple[Schema, Rows]:
    """A value for each row, as a table of one column."""
    if np.ndim(given) != 1 or len(given) != n_rows:
        raise InputError(
            say(
                "{argument} has shape {shape}. Give one value for each of {n_rows:,} rows.",
                argument=argument,
                shape=np.shape(given),
                n_rows=n_rows,
            )
        )
    if hasattr(given, "to_frame"):
        return fit_encode(given.to_frame())
    if isinstance(given, np.ndarray):
        return fit_encode(given[:, None])
    return fit_encode([[cell] for cell in given])


def _may_have_column(source: Source, name: str) -> bool:
    """A table without names has all of the training table's columns, in their order."""
    return not source.names or bool(find_columns([name], source.names))


def _encode_column(source: Source, schema: Schema, column: Column) -> tuple[Column, Rows]:
    """One of the columns that the schema leaves out, with the levels that it has here."""
    extended, rows = partial_fit_encode(source, replace(schema, columns=(column,)))
    return extended.columns[0], rows


def _as_times(schema: Schema, rows: Rows) -> np.ndarray:
    if schema.number_columns:
        return rows.numbers[:, 0]
    _, level_times = parse_times(schema.columns[0].levels)
    return np.append(level_times, np.nan)[rows.codes[:, 0]]  # BLANK is -1.


def _checked_times(times: np.ndarray, row_numbers: np.ndarray) -> np.ndarray:
    is_blank = np.isnan(times)
    if is_blank.any():
        raise InputError(
            say(
                "Row {row} has no time (--time). Fill it in, or remove the row.",
                row=row_numbers[is_blank][0],
            )
        )
    return times


def checked_weights(given: Any, row_numbers: np.ndarray) -> np.ndarray:
    """A new array, from one weight for each row or a single one for all."""
    try:
        weights = np.asarray(given, np.float64)
    except (TypeError, ValueError):
        raise _weights_not_numbers_error() from None
    if weights.shape not in ((), row_numbers.shape):
        raise InputError(
            say(
                "sample_weight has shape {shape}. Give one weight for each of {n_rows:,} rows.",
                shape=weights.shape,
                n_rows=len(row_numbers),
            )
        )
    weights = np.broadcast_to(weights, len(row_numbers)).copy()
    invalid = np.flatnonzero(~((weights >= 0) & (weights < _MAX_WEIGHT)))
    if len(invalid):
        raise InputError(
            say(
                "The sample_weight of row {row} is {value} (--row-weight). Give finite numbers of "
                "0 or more.",
                row=row_numbers[invalid[0]],
                value=weights[invalid[0]],
            )
        )
    return weights


def _weights_not_numbers_error() -> InputError:
    return InputError(say("sample_weight (--row-weight) must hold numbers, one for each row."))
