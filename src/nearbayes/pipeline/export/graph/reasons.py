"""Reason codes, by the steps of `pipeline.reasons`."""

from typing import Any

import numpy as np
from onnx import TensorProto

from nearbayes.models.losses import SCORE_TIE
from nearbayes.pipeline.export.graph.builder import GraphBuilder
from nearbayes.pipeline.export.graph.predictions import ClassTensors, Output
from nearbayes.pipeline.export.graph.scores import Terms
from nearbayes.pipeline.export.model import ExportedModel
from nearbayes.pipeline.reasons import EFFECT_TIE, MIN_RIVAL_PROBABILITY, reason_headers, tie_order


def reason_outputs(
    op: GraphBuilder, model: ExportedModel, terms: Terms, classes: ClassTensors | None
) -> dict[str, Output]:
    """Each is a column's name, or "" once no column is in favour."""
    order = tie_order(model.fitted.schema)
    contributions = [terms.column_contributions(column) for column in order]
    if classes is None:
        effects = op("Abs", op("Concat", *contributions, axis=1))
        tolerance: Any = op("Mul", op("ReduceMax", effects, axes=[1]), EFFECT_TIE)
    else:
        compared = _compared_classes(op, model, classes)
        log_odds = [
            op("Sub", *(op("GatherElements", by_class, codes, axis=1) for codes in compared))
            for by_class in contributions
        ]
        effects = op("Concat", *log_odds, axis=1)
        tolerance = EFFECT_TIE

    names = np.array([*(model.columns[column].name for column in order), ""], object)
    outputs = {}
    for header in reason_headers(model.n_reasons):
        largest = op("ReduceMax", effects, axes=[1])
        first = op.first_true(op("GreaterOrEqual", effects, op("Sub", largest, tolerance)))
        chosen = op("Where", op("Greater", largest, tolerance), first, np.int64(len(order)))
        outputs[header] = Output(op("Gather", names, op.as_vector(chosen)), TensorProto.STRING)
        effects = op("Where", op("Equal", first, np.arange(len(order))), 0.0, effects)
    return outputs


def _compared_classes(
    op: GraphBuilder, model: ExportedModel, classes: ClassTensors
) -> tuple[str, str]:
    """The codes of the class that the reasons are for, and of the likeliest other."""
    probabilities, focus = classes
    if model.positive is not None:
        focus = op("Expand", np.int64(model.positive), op("Shape", focus))
    precedence = model.formula.precedence.astype(np.int64)
    others = op("Max", op("Gather", probabilities, precedence, axis=1), MIN_RIVAL_PROBABILITY)
    others = op("Where", op("Equal", focus, precedence), -1.0, others)
    lowest_tied = op("Mul", op("ReduceMax", others, axes=[1]), 1 - SCORE_TIE)
    return focus, op("Gather", precedence, op.first_true(op("GreaterOrEqual", others, lowest_tied)))
