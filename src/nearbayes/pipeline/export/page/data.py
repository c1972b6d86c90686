"""What the page's script reads: the model, the flags' limits, the cells' syntax and the words."""

from typing import Any

import numpy as np

from nearbayes.cells import parsing
from nearbayes.cells.conventions import Kind
from nearbayes.core.messages.layout import printable
from nearbayes.data.schema import Schema
from nearbayes.models.decision import THRESHOLD_TOLERANCE
from nearbayes.models.formula import FIRST_VALUE_BIN, LOG_ZERO
from nearbayes.models.losses import SCORE_TIE
from nearbayes.models.points import MIN_PROBABILITY
from nearbayes.models.scorecard.explanation import MAX_TERMS
from nearbayes.monitor.bounds import TrainingBounds
from nearbayes.pipeline.export.model import ExportedModel
from nearbayes.pipeline.export.page.words import script_words

_STEPS_PER_STD = 4  # At least so many presses of a button move a number by its standard deviation.


def script_data(model: ExportedModel) -> dict[str, Any]:
    fitted = model.fitted
    schema = fitted.schema
    bounds = fitted.monitor.bounds(fitted)
    return {
        "classes": [printable(name) for name in fitted.class_names],
        "columns": [_column(model, bounds, index) for index in range(len(model.columns))],
        "target": {"kind": "number"} | _conventions(schema, schema.target or "", "number"),
        "formula": _formula(model),
        "rule": _rule(model),
        "points": _points(model),
        "intervals": _intervals(model),
        "limits": _limits(schema, bounds),
        "syntax": _syntax(model),
        "maxReasons": MAX_TERMS,
        "words": script_words(fitted),
    }


def _column(model: ExportedModel, bounds: TrainingBounds, index: int) -> dict[str, Any]:
    fitted = model.fitted
    column = model.columns[index]
    result = {
        "name": printable(column.name),
        "kind": column.kind,
        "isComplete": bounds.summary.complete[index],
    }
    if column.kind == "category":
        return result | {
            "levels": list(map(printable, column.levels)),
            "isOpenEnded": bounds.open_ended[index - len(fitted.schema.number_columns)],
        }
    low, high = model.training_range(index)
    std = bounds.summary.pooled.std[index]
    is_whole = fitted.drift_reference().numbers[index].is_whole
    step = 10.0 ** np.floor(np.log10(std / _STEPS_PER_STD or 1))
    result |= _conventions(fitted.schema, column.name, column.read_as)
    return result | {
        "range": [low, high] if low <= high else None,
        "mean": bounds.summary.pooled.mean[index],
        "std": std,
        "isWhole": is_whole,
        "step": max(step, 1) if is_whole else step,
        "horizon": None if bounds.horizons is None else bounds.horizons[index],
    }


def _conventions(schema: Schema, name: str, kind: Kind) -> dict[str, Any]:
    conventions = schema.conventions
    return {"notation": conventions.notation(name, kind), "unit": conventions.units.get(name)}


def _formula(model: ExportedModel) -> dict[str, Any]:
    formula = model.formula
    tables = [
        [table.columns, [_run_lengths(offsets) for offsets in table.offsets], table.flat_values]
        for table in formula.tables
    ]
    n_values = [len(edges) + 1 for edges in formula.cuts] + [*model.fitted.schema.level_counts]
    curves, redundancies = formula.marginals or ((), ())
    return {
        "baseline": formula.baseline,
        "edges": list(formula.cuts),
        "binCounts": FIRST_VALUE_BIN + np.array(n_values),
        "blankBins": formula.blanks,
        "blankPatterns": formula.blank_patterns,
        "logShrinkage": formula.log_shrinkage,
        "pointsPerUnit": formula.points_per_unit,
        "tables": tables,
        "marginals": [[curve.columns[0], curve.flat_values] for curve in curves],
        "redundancies": redundancies,
        "gaussianTerms": formula.gaussian_terms,
        "piecewiseLinearTerms": formula.piecewise_terms,
        "nonnegative": model.nonnegative,
        "tieOrder": formula.precedence,
        "tieTolerance": SCORE_TIE,
        "ruledOut": LOG_ZERO / 2,
    }


