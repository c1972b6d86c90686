"""The model as an ONNX graph, in double precision and standard operators."""

import json
from functools import reduce
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from nearbayes import __version__
from nearbayes.export.portable import BARRED, Portable
from nearbayes.model.formula import FIRST, RULED_OUT, TIE, UNKNOWN, Bell, Ramp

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
    add = _Builder(taken)
    scores = _scores(add, portable)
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


def _scores(add: _Builder, portable: Portable) -> str:
    formula, names = portable.formula, [column.name for column in portable.columns]
    bins = [_bins(add, portable, at) for at in range(len(names))]
    fades = []
    for own, fading in zip(bins, formula.fading, strict=True):
        fades.append(add("Where", add("Equal", own, np.int32(UNKNOWN)), fading, 0.0))
    worth = add("Unsqueeze", add("Div", add("Exp", add.total(fades)), float(formula.points)), [1])
    total: Any = np.zeros(len(formula.log_prior))
    for table in formula.tables:
        offsets = zip(table.offsets, table.columns, strict=True)
        line = add.total([add("Gather", own.astype(np.int32), bins[at]) for own, at in offsets])
        total = add("Add", total, add("Gather", table.lines.astype(float), line))
    for bell in formula.bells:
        total = add("Add", total, _bell(add, bell, names[bell.column]))
    for ramp in formula.ramps:
        total = add("Add", total, _ramp(add, ramp, names[ramp.column], bins[ramp.column]))
    scores = add("Add", add("Mul", total, worth), formula.log_prior)
    best = add("ReduceMax", scores, axes=[1])
    prior = formula.log_prior - formula.log_prior.max()
    return add("Where", add("Less", best, RULED_OUT / 2), prior, add("Sub", scores, best))


def _bins(add: _Builder, portable: Portable, at: int) -> str:
    column, formula = portable.columns[at], portable.formula
    if column.kind == "category":
        bins = {"": formula.blanks[at]} | portable.spellings(at)
        keys: dict[str, Any] = {
            "keys_strings": list(bins),
            "values_int64s": list(map(int, bins.values())),
        }
        found = add("LabelEncoder", column.name, domain="ai.onnx.ml", default_int64=UNKNOWN, **keys)
        return add("Cast", found, to=TensorProto.INT32)
    above = add("Greater", add("Unsqueeze", column.name, [1]), np.r_[formula.cuts[at], np.inf])
    passed = add("ReduceSum", add("Cast", above, to=TensorProto.INT32), [1], keepdims=0)
    filled = add("Add", passed, np.int32(FIRST))
    return add("Where", add("IsNaN", column.name), np.int32(formula.blanks[at]), filled)


def _bell(add: _Builder, bell: Bell, name: str) -> str:
    x = add("Unsqueeze", name, [1])
    spreads = add("Div", add("Sub", x, bell.means), bell.spreads)
    logs = add("Sub", -np.log(bell.spreads), add("Mul", add("Mul", spreads, spreads), 0.5))
    return add("Where", add("IsNaN", x), 0.0, logs)


def _ramp(add: _Builder, ramp: Ramp, name: str, bins: str) -> str:
    def by_bin(values: np.ndarray) -> str:
        """Given for each range. The bins before those are a blank's, whose value is not used."""
        return add("Gather", np.pad(values, ((FIRST, 0), (0, 0)), "edge"), bins)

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
    leading = add("GreaterOrEqual", merits, add("Sub", add("ReduceMax", merits, axes=[1]), TIE))
    first = add("ArgMax", add("Cast", leading, to=TensorProto.INT32), axis=1, keepdims=0)
    return add("Gather", order, first)


def _apart(name: str, taken: set[str]) -> str:
    return _apart(f"{name}_", taken) if name in taken else name
