"""From a regressor's raw score to its prediction and its interval."""

import numpy as np

from nearbayes.models.formula import BLANK_BIN, Formula
from nearbayes.models.intervals.model import ScaleEffect
from nearbayes.pipeline.export.model import ExportedModel
from nearbayes.pipeline.export.sql.bins import bin_of
from nearbayes.pipeline.export.sql.dialect import SqlDialect
from nearbayes.pipeline.export.sql.syntax import Stage, at_least, at_most, case, number, total


def amount_stages(model: ExportedModel, dialect: SqlDialect) -> list[Stage]:
    intervals = model.intervals
    log_scales = [_scale_effect(effect, model.formula) for effect in intervals.effects]
    first = {
        "nb__amount": at_least("nb__sum0", 0.0) if model.nonnegative else "nb__sum0",
        "nb__logscale": dialect.double.format(total(log_scales)),
    }
    scale = f"EXP({at_most('nb__logscale', intervals.max_log_scale)})"
    below, above = (_interpolated(intervals.knots, widths) for widths in intervals.widths.T)
    return [first, {"nb__below": f"{scale} * {below}", "nb__above": f"{scale} * {above}"}]


def amount_outputs(model: ExportedModel) -> dict[str, str]:
    intervals = model.intervals
    lower = f"nb__amount - {at_most('nb__below', intervals.max_width)}"
    return {
        "prediction": "nb__amount",
        "lower": at_least(lower, 0.0) if intervals.nonnegative else lower,
        "upper": f"nb__amount + {at_most('nb__above', intervals.max_width)}",
    }


def _scale_effect(effect: ScaleEffect, formula: Formula) -> str:
    edges = effect.edges if effect.column < len(formula.cuts) else None
    branches = [(index, number(value)) for index, value in enumerate(effect.values) if value]
    return case(f"({bin_of(effect.column, edges, BLANK_BIN)})", branches)


def _interpolated(knots: np.ndarray, widths: np.ndarray) -> str:
    """As `np.interp` of the prediction: linear between the knots, and level beyond them."""
    branches = [(f"nb__amount < {number(knots[0])}", number(widths[0]))]
    for index in np.flatnonzero(np.diff(knots)):
        start, end = knots[index : index + 2]
        slope = (widths[index + 1] - widths[index]) / (end - start)
        line = f"{number(widths[index])} + {number(slope)} * (nb__amount - {number(start)})"
        branches.append((f"nb__amount < {number(end)}", line))
    return case("", branches, number(widths[-1]))