def _run_lengths(offsets: np.ndarray) -> list[np.ndarray]:
    """Run-length encoding: the last bin of each run but the final one, and each run's offset."""
    run_ends = np.flatnonzero(np.diff(offsets))
    return [run_ends, offsets[np.r_[run_ends, -1]]]


def _rule(model: ExportedModel) -> dict[str, Any]:
    rule = model.fitted.rule
    cutoffs = None if rule is None or rule.cutoffs is None else rule.cutoffs - THRESHOLD_TOLERANCE
    return {
        "threshold": model.threshold,
        "costs": model.costs,
        "minConfidence": model.min_confidence,
        "cutoffs": cutoffs,
    }


def _points(model: ExportedModel) -> dict[str, Any] | None:
    if model.points is None:
        return None
    return {
        "positive": model.positive,
        "offset": model.points.offset,
        "factor": model.points.factor,
        "isByTerm": model.has_points_by_term,
        "minProbability": MIN_PROBABILITY,
    }


def _intervals(model: ExportedModel) -> dict[str, Any] | None:
    if not model.is_regression:
        return None
    intervals = model.intervals
    return {
        "knots": intervals.knots,
        "widths": intervals.widths.T,
        "effects": [[effect.column, effect.edges, effect.values] for effect in intervals.effects],
        "maxLogScale": intervals.max_log_scale,
        "maxWidth": intervals.max_width,
        "nonnegative": intervals.nonnegative,
    }


def _limits(schema: Schema, bounds: TrainingBounds) -> dict[str, Any]:
    is_date = np.array([column.kind == "date" for column in schema.number_columns], bool)
    return {
        "plausible": np.stack(bounds.column_ranges(is_date), axis=-1),
        "byStratum": np.stack(bounds.stratum_ranges, axis=-1),
        "minFilledCells": bounds.min_filled_cells,
        "closeRatio": bounds.close_ratio,
    }


def _syntax(model: ExportedModel) -> dict[str, Any]:
    patterns = {
        "bound": parsing.BOUND,
        "unit": parsing.UNIT,
        "currencySign": parsing.CURRENCY_SIGN,
        "withCurrency": parsing.WITH_CURRENCY,
        "accountingNegative": parsing.ACCOUNTING_NEGATIVE,
        "clock": parsing.CLOCK,
        "isoDuration": parsing.ISO_DURATION,
        "weekday": parsing.WEEKDAY,
        "time": parsing.TIME,
        "monthName": "|".join(parsing.MONTH_NUMBERS),
    }
    patterns |= {mark: parsing.number_pattern(mark) for mark in ".,"}
    dates = {
        pattern: dict.fromkeys(parsing.REWRITE_BY_ORDER, rewrite)
        for pattern, rewrite in parsing.UNAMBIGUOUS_DATES.items()
    }
    dates |= dict.fromkeys(parsing.AMBIGUOUS_DATES, parsing.REWRITE_BY_ORDER)
    return {
        "blankWords": model.blank_words,
        "blankNumbers": model.blank_numbers,
        "halfWidth": dict(zip(parsing.FULL_WIDTH, parsing.HALF_WIDTH, strict=True)),
        "plainSigns": {mark: parsing.plain_signs(mark) for mark in ".,"},
        "patterns": {name: _for_javascript(pattern) for name, pattern in patterns.items()},
        "dates": [[_for_javascript(pattern), rewrites] for pattern, rewrites in dates.items()],
        "periods": list(map(_for_javascript, parsing.PERIODS)),
        "monthNumbers": parsing.MONTH_NUMBERS,
    }


def _for_javascript(pattern: str) -> tuple[str, str]:
    """A pattern and its flags. Older browsers cannot ignore case in only a part of one."""
    flags = "iu" if "(?i:" in pattern else "u"
    return pattern.replace("(?P<", "(?<").replace("(?i:", "(?:"), flags
