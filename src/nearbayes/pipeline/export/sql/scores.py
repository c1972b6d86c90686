"""From the bins to the raw scores, `nb__sum0` and so on."""

from collections.abc import Sequence

import numpy as np

from nearbayes.models.formula import (
    FIRST_VALUE_BIN,
    UNKNOWN_BIN,
    Formula,
    GaussianTerm,
    PiecewiseLinearTerm,
)
from nearbayes.pipeline.export.sql.dialect import SqlDialect
from nearbayes.pipeline.export.sql.lookups import Lookup, PackedLookup
from nearbayes.pipeline.export.sql.syntax import Stage, case, number, total, when


class ScoreStages:
    def __init__(self, formula: Formula, dialect: SqlDialect, tables: Sequence[Lookup]) -> None:
        self.tables = tables
        self._formula = formula
        self._dialect = dialect
        curves = formula.marginals.curves if formula.marginals else ()
        self._marginals = {
            curve.columns[0]: PackedLookup(f"nb__marginal{index}", curve, dialect)
            for index, curve in enumerate(curves)
        }

    def stages(self) -> list[Stage]:
        formula = self._formula
        shared: Stage = {}
        for table in (*self.tables, *self._marginals.values()):
            shared |= table.stage()
        shared |= _shared_by_classes(formula, self._dialect)
        columns = range(len(formula.blanks))
        scores = {}
        for code, baseline in enumerate(formula.baseline):
            terms = [table.value(code) for table in self.tables]
            terms += [self.density(column, code) for column in columns]
            marginals = [self.marginal(column, code) for column in columns]
            scores[f"nb__sum{code}"] = f"{number(baseline)} + {self.weighted(terms, marginals)}"
        return [shared, scores]

    def weighted(self, terms: Sequence[str | None], marginals: Sequence[str | None]) -> str:
        """What these add to a raw score. The marginals count only in a row with unknown cells."""
        points_per_unit = number(float(self._formula.points_per_unit))
        points = self._dialect.double.format(total([term for term in terms if term]))
        if self._formula.log_shrinkage.any():
            points = f"nb__shrinkage * {points}"
            if effects := [marginal for marginal in marginals if marginal]:
                weight = "(1 - nb__shrinkage) / (1 + nb__redundancy)"
                backoff = when("nb__shrinkage = 1", 0, f"{weight} * {total(effects)}")
                points = total([points, backoff])
        return f"{points} / {points_per_unit}"

    def marginal(self, column: int, code: int) -> str | None:
        return self._marginals[column].value(code) if column in self._marginals else None

    def density(self, column: int, code: int) -> str | None:
        """The log density of a column that naive Bayes does not bin."""
        term = self._formula.density_terms.get(column)
        if isinstance(term, GaussianTerm):
            return _gaussian_term(term, code)
        return _piecewise_linear_term(term, code) if term else None


def _shared_by_classes(formula: Formula, dialect: SqlDialect) -> Stage:
    """The shrinkage for unknown cells, and how far each value lies between its two knots."""
    log_shrinkage = [
        when(f"nb__bin{column} = {UNKNOWN_BIN}", number(amount), 0)
        for column, amount in enumerate(formula.log_shrinkage)
        if amount
    ]
    stage = {}
    if log_shrinkage:
        stage["nb__shrinkage"] = f"EXP({dialect.double.format(total(log_shrinkage))})"
    if log_shrinkage and formula.marginals:
        redundancies = [
            when(f"nb__bin{column} = {UNKNOWN_BIN}", 0, number(float(redundancy)))
            for column, redundancy in enumerate(formula.marginals.redundancies)
        ]
        stage["nb__redundancy"] = total(redundancies)
    for column, knots, _ in formula.piecewise_terms:
        x = f"nb__x{column}"
        fractions = [
            (FIRST_VALUE_BIN + segment, f"({x} - {number(knots[segment])}) / {number(width)}")
            for segment, width in enumerate(np.diff(knots))
        ]
        outside = [(f"{x} <= {number(knots[0])}", 0), (f"{x} >= {number(knots[-1])}", 1)]
        stage[f"nb__fraction{column}"] = case("", outside, case(f"nb__bin{column}", fractions))
    return stage


def _gaussian_term(term: GaussianTerm, code: int) -> str:
    column, means, stds = term
    z_score = f"(nb__x{column} - {number(means[code])}) / {number(stds[code])}"
    return f"COALESCE({number(-np.log(stds[code]))} - POWER({z_score}, 2) / 2, 0)"


def _piecewise_linear_term(term: PiecewiseLinearTerm, code: int) -> str:
    column, _, densities = term
    heights = densities[:, code]
    segments = [
        (
            FIRST_VALUE_BIN + segment,
            f"{number(heights[segment])} + {number(rise)} * nb__fraction{column}",
        )
        for segment, rise in enumerate(np.diff(heights))
    ]
    return f"LN({case(f'nb__bin{column}', segments, otherwise='1')})"
