"""Formats that are a grid of cells, such as CSV and worksheets.

They declare nothing, so the table has to be found among titles, totals and notes. `layout` finds
its top, and `body` drops the later rows that are not data.
"""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from nearbayes.core.messages import say
from nearbayes.io.formats.base import HEAD_ROWS, FileMetadata, LineReader, RawBatch
from nearbayes.io.formats.body import RowFilter
from nearbayes.io.formats.header import GridRow
from nearbayes.io.formats.layout import RowIssue, find_layout


class GridReader(LineReader):
    marks_empty_cells = True  # False if an empty cell leaves no trace, as between runs of spaces
    comma_separated = False  # If so, a number with a decimal comma may have been split in two.

    @abstractmethod
    def read_head(self) -> tuple[list[GridRow], list[str]]:
        """The first rows, and notes on what was assumed."""

    @abstractmethod
    def grid_batches(
        self, first_line: int, n_columns: int, maybe_numeric: set[int]
    ) -> Iterator[RawBatch]:
        """Every row from `first_line` on, in at least `n_columns` columns named 0, 1, ..."""

    def read_metadata(self) -> FileMetadata:
        head, notes = self.read_head()
        layout = find_layout(head, self.options, self.hints, self.comma_separated)
        if layout is None:
            return FileMetadata(self.name, [], notes)
        self._layout = layout
        if self._header_is_data():
            options = replace(self.options, header=False)
            layout = find_layout(head, options, self.hints, self.comma_separated) or layout
            self._layout = layout

        names = layout.columns
        headers = {}
        if layout.header:
            notes.append(say("header on line {line}", line=layout.header.line))
            for position, name in names.items():
                if layout.header.cells[position] != name:
                    headers[name] = layout.header.cells[position]
        else:
            notes.append(say("no header"))
        if layout.titles:
            notes.append(say("title rows skipped: {count}", count=len(layout.titles)))
        declared = layout.typed_header
        return FileMetadata(
            self.name,
            list(names.values()),
            notes,
            kinds={
                names[column]: kind for column, kind in declared.kinds.items() if column in names
            },
            has_header=layout.header is not None,
            target=None if declared.target is None else names.get(declared.target),
            unused=[names[column] for column in declared.unused if column in names],
            headers=headers,
        )

    def positions(self) -> list[int]:
        return list(self._layout.columns)

    def batches(self, maybe_numeric: set[int]) -> Iterator[RawBatch]:
        layout = self._layout
        issue_counts: Counter[RowIssue] = Counter()
        first_lines: dict[RowIssue, int] = {}

        def report(issue: RowIssue, line: int) -> None:
            issue_counts[issue] += 1
            first_lines.setdefault(issue, line)

        def row_filter(batch: RawBatch) -> RowFilter:
            return RowFilter(batch, layout, self.hints, report)

        def checked(batch: RawBatch) -> RawBatch:
            row_filter(batch).check_lengths(self.locate_with_file, self.marks_empty_cells)
            return batch

        for issue, line in layout.issues:
            report(issue, line)
        previous = None  # One batch is held back, since only the last can end in a footer.
        for unfiltered in self.grid_batches(layout.first_line, layout.width, maybe_numeric):
            batch = row_filter(unfiltered).drop_non_data()
            if len(batch):
                if previous is not None:
                    yield checked(previous)
                previous = batch
        if previous is not None:
            yield checked(row_filter(previous).drop_footer())
        for issue, count in issue_counts.items():
            self.notices.append(self._notice(issue, first_lines[issue], count))

    def _header_is_data(self) -> bool:
        """A text with a rare label looks like a header, until a later row has that label too."""
        layout = self._layout
        header = layout.header
        if (
            not header
            or self.hints.names
            or ("header may be data", header.line) not in layout.issues
        ):
            return False
        n_matches = pl.sum_horizontal(
            pl.nth(position).str.strip_chars() == cell
            for position, cell in enumerate(header.cells)
            if cell
        )
        # A row that matches in every cell is a repeat of the header.
        partly_matches = n_matches.is_between(1, header.n_filled - 1).any()
        batches = self.grid_batches(layout.first_line, layout.width, set())
        return any(batch.cells.cast(pl.String).select(partly_matches).item() for batch in batches)

    def _notice(self, issue: RowIssue, line: int, count: int) -> str:
        reasons: dict[RowIssue, str] = {
            "units": say(
                "left out as units or a second header; if it is data, use --header-rows 1"
            ),
            "header may be data": say("read as a header; if it is data, use --no-header"),
            "data may be header": say("read as data; if it names the columns, use --header"),
            "unnamed first column": say(
                "the header has one name too few, so the first column was read as unnamed"
            ),
            "totals": say("left out as totals"),
            "totals kept": say("looks like totals, but was read as a row"),
            "note": say("left out as a comment or footnote"),
            "repeated header": say("left out as a repeat of the header"),
            "margin": say("cells outside the named columns were ignored"),
            "short row": say("too few cells, so the last columns were read as blank"),
        }
        return say(
            "{file}, line {line}{more}: {reason}.",
            file=self.name,
            line=line,
            more=say(" and {count} more", count=count - 1) if count > 1 else "",
            reason=reasons[issue],
        )


class InMemoryGridReader(GridReader):
    """A grid that can only be loaded whole."""

    @abstractmethod
    def load(self) -> tuple[pl.DataFrame, pl.DataFrame, list[str]]:
        """The cells as text, the stored numbers, and notes. Columns are named 0, 1, ..."""

    def read_head(self) -> tuple[list[GridRow], list[str]]:
        self._cells, self._stored_numbers, notes = self.load()
        skip = self.options.skip or 0
        rows = self._cells.slice(skip, HEAD_ROWS).fill_null("").iter_rows()
        return [GridRow(line, list(row)) for line, row in enumerate(rows, skip + 1)], notes

    def grid_batches(
        self, first_line: int, n_columns: int, maybe_numeric: set[int]
    ) -> Iterator[RawBatch]:
        def data_rows(frame: pl.DataFrame, dtype: type[pl.DataType]) -> pl.DataFrame:
            absent = range(frame.width, n_columns)
            padding = (pl.lit(None, dtype).alias(str(position)) for position in absent)
            return frame[first_line - 1 :].with_columns(padding)

        cells = data_rows(self._cells, pl.String)
        stored_numbers = data_rows(self._stored_numbers, pl.Float64)
        yield RawBatch(cells, first_line + np.arange(len(cells)), stored_numbers=stored_numbers)
