"""The model as an ONNX graph, in double precision and standard operators."""

import json
from functools import reduce
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from nearbayes import __version__
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.models.formula import (
    BLANK_BIN,
    FIRST_VALUE_BIN,
    LOG_ZERO,
    UNKNOWN_BIN,
    BlankPatterns,
    GaussianTerm,
    LookupTable,
    Marginals,
    PiecewiseLinearTerm,
)
from nearbayes.models.losses import SCORE_TIE
from nearbayes.pipeline.export.model import (
    BLANK_LEVEL,
    FORBIDDEN_SCORE,
    MAX_EXACT_INTEGER,
    UNKNOWN_CELLS,
    UNSEEN_LEVEL,
    ExportedModel,
    LevelSpellings,
)

_OPSETS = {"": 17, "ai.onnx.ml": 2}
_IR_VERSION = 8


class _GraphBuilder:
    """Calling it adds a node and returns the name of its output tensor.

    An operand that is a string names a tensor, and any other becomes a constant.
    """

    def __init__(self, input_names: set[str]) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._free_names = (f"v{n}" for n in count() if f"v{n}" not in input_names)

    def __call__(self, operator: str, *operands: Any, name: str = "", **attributes: Any) -> str:
        inputs = [self._tensor(operand) for operand in operands]
        name = name or next(self._free_names)
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def sum(self, terms: list[str]) -> str:
        return reduce(lambda left, right: self("Add", left, right), terms)

    def as_column(self, vector: str) -> str:
        """From shape (rows,) to (rows, 1)."""
        return self("Unsqueeze", vector, [1])

    def count_true(self, matrix: str) -> str:
        return self("ReduceSum", self("Cast", matrix, to=TensorProto.INT32), [1], keepdims=0)

    def _tensor(self, operand: Any) -> str:
        if isinstance(operand, str):
            return operand
        name = next(self._free_names)
        self.constants.append(numpy_helper.from_array(np.asarray(operand), name))
        return name


