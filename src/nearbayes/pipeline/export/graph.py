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
from nearbayes.pipeline.export.portable import BARRED, UNKNOWN_CELLS, Portable
from nearbayes.pipeline.export.spellings import BLANK, EXACT_WHOLE, UNSEEN, Spellings

_OPSETS, _IR_VERSION = {"": 17, "ai.onnx.ml": 2}, 8


class _Builder:
    """Values are known by name. An operand that is no name becomes a constant."""

    def __init__(self, taken: set[str]) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._names = (name for name in map("v{}".format, count()) if name not in taken)

    def __call__(self, operator: str, *operands: Any, name: str = "", **attributes: Any) -> str:
        inputs = [own if isinstance(own, str) else self._constant(own) for own in operands]
        name = name or next(self._names)
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def total(self, terms: list[str]) -> str:
        return reduce(lambda one, other: self("Add", one, other), terms)

    def _constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), next(self._names)))
        return self.constants[-1].name


def graph(portable: Portable) -> onnx.ModelProto:
    used = portable.classifier.schema.columns
    taken = {column.name for column in used}
    if barred := [name for name in taken if not name or "\0" in name]:
        raise InputError(
            say(
                "In {dialect}, a column cannot be named {names}. Rename the column or the label, "
                "and fit again.",
                dialect="ONNX",
                names=", ".join(map(repr, sorted(barred))),
            )
        )
    add = _Builder(taken)
    values = [_value(add, portable, at) for at in range(len(portable.columns))]
    scores = _scores(add, portable, values)
    names = [_apart(name, taken) for name in ("prediction", "probability", "probabilities")]
    shares = add("Softmax", scores, axis=1, name=names[2])
    answer = _answer(add, portable, scores, shares)
    labels = np.array(portable.labels, object if isinstance(portable.labels[0], str) else None)
    add("Gather", labels, answer, name=names[0])
    chosen = add("GatherElements", shares, add("Unsqueeze", answer, [1]), axis=1)
    add("Squeeze", chosen, [1], name=names[1])

    def port(name: str, kind: int, *more: int) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, kind, ["rows", *more])

    inputs = [
        port(column.name, TensorProto.STRING if column.kind == "category" else TensorProto.DOUBLE)
        for column in used
    ]
    outputs = [
        port(names[0], helper.np_dtype_to_tensor_dtype(labels.dtype)),
        port(names[1], TensorProto.DOUBLE),
        port(names[2], TensorProto.DOUBLE, len(labels)),
    ]
    if categories := portable.classifier.schema.category_columns:
        unknown = _unknown_cells(add, portable, values, _apart(UNKNOWN_CELLS, taken))
        outputs.append(port(unknown, TensorProto.STRING, len(categories)))
    kind = portable.classifier.model.settings.name
    model = helper.make_model(
        helper.make_graph(add.nodes, kind, inputs, outputs, add.constants),
        opset_imports=[helper.make_opsetid(*pair) for pair in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="nearbayes",
        producer_version=__version__,
    )
    helper.set_model_props(model, {"classes": json.dumps(portable.labels, ensure_ascii=False)})
    return model


def _value(add: _Builder, portable: Portable, at: int) -> str:
    """A number, with NaN for a blank, or the code of a category."""
    column = portable.columns[at]
    if column.kind == "category":
        codes = _codes(portable.spellings(at))
        keys: dict[str, Any] = {"keys_strings": list(codes), "values_int64s": list(codes.values())}
        return add("LabelEncoder", column.name, domain="ai.onnx.ml", default_int64=UNSEEN, **keys)
    value = column.name
    for blank in portable.blank_numbers if column.kind == "number" else ():
        value = add("Where", add("Equal", value, blank), np.nan, value)
    return value


def _codes(spellings: Spellings) -> dict[str, int]:
    """Every input is text, so a number's usual forms are listed too."""
    codes: dict[str, int] = {}
    for value, code in spellings.singles.items():
        if value % 1:
            codes |= dict.fromkeys([str(value), str(np.float32(value))], code)
    for value, code in spellings.numbers.items():
        codes |= dict.fromkeys([str(value), f"{value:.1f}" if value % 1 == 0 else str(value)], code)
        if value % 1 == 0 and abs(value) < EXACT_WHOLE:
            codes[str(int(value))] = code
    return codes | {text: code for text, code in spellings.texts.items() if code != UNSEEN}


def _unknown_cells(add: _Builder, portable: Portable, values: list[str], name: str) -> str:
    """For each category column, its name where the cell matched no level, and otherwise ""."""
    marks = []
    for column, value in zip(portable.columns, values, strict=True):
        if column.kind == "category":
            is_unseen = add("Cast", add("Equal", value, np.int64(UNSEEN)), to=TensorProto.INT32)
            mark = add("Gather", np.array(["", column.name], object), is_unseen)
            marks.append(add("Unsqueeze", mark, [1]))
    return add("Concat", *marks, axis=1, name=name)


def _scores(add: _Builder, portable: Portable, values: list[str]) -> str:
    formula = portable.formula
    bins = [_bins(add, portable, at, value) for at, value in enumerate(values)]
    if formula.blank_patterns:
        bins = _with_unusual_blanks(add, formula.blank_patterns, bins)
    unknowns = [add("Equal", found, np.int32(UNKNOWN_BIN)) for found in bins]
    fades = [add("Where", *pair, 0.0) for pair in zip(unknowns, formula.fading, strict=True)]
    trust = add("Unsqueeze", add("Exp", add.total(fades)), [1])
    total: Any = np.zeros(len(formula.log_prior))
    for table in formula.tables:
        total = add("Add", total, _looked_up(add, table, bins))
    for bell in formula.gaussian_terms:
        total = add("Add", total, _bell(add, bell, values[bell.column]))
    for ramp in formula.piecewise_terms:
        total = add("Add", total, _ramp(add, ramp, values[ramp.column], bins[ramp.column]))
    total = add("Mul", total, trust)
    if formula.marginals:
        total = add("Add", total, _backed_off(add, formula.marginals, bins, unknowns, trust))
    scores = add("Add", add("Div", total, float(formula.points)), formula.log_prior)
    best = add("ReduceMax", scores, axes=[1])
    prior = formula.log_prior - formula.log_prior.max()
    return add("Where", add("Less", best, LOG_ZERO / 2), prior, add("Sub", scores, best))


def _bins(add: _Builder, portable: Portable, at: int, value: str) -> str:
    column, formula = portable.columns[at], portable.formula
    blank = np.int32(formula.blanks[at])
    if column.kind == "category":
        code = add("Cast", value, to=TensorProto.INT32)
        is_unseen = add("Equal", code, np.int32(UNSEEN))
        filled = add(
            "Where", is_unseen, np.int32(UNKNOWN_BIN), add("Add", code, np.int32(FIRST_VALUE_BIN))
        )
        return add("Where", add("Equal", code, np.int32(BLANK)), blank, filled)
    above = add("Greater", add("Unsqueeze", value, [1]), np.r_[formula.cuts[at], np.inf])
    passed = add("ReduceSum", add("Cast", above, to=TensorProto.INT32), [1], keepdims=0)
    return add("Where", add("IsNaN", value), blank, add("Add", passed, np.int32(FIRST_VALUE_BIN)))


def _with_unusual_blanks(add: _Builder, patterns: BlankPatterns, bins: list[str]) -> list[str]:
    """Blank cells are unknown, unless training had rows with just those blanks."""
    weights = patterns.weights.astype(np.int64)
    blanks = {at: add("Equal", bins[at], np.int32(BLANK_BIN)) for at in np.flatnonzero(weights)}
    if not blanks:
        return bins
    pattern = add.total([add("Where", blanks[at], weights[at], np.int64(0)) for at in blanks])
    matches = add("Equal", add("Unsqueeze", pattern, [1]), patterns.usual.astype(np.int64))
    count = add("ReduceSum", add("Cast", matches, to=TensorProto.INT32), [1], keepdims=0)
    is_unusual = add("Equal", count, np.int32(0))
    changed = list(bins)
    for at, is_blank in blanks.items():
        changed[at] = add(
            "Where", add("And", is_blank, is_unusual), np.int32(UNKNOWN_BIN), bins[at]
        )
    return changed


def _looked_up(add: _Builder, table: LookupTable, bins: list[str]) -> str:
    pairs = zip(table.offsets, table.columns, strict=True)
    line = add.total([add("Gather", offsets.astype(np.int32), bins[at]) for offsets, at in pairs])
    return add("Gather", table.lines.astype(float), line)


def _backed_off(
    add: _Builder, marginals: Marginals, bins: list[str], unknowns: list[str], trust: str
) -> str:
    """What the columns add alone, in a row with unknown cells."""
    pairs = zip(unknowns, marginals.redundancies.astype(float), strict=True)
    redundancy = add.total([add("Where", unknown, 0.0, value) for unknown, value in pairs])
    divisor = add("Unsqueeze", add("Add", redundancy, 1.0), [1])
    backoff = add("Div", add("Sub", 1.0, trust), divisor)
    return add("Mul", add.total([_looked_up(add, c, bins) for c in marginals.curves]), backoff)


def _bell(add: _Builder, bell: GaussianTerm, name: str) -> str:
    x = add("Unsqueeze", name, [1])
    spreads = add("Div", add("Sub", x, bell.means), bell.spreads)
    logs = add("Sub", -np.log(bell.spreads), add("Mul", add("Mul", spreads, spreads), 0.5))
    return add("Where", add("IsNaN", x), 0.0, logs)


def _ramp(add: _Builder, ramp: PiecewiseLinearTerm, name: str, bins: str) -> str:
    def by_bin(values: np.ndarray) -> str:
        """Given for each range. The bins before those are a blank's, whose value is not used."""
        return add("Gather", np.pad(values, ((FIRST_VALUE_BIN, 0), (0, 0)), "edge"), bins)

    x, knots = add("Unsqueeze", name, [1]), ramp.knots[:, None]
    inside = add("Clip", x, ramp.knots[0], ramp.knots[-1])
    along = add("Div", add("Sub", inside, by_bin(knots[:-1])), by_bin(np.diff(knots, axis=0)))
    rise = add("Mul", along, by_bin(np.diff(ramp.heights, axis=0)))
    return add(
        "Where", add("IsNaN", x), 0.0, add("Log", add("Add", by_bin(ramp.heights[:-1]), rise))
    )


def _answer(add: _Builder, portable: Portable, scores: str, shares: str) -> str:
    """The first class with the most merit, which is its score unless it is barred."""
    order, merits = portable.formula.precedence.astype(np.int64), scores
    if portable.threshold:
        positive, least = portable.threshold
        found = add("Where", add("GreaterOrEqual", shares, least), 1.0, BARRED)
        merits = add("Where", np.arange(len(order)) == positive, found, scores)
    elif portable.costs:
        costs, slack = portable.costs
        expected = add("MatMul", shares, costs.astype(float))
        cheap = add("Add", add("ReduceMin", expected, axes=[1]), slack)
        merits = add("Where", add("LessOrEqual", expected, cheap), scores, BARRED)
    merits = add("Gather", merits, order, axis=1)
    leading = add(
        "GreaterOrEqual", merits, add("Sub", add("ReduceMax", merits, axes=[1]), SCORE_TIE)
    )
    first = add("ArgMax", add("Cast", leading, to=TensorProto.INT32), axis=1, keepdims=0)
    return add("Gather", order, first)


def _apart(name: str, taken: set[str]) -> str:
    return _apart(f"{name}_", taken) if name in taken else name
