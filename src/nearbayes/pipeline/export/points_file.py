"""The points table as a person reads it: in a CSV file or a workbook, or on a page."""

import math
import os
from typing import Any

import numpy as np
import polars as pl

from nearbayes.core.errors import notify
from nearbayes.core.messages import say
from nearbayes.core.messages.layout import NOTHING, amount, percent
from nearbayes.core.messages.page import Page, TextTable
from nearbayes.data.schema import Column
from nearbayes.io.writing import write_table
from nearbayes.models.description import row_count
from nearbayes.models.formula import UNKNOWN_BIN
from nearbayes.models.scorecard.model import ScorecardModel
from nearbayes.models.scorecard.summary import exact_range_text
from nearbayes.pipeline.export.model import ExportedModel
from nearbayes.pipeline.export.points_table import Condition, Line, PointsTable, Term
from nearbayes.pipeline.fitted import FittedModel

_BIN_HEADERS = ("bin", "bin_2", "bin_3")  # for each column of a term
_MAX_PAGE_LINES = 400
_RATE_DECIMALS = 6

_Record = dict[str, Any]  # one line's cells, by header


def write_points_table(model: ExportedModel, path: str | os.PathLike[str], raw: bool) -> None:
    table = PointsTable.of(model)
    records = _records(table)
    order = max((len(term.columns) for term in table.terms), default=1)
    text_headers = ["term", *_BIN_HEADERS[:order]]
    headers = dict.fromkeys([*text_headers, *(header for record in records for header in record)])
    cells = {header: [record.get(header) for record in records] for header in headers}
    write_table([pl.DataFrame(cells, strict=False)], path, raw=raw, text=text_headers)
    if table.scale and not model.points:
        notify(
            say(
                "The model has no scale of points, so the table uses 600:50:20. With --points "
                "600:50:20 (points=), predict gives the same score."
            )
        )
    if not table.scorecard.card.is_plain:
        notify(
            say(
                "The table has {count:,} lines, and a row with unknown cells also needs its last "
                "columns. For a plain sum that fits on a page, fit with --max-order 1 "
                "--max-bins 6.",
                count=len(records),
            )
        )


def small_card_page(fitted: FittedModel) -> Page | None:
    """The table of a card that is short enough to print, and that has one figure for each line."""
    if not isinstance(fitted.model, ScorecardModel) or fitted.schema.bag_columns:
        return None
    table = PointsTable.if_small(ExportedModel.of(fitted))
    if table is None or table.n_lines > _MAX_PAGE_LINES or len(table.score_measures) > 1:
        return None
    (measure,) = table.score_measures
    if fitted.schema.is_regression:
        unit = table.scorecard.card.unit
        formats = {
            "mean": (say("mean"), lambda mean: amount(mean, unit)),
            "contribution": (say("contribution"), lambda figure: amount(figure, unit)),
        }
    else:
        title = say("points") if measure.header == "points" else say("log odds")
        formats = {
            "event_rate": (say("event rate"), percent),
            "woe": (say("weight of evidence"), "{:z.2f}".format),
            measure.header: (title, "{:z.2f}".format),
        }
    formats = {"rows": (say("rows"), "{:,.0f}".format)} | formats
    rows = []
    last_term = None
    for record in _records(table):
        bins = " × ".join(record[header] for header in _BIN_HEADERS if header in record)
        figures = [
            NOTHING if record.get(header) is None else as_text(record[header])
            for header, (_, as_text) in formats.items()
        ]
        rows.append(["" if record["term"] == last_term else record["term"], bins, *figures])
        last_term = record["term"]
    header = [say("column"), say("bin"), *(title for title, _ in formats.values())]
    return [
        say("Start from the base, and for each column add the line that the row's cell falls in."),
        say("The figures that describe a bin are of the training rows, not of the rows tested."),
        TextTable(header, rows, "<<>"),
    ]


