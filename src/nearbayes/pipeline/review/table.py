"""The table under review. Unlike a training table, it keeps the rows that have no label."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from nearbayes.cells.number_style import NumberStyle
from nearbayes.core.codes import dense_codes
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.data.arrays import encode_target, target_of
from nearbayes.data.audit.screening import ColumnOverrides, cells_by_column
from nearbayes.data.audit.target import TargetCounts, check_target
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Column, Schema
from nearbayes.pipeline.audit import Auditor, require_two_classes
from nearbayes.pipeline.dataset import Dataset
from nearbayes.pipeline.review.numbers import NumberColumn


@dataclass(frozen=True, eq=False)
class ReviewedTable:
    """Its series and arrays have an entry for each of the `examples`."""

    schema: Schema  # of the columns that the audit kept
    examples: Examples  # without a target
    y: pl.Series | None  # class labels as text, or floats, and null where there is none
    left_out: Mapping[str, np.ndarray]  # the cells of the other dense columns, by name
    written: Callable[[str], pl.Series]  # a column or the labels, before any cleaning
    unreadable: Mapping[str, pl.Series]  # the words in a number column, and null elsewhere
    row_numbers: np.ndarray  # as the user counts
    threads: int

    @classmethod
    def of(
        cls,
        features: Dataset,
        y: pl.Series | None,
        overrides: ColumnOverrides,
        written: Callable[[str], pl.Series],
        unreadable: Mapping[str, pl.Series],
        first_row: int,
        threads: int,
    ) -> "ReviewedTable":
        """The series have every row, although `features` may lack those of weight 0."""
        encoded = features.encoded()
        audited = Auditor(encoded, overrides, advises_on_splits=False).audited(blank_is_level=True)
        examples = audited.examples
        kept = examples.row_numbers_of(np.arange(len(examples)))
        names = {column.name for column in audited.schema.left_out}
        by_column = cells_by_column(encoded.schema, encoded.examples.rows)
        is_regression = y is not None and y.dtype.is_float()
        schema = replace(
            audited.schema,
            target=None if y is None else y.name,
            task="regress" if is_regression else "classify",
        )
        ignored = {column.name for column in schema.left_out if column.cause == "ignored"}
        table = cls(
            schema,
            examples,
            None if y is None else y.gather(kept),
            {column.name: cells for column, cells in by_column if column.name in names},
            lambda name: written(name).gather(kept),
            {name: words.gather(kept) for name, words in unreadable.items() if name not in ignored},
            kept + first_row,
            threads,
        )
        if table.y is not None:
            if not table.y.count():
                raise InputError(
                    say("Every label is blank (None or NaN). Give some labelled rows.")
                )
            table._check_target(overrides)
        return table

    @property
    def rows(self) -> Rows:
        return self.examples.rows

    def with_rows(self, rows: Rows) -> "ReviewedTable":
        return replace(self, examples=replace(self.examples, rows=rows))

    @cached_property
    def labelled(self) -> tuple[np.ndarray, Examples, np.ndarray]:
        """The positions of the rows that have a label, their examples, and the classes."""
        classes, values, has_label = encode_target(self.y, self.schema, len(self.examples))
        assert classes is not None
        positions = np.flatnonzero(has_label)
        target = target_of(values[positions], classes, self.schema)
        return positions, replace(self.examples[positions], target=target), classes

    @property
    def target_codes(self) -> np.ndarray:
        """Rows share a code if their labels are equal. It is -1 for a row without one."""
        codes = np.full(len(self.examples), -1)
        if self.y is not None:
            positions, examples, _ = self.labelled
            codes[positions] = examples.target_codes
        return codes

    def number_column(self, column: Column, values: np.ndarray) -> NumberColumn:
        """`values` are some or all of those of a number or date column, or of the target."""
        return NumberColumn(column, values, lambda: self._number_style(column))

    def codes_left_out_as(self, *causes: str) -> list[np.ndarray]:
        """For each column that was left out for one of these causes, a code for each cell."""
        names = [column.name for column in self.schema.left_out if column.cause in causes]
        return [dense_codes(self.left_out[name]) for name in names if name in self.left_out]

    def _number_style(self, column: Column) -> NumberStyle | None:
        """None for plain numbers, and for times, which a style can only copy from other cells."""
        if self.y is not None and column.name == self.y.name:
            values = self.y.to_numpy()
        else:
            values = self.rows.numbers[:, self.schema.number_columns.index(column)]
        is_known = ~np.isnan(values)
        cells = self.written(column.name).filter(is_known)
        are_plain = not cells.str.strip_chars().cast(pl.Float64, strict=False).has_nulls()
        if are_plain or cells.str.contains("[:：]|^P").any():
            return None
        mark = self.schema.conventions.notation(column.name, "number") or "."
        return NumberStyle(cells.to_list(), values[is_known], mark)

    def _check_target(self, overrides: ColumnOverrides) -> None:
        _, examples, classes = self.labelled
        assert examples.target is not None
        if not self.schema.is_regression:
            require_two_classes(classes)
        counts = TargetCounts.of(examples.target, classes)
        check_target(self.schema, examples.rows, counts, overrides)
