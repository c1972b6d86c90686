"""How rows were gathered: whose they are, when they were seen, and how much each counts."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nearbayes.cells.column import RawColumn, as_text
from nearbayes.cells.counts import Kind
from nearbayes.cells.inference import Conventions, TypeInference
from nearbayes.cells.matching import column_position, find_columns
from nearbayes.core.codes import BLANK
from nearbayes.core.errors import InputError
from nearbayes.core.hashing import hash_integers, hash_string
from nearbayes.core.messages import say
from nearbayes.data.encoder import fit_encode, partial_fit_encode
from nearbayes.data.hashing import frame_hashes
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Cause, Column, Schema
from nearbayes.data.sources import open_source

RowMetadata = dict[str, Any]  # some of `groups`, `times` and `weights`


class Design(NamedTuple):
    """The columns that say so. "" stands for values that were given apart from the table."""

    group: str | None = None
    time: str | None = None
    weight: str | None = None
    find_group: bool = True  # whether a repeating identifier, or copies, group the rows unasked
    find_time: bool = True

    @property
    def by_option(self) -> dict[str, str | None]:
        return {"--group": self.group, "--time": self.time, "--row-weight": self.weight}

    def among(self, names: tuple[str, ...]) -> "Design":
        """As the table spells them."""
        group, time, weight = (
            name and names[column_position(name, names, flag)]
            for flag, name in self.by_option.items()
        )
        return self._replace(group=group, time=time, weight=weight)

    @property
    def causes(self) -> dict[str, Cause]:
        causes: tuple[Cause, ...] = ("group", "time", "weight")
        names = self.by_option.values()
        return {name: cause for name, cause in zip(names, causes, strict=True) if name}

    def with_design_columns(self, schema: Schema) -> Schema:
        """With the group and weight columns, which scores need although no model does."""
        columns = [Column(self.group or "", "category"), Column(self.weight or "", "number")]
        return reinstate_columns(schema, columns)

    def read(self, frame: pl.DataFrame, row_numbers: np.ndarray) -> RowMetadata:
        """From a batch of a file. A group's key is the same in any batch."""
        found, places = {}, row_numbers + 1
        if self.group:
            found["groups"] = group_hashes(frame[self.group], places)
        if self.time:
            found["times"] = _times(*fit_encode(frame[self.time].to_frame()), places)
        if self.weight:
            found["weights"] = _weights(frame[self.weight].to_numpy(), places)
        return found


def reinstate_columns(schema: Schema, columns: Iterable[Column]) -> Schema:
    """With those of these columns that it had left out."""
    left_out = {column.name for column in schema.left_out}
    returning = {c.name: Column(c.name, c.read_as) for c in columns if c.name in left_out}
    used = sorted((*schema.columns, *returning.values()), key=lambda c: schema.inputs.index(c.name))
    still_out = tuple(column for column in schema.left_out if column.name not in returning)
    return replace(schema, columns=tuple(used), left_out=still_out)


def group_hashes(cells: pl.Series, row_numbers: np.ndarray) -> np.ndarray:
    """The same in any batch, for a number as for its text. A blank is a group of its own."""
    text = as_text(cells).alias("")
    return np.where(text.is_null(), hash_integers(row_numbers), frame_hashes(text.to_frame()))


def times_or_nan(cells: pl.Series) -> np.ndarray:
    return _times_or_nan(*fit_encode(cells.to_frame()))


def select_column(schema: Schema, rows: Rows, name: str) -> tuple[Schema, Rows]:
    """As a table of that one column. Here a text counts as a whole."""
    kept = [column.name == name for column in schema.encoded_columns]
    position = kept.index(True)
    if position >= rows.n_dense:
        cells = rows.bags[position - rows.n_dense].cells()
        return fit_encode(pl.Series(name, cells, pl.String).to_frame())
    return Schema((schema.encoded_columns[position],), (name,)), rows.only(kept)


def group_codes(rows: Rows) -> np.ndarray:
    """From a table of one column. A blank is a group of its own."""
    codes = np.unique(next(rows.columns()), return_inverse=True)[1]
    return np.where(rows.blanks()[:, 0], BLANK - np.arange(len(rows)), codes)