def build_graph(model: ExportedModel) -> onnx.ModelProto:
    schema = model.classifier.schema
    input_names = {column.name for column in schema.columns}
    if invalid := [name for name in input_names if not name or "\0" in name]:
        raise InputError(
            say(
                "In {dialect}, a column cannot be named {names}. Rename the column or the label, "
                "and fit again.",
                dialect="ONNX",
                names=", ".join(map(repr, sorted(invalid))),
            )
        )

    def output_name(name: str) -> str:
        while name in input_names:
            name += "_"
        return name

    op = _GraphBuilder(input_names)
    values = [_encode(op, model, column) for column in range(len(model.columns))]
    scores = _scores(op, model, values)
    probabilities = op("Softmax", scores, axis=1, name=output_name("probabilities"))
    codes = _decide(op, model, scores, probabilities)
    labels = np.array(model.labels, object if isinstance(model.labels[0], str) else None)
    prediction = op("Gather", labels, codes, name=output_name("prediction"))
    chosen = op("GatherElements", probabilities, op.as_column(codes), axis=1)
    probability = op("Squeeze", chosen, [1], name=output_name("probability"))

    inputs = [
        _port(column.name, TensorProto.STRING if column.kind == "category" else TensorProto.DOUBLE)
        for column in schema.columns
    ]
    outputs = [
        _port(prediction, helper.np_dtype_to_tensor_dtype(labels.dtype)),
        _port(probability, TensorProto.DOUBLE),
        _port(probabilities, TensorProto.DOUBLE, len(labels)),
    ]
    if schema.category_columns:
        unknown = _unknown_cells(op, model, values, output_name(UNKNOWN_CELLS))
        outputs.append(_port(unknown, TensorProto.STRING, len(schema.category_columns)))
    kind = model.classifier.model.settings.name
    proto = helper.make_model(
        helper.make_graph(op.nodes, kind, inputs, outputs, op.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="nearbayes",
        producer_version=__version__,
    )
    helper.set_model_props(proto, {"classes": json.dumps(model.labels, ensure_ascii=False)})
    return proto


def _port(name: str, element_type: int, *row_shape: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, element_type, ["rows", *row_shape])


def _encode(op: _GraphBuilder, model: ExportedModel, index: int) -> str:
    """An input as a number, with NaN for a blank, or as the code of a level."""
    column = model.columns[index]
    if column.kind == "category":
        codes = _codes_by_string(model.spellings(index))
        return op(
            "LabelEncoder",
            column.name,
            domain="ai.onnx.ml",
            keys_strings=list(codes),
            values_int64s=list(codes.values()),
            default_int64=UNSEEN_LEVEL,
        )
    value = column.name
    if column.kind == "number":
        for blank in model.blank_numbers:
            value = op("Where", op("Equal", value, blank), np.nan, value)
    return value


def _codes_by_string(spellings: LevelSpellings) -> dict[str, int]:
    """A category's input is always a string, so a number's usual spellings are listed too."""
    codes = {}
    for value, code in spellings.by_float32.items():
        if not value.is_integer():
            codes[str(value)] = code
            codes[str(np.float32(value))] = code
    for value, code in spellings.by_float64.items():
        codes[str(value)] = code
        if value.is_integer():
            codes[f"{value:.1f}"] = code
            if abs(value) < MAX_EXACT_INTEGER:
                codes[str(int(value))] = code
    return codes | {text: code for text, code in spellings.by_text.items() if code != UNSEEN_LEVEL}


def _unknown_cells(op: _GraphBuilder, model: ExportedModel, values: list[str], name: str) -> str:
    """For each category column, its name where the cell matched no level, and otherwise ""."""
    entries = []
    for column, value in zip(model.columns, values, strict=True):
        if column.kind == "category":
            is_unseen = op("Cast", op("Equal", value, np.int64(UNSEEN_LEVEL)), to=TensorProto.INT32)
            entry = op("Gather", np.array(["", column.name], object), is_unseen)
            entries.append(op.as_column(entry))
    return op("Concat", *entries, axis=1, name=name)


def _scores(op: _GraphBuilder, model: ExportedModel, values: list[str]) -> str:
    """Raw scores of shape (rows, classes), shifted so that each row's best is 0."""
    formula = model.formula
    bins = [_bins(op, model, column, value) for column, value in enumerate(values)]
    if formula.blank_patterns:
        bins = _apply_blank_patterns(op, formula.blank_patterns, bins)
    is_unknown = [op("Equal", column_bins, np.int32(UNKNOWN_BIN)) for column_bins in bins]
    log_shrinkage = [
        op("Where", mask, amount, 0.0)
        for mask, amount in zip(is_unknown, formula.log_shrinkage, strict=True)
    ]
    shrinkage = op.as_column(op("Exp", op.sum(log_shrinkage)))

    terms: list[Any] = [np.zeros(len(formula.baseline))]
    terms += [_look_up(op, table, bins) for table in formula.tables]
    terms += [_gaussian_term(op, term, values) for term in formula.gaussian_terms]
    terms += [_piecewise_linear_term(op, term, values, bins) for term in formula.piecewise_terms]
    points = op("Mul", op.sum(terms), shrinkage)
    if formula.marginals:
        backoff = _backoff_term(op, formula.marginals, bins, is_unknown, shrinkage)
        points = op("Add", points, backoff)
    scores = op("Add", op("Div", points, float(formula.points_per_unit)), formula.baseline)

    best = op("ReduceMax", scores, axes=[1])
    all_ruled_out = op("Less", best, LOG_ZERO / 2)
    shifted_prior = formula.baseline - formula.baseline.max()
    return op("Where", all_ruled_out, shifted_prior, op("Sub", scores, best))


def _bins(op: _GraphBuilder, model: ExportedModel, column: int, value: str) -> str:
    blank_bin = np.int32(model.formula.blanks[column])
    if model.columns[column].kind == "category":
        code = op("Cast", value, to=TensorProto.INT32)
        is_unseen = op("Equal", code, np.int32(UNSEEN_LEVEL))
        filled_bin = op(
            "Where", is_unseen, np.int32(UNKNOWN_BIN), op("Add", code, np.int32(FIRST_VALUE_BIN))
        )
        return op("Where", op("Equal", code, np.int32(BLANK_LEVEL)), blank_bin, filled_bin)
    edges = np.r_[model.formula.cuts[column], np.inf]
    n_edges_below = op.count_true(op("Greater", op.as_column(value), edges))
    return op(
        "Where", op("IsNaN", value), blank_bin, op("Add", n_edges_below, np.int32(FIRST_VALUE_BIN))
    )


def _apply_blank_patterns(op: _GraphBuilder, patterns: BlankPatterns, bins: list[str]) -> list[str]:
    """Blank cells count as unknown, unless training had rows with just those blanks."""
    weights = patterns.weights.astype(np.int64)
    columns = np.flatnonzero(weights)
    if not len(columns):
        return bins
    is_blank = {column: op("Equal", bins[column], np.int32(BLANK_BIN)) for column in columns}
    addends = [op("Where", is_blank[column], weights[column], np.int64(0)) for column in columns]
    matches = op("Equal", op.as_column(op.sum(addends)), patterns.usual.astype(np.int64))
    is_unusual = op("Equal", op.count_true(matches), np.int32(0))
    new_bins = list(bins)
    for column in columns:
        becomes_unknown = op("And", is_blank[column], is_unusual)
        new_bins[column] = op("Where", becomes_unknown, np.int32(UNKNOWN_BIN), bins[column])
    return new_bins


def _look_up(op: _GraphBuilder, table: LookupTable, bins: list[str]) -> str:
    offsets = [
        op("Gather", by_bin.astype(np.int32), bins[column])
        for by_bin, column in zip(table.offsets, table.columns, strict=True)
    ]
    return op("Gather", table.flat_values.astype(float), op.sum(offsets))


def _backoff_term(
    op: _GraphBuilder, marginals: Marginals, bins: list[str], is_unknown: list[str], shrinkage: str
) -> str:
    """What the columns' marginal effects add in a row with unknown cells."""
    redundancies = [
        op("Where", mask, 0.0, redundancy)
        for mask, redundancy in zip(is_unknown, marginals.redundancies.astype(float), strict=True)
    ]
    divisor = op.as_column(op("Add", op.sum(redundancies), 1.0))
    weight = op("Div", op("Sub", 1.0, shrinkage), divisor)
    effects = [_look_up(op, curve, bins) for curve in marginals.curves]
    return op("Mul", op.sum(effects), weight)


def _gaussian_term(op: _GraphBuilder, term: GaussianTerm, values: list[str]) -> str:
    column, means, stds = term
    x = op.as_column(values[column])
    z_scores = op("Div", op("Sub", x, means), stds)
    log_densities = op("Sub", -np.log(stds), op("Mul", op("Mul", z_scores, z_scores), 0.5))
    return op("Where", op("IsNaN", x), 0.0, log_densities)


def _piecewise_linear_term(
    op: _GraphBuilder, term: PiecewiseLinearTerm, values: list[str], bins: list[str]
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


def _decide(op: _GraphBuilder, model: ExportedModel, scores: str, probabilities: str) -> str:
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
    first_best = op("ArgMax", op("Cast", is_best, to=TensorProto.INT32), axis=1, keepdims=0)
    return op("Gather", tie_order, first_best)
