"""From the bins to the raw scores, and to each column's part in them."""

from typing import Any

import numpy as np

from nearbayes.models.formula import (
    FIRST_VALUE_BIN,
    UNKNOWN_BIN,
    GaussianTerm,
    LookupTable,
    Marginals,
    PiecewiseLinearTerm,
)
from nearbayes.pipeline.export.graph.builder import GraphBuilder
from nearbayes.pipeline.export.graph.cells import formula_bins
from nearbayes.pipeline.export.model import ExportedModel


class Terms:
    """The tensors of a formula's terms, each of shape (rows, outputs)."""

    def __init__(self, op: GraphBuilder, model: ExportedModel, values: list[str]) -> None:
        self._op = op
        formula = model.formula
        self._formula = formula
        bins = formula_bins(op, formula, values)
        is_unknown = [op("Equal", column_bins, np.int32(UNKNOWN_BIN)) for column_bins in bins]
        log_shrinkage = [
            op("Where", mask, amount, 0.0)
            for mask, amount in zip(is_unknown, formula.log_shrinkage, strict=True)
        ]
        self._shrinkage = op.as_column(op("Exp", op.sum(log_shrinkage)))
        self._bins = bins
        self._densities = {}
        for column, term in formula.density_terms.items():
            if isinstance(term, GaussianTerm):
                self._densities[column] = _gaussian_term(op, term, values)
            else:
                self._densities[column] = _piecewise_linear_term(op, term, values, bins)
        self._marginals = {}
        self._backoff = ""
        if formula.marginals:
            curves = formula.marginals.curves
            self._marginals = {curve.columns[0]: _look_up(op, curve, bins) for curve in curves}
            self._backoff = _backoff_weight(op, formula.marginals, is_unknown, self._shrinkage)

    def scores(self) -> str:
        terms = [_look_up(self._op, table, self._bins) for table in self._formula.tables]
        terms += self._densities.values()
        contributions = self._weighted(terms, list(self._marginals.values()))
        # ONNX Runtime drops an Add of a constant that is 0 as a 32-bit float.
        return self._op("Sum", contributions, self._formula.baseline)

    def column_contributions(self, column: int) -> str:
        shares = [
            self._op("Div", _look_up(self._op, table.sixths_for(column), self._bins), 6.0)
            for table in self._formula.tables
            if column in table.columns
        ]
        shares += [self._densities[column]] if column in self._densities else []
        marginals = [self._marginals[column]] if column in self._marginals else []
        return self._weighted(shares, marginals)

    def _weighted(self, terms: list[str], marginals: list[str]) -> str:
        op = self._op
        zeros: Any = np.zeros(len(self._formula.baseline))
        points = op("Mul", op.sum([zeros, *terms]), self._shrinkage)
        if marginals:
            points = op("Add", points, op("Mul", op.sum(marginals), self._backoff))
        return op("Div", points, float(self._formula.points_per_unit))


def _look_up(op: GraphBuilder, table: LookupTable, bins: list[str]) -> str:
    offsets = [
        op("Gather", by_bin.astype(np.int32), bins[column])
        for by_bin, column in zip(table.offsets, table.columns, strict=True)
    ]
    return op("Gather", table.flat_values.astype(float), op.sum(offsets))


def _backoff_weight(
    op: GraphBuilder, marginals: Marginals, is_unknown: list[str], shrinkage: str
) -> str:
    """Of the columns' marginal effects, in a row with unknown cells."""
    redundancies = [
        op("Where", mask, 0.0, redundancy)
        for mask, redundancy in zip(is_unknown, marginals.redundancies.astype(float), strict=True)
    ]
    divisor = op.as_column(op("Add", op.sum(redundancies), 1.0))
    return op("Div", op("Sub", 1.0, shrinkage), divisor)


def _gaussian_term(op: GraphBuilder, term: GaussianTerm, values: list[str]) -> str:
    column, means, stds = term
    x = op.as_column(values[column])
    z_scores = op("Div", op("Sub", x, means), stds)
    log_densities = op("Sub", -np.log(stds), op("Mul", op("Mul", z_scores, z_scores), 0.5))
    return op("Where", op("IsNaN", x), 0.0, log_densities)


def _piecewise_linear_term(
    op: GraphBuilder, term: PiecewiseLinearTerm, values: list[str], bins: list[str]
) -> str:
    column, knots, heights = term

    def gather(by_segment: np.ndarray) -> str:
        # The bins before the first segment are a blank's, whose value is discarded below.
        return op(
            "Gather", np.pad(by_segment, ((FIRST_VALUE_BIN, 0), (0, 0)), "edge"), bins[column]
        )

    x = op.as_column(values[column])
    clipped = op("Clip", x, knots[0], knots[-1])
    offset = op("Sub", clipped, gather(knots[:-1, None]))
    fraction = op("Div", offset, gather(np.diff(knots)[:, None]))
    rise = op("Mul", fraction, gather(np.diff(heights, axis=0)))
    log_densities = op("Log", op("Add", gather(heights[:-1]), rise))
    return op("Where", op("IsNaN", x), 0.0, log_densities)
