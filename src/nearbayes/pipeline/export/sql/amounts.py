"""From a regressor's raw score to its prediction and its interval."""

import numpy as np

from nearbayes.models.formula import BLANK_BIN, Formula
from nearbayes.models.intervals.model import ScaleEffect
from nearbayes.pipeline.export.model import ExportedModel
from nearbayes.pipeline.export.sql.bins import bin_of
from nearbayes.pipeline.export.sql.dialect import SqlDialect
from nearbayes.pipeline.export.sql.syntax import Stage, at_least, case, number, total, when


def amount_stages(model: ExportedModel, dialect: SqlDialect) -> list[Stage]:
    intervals = model.intervals
    log_scales = [_scale_effect(effect, model.formula) for effect in intervals.effects]
    first = {
        "nb__amount": at_least("nb__sum0", 0.0) if model.nonnegative else "nb__sum0",
        "nb__logscale": dialect.double.format(total(log_scales)),
    }
    limit = number(intervals.max_log_scale)
    log_scale = when(f"nb__logscale < {limit}", "nb__logscale", limit)
    scale = f"EXP({log_scale})"
    below, above = (_interpolated(intervals.knots, widths) for widths in intervals.widths.T)
    bounds = {
        "nb__low": f"nb__amount - {scale} * {below}",
        "nb__high": f"nb__amount + {scale} * {above}",
    }
    return [first, bounds]


def amount_outputs(model: ExportedModel) -> dict[str, str]:
    lower = at_least("nb__low", 0.0) if model.intervals.nonnegative else "nb__low"
    return {"prediction": "nb__amount", "lower": lower, "upper": "nb__high"}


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
