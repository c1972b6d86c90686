"""From the raw scores to the outputs: a class with its probabilities, or a number's interval."""

from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper

from nearbayes.models.formula import BLANK_BIN, LOG_ZERO
from nearbayes.models.losses import SCORE_TIE
from nearbayes.models.points import MIN_PROBABILITY, PointScale
from nearbayes.pipeline.export.graph.builder import GraphBuilder
from nearbayes.pipeline.export.graph.cells import bins_of
from nearbayes.pipeline.export.model import FORBIDDEN_SCORE, ExportedModel


class ClassTensors(NamedTuple):
    probabilities: str
    codes: str  # of the predicted classes, in shape (rows, 1)


class Output(NamedTuple):
    tensor: str
    element_type: int = TensorProto.DOUBLE
    row_shape: tuple[int, ...] = ()


def classify(op: GraphBuilder, model: ExportedModel, scores: str) -> ClassTensors:
    """If every class is ruled out, the probabilities are the prior."""
    log_prior = model.formula.baseline
    best = op("ReduceMax", scores, axes=[1])
    all_ruled_out = op("Less", best, LOG_ZERO / 2)
    shifted = op("Where", all_ruled_out, log_prior - log_prior.max(), op("Sub", scores, best))
    probabilities = op("Softmax", shifted, axis=1)
    return ClassTensors(probabilities, _decide(op, model, shifted, probabilities))


def class_outputs(
    op: GraphBuilder, model: ExportedModel, tensors: ClassTensors
) -> dict[str, Output]:
    probabilities, codes = tensors
    n_classes = len(model.labels)
    probability = op.as_vector(op("GatherElements", probabilities, codes, axis=1))
    labels = np.array(model.labels, object if isinstance(model.labels[0], str) else None)
    if model.min_confidence is not None:  # Only text can be blank.
        labels = np.array([*model.fitted.class_names, ""], object)
        confidence = op("ReduceMax", probabilities, axes=[1])
        is_answered = op("GreaterOrEqual", confidence, model.min_confidence)
        codes = op("Where", is_answered, codes, np.int64(n_classes))
    prediction = op("Gather", labels, op.as_vector(codes))
    outputs = {
        "prediction": Output(prediction, helper.np_dtype_to_tensor_dtype(labels.dtype)),
        "probability": Output(probability),
        "probabilities": Output(probabilities, row_shape=(n_classes,)),
    }
    if model.points:
        is_positive = np.arange(n_classes) == model.positive
        outputs["score"] = Output(_score(op, model.points, probabilities, is_positive))
    return outputs


def amount_outputs(
    op: GraphBuilder, model: ExportedModel, scores: str, values: list[str]
) -> dict[str, Output]:
    intervals = model.intervals
    prediction = op.as_vector(scores)
    if model.nonnegative:
        prediction = op("Max", prediction, 0.0)
    log_scales: list[Any] = [0.0]
    for effect in intervals.effects:
        edges = effect.edges if effect.column < len(model.formula.cuts) else None
        bins = bins_of(op, values[effect.column], edges, BLANK_BIN)
        log_scales.append(op("Gather", effect.values, bins))
    scale = op("Exp", op("Min", op.sum(log_scales), float(intervals.max_log_scale)))
    widths = [_interpolated(op, prediction, intervals.knots, side) for side in intervals.widths.T]
    max_width = float(intervals.max_width)
    below, above = (op("Min", op("Mul", scale, width), max_width) for width in widths)
    lower = op("Sub", prediction, below)
    return {
        "prediction": Output(prediction),
        "lower": Output(op("Max", lower, 0.0) if intervals.nonnegative else lower),
        "upper": Output(op("Add", prediction, above)),
    }


def _interpolated(op: GraphBuilder, x: str, knots: np.ndarray, heights: np.ndarray) -> str:
    """As `np.interp`: linear between the knots, and level beyond them."""
    gaps = np.diff(knots)
    gradients = np.divide(np.diff(heights), gaps, out=np.zeros(len(gaps)), where=gaps > 0)
    segment = op.count_true(op("GreaterOrEqual", op.as_column(x), knots))
    offset = op("Sub", x, op("Gather", np.r_[knots[0], knots], segment))
    rise = op("Mul", offset, op("Gather", np.r_[0, gradients, 0], segment))
    return op("Add", op("Gather", np.r_[heights[0], heights], segment), rise)


def _score(
    op: GraphBuilder, points: PointScale, probabilities: str, is_positive: np.ndarray
) -> str:
    in_favour, against = (
        op("Max", op("MatMul", probabilities, mask.astype(float)[:, None]), MIN_PROBABILITY)
        for mask in (is_positive, ~is_positive)
    )
    log_odds = op.as_vector(op("Log", op("Div", in_favour, against)))
    return op("Sub", points.offset, op("Mul", log_odds, points.factor))


def _decide(op: GraphBuilder, model: ExportedModel, scores: str, probabilities: str) -> str:
    """The best-scoring class among those that the rule allows, with ties in order of precedence."""
    tie_order = model.formula.precedence.astype(np.int64)
    if model.threshold:
        positive, threshold = model.threshold
        # Shifted scores are at most 0, so 1 beats them all.
        forced = op("Where", op("GreaterOrEqual", probabilities, threshold), 1.0, FORBIDDEN_SCORE)
        scores = op("Where", np.arange(len(tie_order)) == positive, forced, scores)
    elif model.costs:
        costs, tolerance = model.costs
        expected_costs = op("MatMul", probabilities, costs.astype(float))
        max_cost = op("Add", op("ReduceMin", expected_costs, axes=[1]), tolerance)
        scores = op("Where", op("LessOrEqual", expected_costs, max_cost), scores, FORBIDDEN_SCORE)
    scores = op("Gather", scores, tie_order, axis=1)
    is_best = op("GreaterOrEqual", scores, op("Sub", op("ReduceMax", scores, axes=[1]), SCORE_TIE))
    return op("Gather", tie_order, op.first_true(is_best))
