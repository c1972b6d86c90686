"""Reason codes, by the steps of `pipeline.reasons`."""

from collections.abc import Callable
from functools import partial

from nearbayes.models.losses import SCORE_TIE
from nearbayes.pipeline.export.model import ExportedModel
from nearbayes.pipeline.export.sql.dialect import SqlDialect
from nearbayes.pipeline.export.sql.scores import ScoreStages
from nearbayes.pipeline.export.sql.syntax import Stage, at_least, case, number, when
from nearbayes.pipeline.reasons import (
    EFFECT_TIE,
    MIN_RIVAL_PROBABILITY,
    NO_REASON,
    reason_headers,
    tie_order,
)

# For an output, the expression of a term. None stands for 0.
_ByOutput = Callable[[int], str | None]


def reason_stages(model: ExportedModel, dialect: SqlDialect, scores: ScoreStages) -> list[Stage]:
    """They follow the prediction's."""
    if not model.n_reasons:
        return []
    return [
        *_comparison_stages(model, dialect),
        _effect_stage(model, scores),
        *_selection_stages(model, dialect),
    ]


def reason_outputs(model: ExportedModel, dialect: SqlDialect) -> dict[str, str]:
    names = [dialect.literal(column.name) for column in model.columns]
    return {
        header: case(f"nb__reason{rank}", enumerate(names), "NULL")
        for rank, header in enumerate(reason_headers(model.n_reasons))
    }


def _comparison_stages(model: ExportedModel, dialect: SqlDialect) -> list[Stage]:
    """Among more than two classes, the one that the reasons are for, and the likeliest other."""
    codes = model.formula.precedence.tolist()
    if len(codes) <= 2:
        return []
    focus = "nb__class" if model.positive is None else str(model.positive)
    others = {
        f"nb__other{code}": when(
            f"{focus} = {code}", -1, at_least(f"nb__p{code}", MIN_RIVAL_PROBABILITY)
        )
        for code in codes
    }
    lowest_tied = f"{dialect.greatest_of(list(others))} * {number(1 - SCORE_TIE)}"
    winners = [(f"nb__other{code} >= nb__minrival", code) for code in codes]
    return [
        others | {"nb__focus": focus},
        {"nb__minrival": lowest_tied},
        {"nb__rival": case("", winners, "NULL")},
    ]


def _contrast(model: ExportedModel, term: _ByOutput) -> str | None:
    """A term's log odds between the two compared classes, or its amount."""
    values = [term(code) for code in range(len(model.formula.baseline))]
    if model.is_regression:
        return values[0]
    if len(values) == 1 or not any(values):
        return None
    if len(values) == 2:
        assert model.positive is not None
        focus = values[model.positive] or "0"
        rival = values[1 - model.positive] or "0"
    else:
        branches = [(code, value) for code, value in enumerate(values) if value]
        focus = case("nb__focus", branches)
        rival = case("nb__rival", branches)
    return f"(({focus}) - ({rival}))"


def _effect_stage(model: ExportedModel, scores: ScoreStages) -> Stage:
    effects = {}
    for column in range(len(model.columns)):
        terms = [partial(table.share, column) for table in scores.tables if column in table.columns]
        terms.append(partial(scores.density, column))
        marginal = _contrast(model, partial(scores.marginal, column))
        effect = scores.weighted([_contrast(model, term) for term in terms], [marginal])
        effects[f"nb__effect{column}"] = f"ABS({effect})" if model.is_regression else effect
    return effects


def _selection_stages(model: ExportedModel, dialect: SqlDialect) -> list[Stage]:
    """Each round takes the first column within the tolerance of the largest effect left."""
    tolerance = number(EFFECT_TIE) + (" * nb__top0" if model.is_regression else "")
    stages: list[Stage] = []
    for rank in range(model.n_reasons):
        taken = ", ".join(f"nb__reason{earlier}" for earlier in range(rank))
        effects = {}
        for column in tie_order(model.fitted.schema):
            effect = f"nb__effect{column}"
            effects[column] = when(f"{column} IN ({taken})", 0, effect) if taken else effect
        top = f"nb__top{rank}"
        branches = [(f"{top} <= {tolerance}", NO_REASON)]
        branches += [(f"{left} >= {top} - {tolerance}", column) for column, left in effects.items()]
        stages.append({top: dialect.greatest_of(list(effects.values()))})
        stages.append({f"nb__reason{rank}": case("", branches, NO_REASON)})
    return stages