def _records(table: PointsTable) -> list[_Record]:
    records = [_base_record(table)]
    for term in table.terms:
        records += [_line_record(table, term, line) for line in term.lines]
    if patterns := table.scorecard.card.mapper.patterns:
        sums = "; ".join(map(str, patterns.usual))
        records.append({"term": say("(usual blanks)"), "bin": sums})
    if table.model.nonnegative:
        records.append({"term": say("(minimum)"), "bin": say("A negative total counts as 0.")})
    return records


def _base_record(table: PointsTable) -> _Record:
    record: _Record = {"term": say("(base)"), "bin": say("every row")}
    totals = table.scorecard.bin_totals
    if totals and totals.rows:
        record |= _statistics(table, 0, list(range(len(totals.rows[0]))))
    if table.model.is_regression:
        record["mean"] = table.measures[0].of_base(table.scorecard.card.baseline)
    for measure in table.measures:
        record[measure.header] = measure.of_base(table.scorecard.card.baseline)
    return record


def _line_record(table: PointsTable, term: Term, line: Line) -> _Record:
    record: _Record = {"term": term.name}
    for header, condition in zip(_BIN_HEADERS, line.conditions, strict=False):
        record[header] = _condition_text(table.model.columns[condition.column], condition)
    first, *others = line.conditions
    if not others and table.scorecard.bin_totals:
        record |= _statistics(table, first.column, first.bins)
    record |= {measure.header: measure.of(line.values) for measure in table.measures}
    if not others and not table.scorecard.card.is_plain:
        record |= _adjustments(table, first)
    return record


def _statistics(table: PointsTable, column: int, bins: list[int]) -> _Record:
    """Of the training rows in these bins."""
    totals = table.scorecard.bin_totals
    assert totals
    n_rows = float(totals.rows[column][bins].sum())
    sums = totals.target_sums[column][bins].sum(axis=0)
    record: _Record = {"rows": round(row_count(n_rows), 2)}
    if table.model.is_regression:
        # A bin of one row has no sum, since that would be the row's own number.
        is_known = n_rows and not np.isnan(sums[0])
        mean = table.measures[0].rounded(float(sums[0]) / n_rows) if is_known else None
        return record | {"mean": mean}
    rates = [round(float(total) / n_rows, _RATE_DECIMALS) if n_rows else None for total in sums]
    positive = table.model.positive
    if table.scale is None or positive is None:
        names = table.model.fitted.class_names
        return record | {f"rate_{name}": rate for name, rate in zip(names, rates, strict=True)}
    shares = sums / totals.target_sums[column].sum(axis=0).clip(np.finfo(float).tiny)
    woe = round(math.log(shares[1 - positive] / shares[positive]), 4) if shares.all() else None
    events = round(row_count(sums[positive]), 2)
    return record | {"events": events, "event_rate": rates[positive], "woe": woe}


def _adjustments(table: PointsTable, condition: Condition) -> _Record:
    """The figures of `models.formula` that only a row with unknown cells needs."""
    card = table.scorecard.card
    column = condition.column
    record: _Record = {"shrinkage": None}
    if UNKNOWN_BIN in condition.bins:
        record["shrinkage"] = math.exp(card.log_shrinkage[column])
    if card.backoff:
        record["redundancy"] = float(card.backoff.redundancies[column])
        marginal = card.backoff.marginals[column].values[condition.bins[0]]
        record |= {f"marginal_{measure.header}": measure.of(marginal) for measure in table.measures}
    if card.mapper.patterns and condition.has_blank:
        record["blank_weight"] = int(card.mapper.patterns.weights[column])
    return record


def _condition_text(column: Column, condition: Condition) -> str:
    """Alternatives, with semicolons between them."""
    parts = [exact_range_text(column, low, high) for low, high in condition.ranges]
    parts += map(_level_text, condition.levels)
    if condition.has_blank:
        parts.append(say("(blank)"))
    if condition.has_unusual_blank:
        parts.append(say("(unusual blank)"))
    if condition.has_other:
        parts.append(say("(any other)"))
    return "; ".join(parts)


def _level_text(level: str) -> str:
    """In quotes if it could be taken for two levels, or for one of the words in brackets."""
    if ";" in level or level != level.strip() or level[:1] in '"(（':
        return '"' + level.replace('"', '""') + '"'
    return level