def metadata_from_arguments(
    schema: Schema, rows: Rows, sample_weight: Any, groups: Any, times: Any
) -> tuple[Design, RowMetadata]:
    """Each has a value for each row, or names a column. A column of X itself names it too.

    False for `groups` or `times` says that there are none, whatever the audit finds.
    """
    find_group = groups is not False
    find_time = times is not False
    groups = groups if find_group else None
    times = times if find_time else None

    def name_of(given: Any, by_series: bool) -> str | None:
        name = getattr(given, "name", None) if by_series else None
        apart = None if given is None else ""
        return given if isinstance(given, str) else name if name in schema.inputs else apart

    names = name_of(groups, True), name_of(times, True), name_of(sample_weight, False)
    design = Design(*names, find_group, find_time).among(schema.inputs)
    places = np.arange(len(rows))

    def column(given: Any, name: str | None, argument: str) -> tuple[Schema, Rows]:
        if isinstance(given, str):
            return select_column(schema, rows, str(name))
        if np.ndim(given) != 1 or len(given) != len(rows):
            raise InputError(
                say(
                    "{argument} has shape {shape}. Give one value for each of {rows:,} rows.",
                    argument=argument,
                    shape=np.shape(given),
                    rows=len(rows),
                )
            )
        if hasattr(given, "to_frame"):
            return fit_encode(given.to_frame())
        return fit_encode(
            given[:, None] if isinstance(given, np.ndarray) else [[cell] for cell in given]
        )

    found = {}
    if groups is not None:
        whole = (
            not isinstance(groups, str)
            and np.shape(groups) == (len(rows),)
            and np.asarray(groups).dtype.kind in "iu"
        )
        if whole:  # As floats, long numbers would run together.
            found["groups"] = np.asarray(groups)
        else:
            found["groups"] = group_codes(column(groups, design.group, "groups")[1])
    if times is not None:
        found["times"] = _times(*column(times, design.time, "times"), places)
    if isinstance(sample_weight, str):
        own = column(sample_weight, design.weight, "sample_weight")[1]
        sample_weight = own.numbers[:, 0] if own.numbers.size else "words"
    if sample_weight is not None:
        found["weights"] = _weights(sample_weight, places)
    return design, found


def metadata_of_new_rows(
    X: Any, schema: Schema, rows: int, sample_weight: Any, first: int
) -> RowMetadata:
    """Of new rows: their groups and weights, if they have the columns that training had."""
    source, found, places = open_source(X), {}, np.arange(first, first + rows)
    for left_out in schema.left_out:
        name, weighs = left_out.name, left_out.cause == "weight" and sample_weight is None
        there = find_columns([name], source.names) if source.names else True
        if not (there and (weighs or left_out.cause == "group")):
            continue
        column = Column(name, "number" if weighs else "category")
        own, cells = partial_fit_encode(source, replace(schema, columns=(column,)))
        if not weighs:
            keys = np.array([*map(hash_string, own.columns[0].levels), 0], np.uint64)
            codes = cells.codes[:, 0]
            found["groups"] = np.where(codes == BLANK, hash_integers(places), keys[codes])
        elif not cells.blanks().all():
            sample_weight = cells.numbers[:, 0]
    if sample_weight is not None:
        found["weights"] = _weights(sample_weight, places)
    return found


def zero_weights_error() -> InputError:
    return InputError(say("Every labelled row has a sample_weight of zero. Give some a weight."))


def _times_or_nan(schema: Schema, rows: Rows) -> np.ndarray:
    if schema.number_columns:
        return rows.numbers[:, 0]
    level_times = parse_times(schema.columns[0].levels)[1]
    return np.append(level_times, np.nan)[rows.codes[:, 0]]


def _times(schema: Schema, rows: Rows, places: np.ndarray) -> np.ndarray:
    times = _times_or_nan(schema, rows)
    if (blank := np.isnan(times)).any():
        raise InputError(
            say(
                "Row {row} has no time (--time). Fill it in, or remove the row.",
                row=places[blank][0],
            )
        )
    return times


def parse_times(texts: tuple[str, ...]) -> tuple[Kind, np.ndarray]:
    """Read as a file's cells are, since other libraries leave dates as text."""
    if not texts:
        return "number", np.empty(0)
    cells = RawColumn(pl.Series("time", texts), ())
    rule = TypeInference({"time": cells.evidence()}, {}, Conventions(), Conventions()).rules["time"]
    values, strays = cells.typed(rule, str)
    if strays or rule.kind not in ("number", "date"):
        raise InputError(
            say(
                "The times (--time) must be dates or numbers, and {value!r} is neither.",
                value=strays.words[0] if strays else texts[-1],
            )
        )
    return rule.kind, fit_encode(values.to_frame())[1].numbers[:, 0]


def _weights(given: Any, places: np.ndarray) -> np.ndarray:
    try:
        weights = np.asarray(given, np.float64)
    except (TypeError, ValueError):
        raise InputError(
            say("sample_weight (--row-weight) must hold numbers, one a row.")
        ) from None
    if weights.shape not in ((), places.shape):
        raise InputError(
            say(
                "sample_weight has shape {shape}. Give one weight for each of {n_rows:,} rows.",
                shape=weights.shape,
                n_rows=len(places),
            )
        )
    weights = np.broadcast_to(weights, len(places)).copy()
    if len(bad := np.flatnonzero(~((weights >= 0) & (weights < 1e290)))):
        raise InputError(
            say(
                "The sample_weight of row {row} is {value} (--row-weight). Give finite numbers of "
                "0 or more.",
                row=places[bad[0]],
                value=weights[bad[0]],
            )
        )
    return weights
