"""The model as an ONNX graph, in double precision and standard operators."""

import json

import onnx
from onnx import TensorProto, helper

from nearbayes import __version__
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.pipeline.export.graph.builder import GraphBuilder
from nearbayes.pipeline.export.graph.cells import encode, unknown_cells
from nearbayes.pipeline.export.graph.predictions import (
    Output,
    amount_outputs,
    class_outputs,
    classify,
)
from nearbayes.pipeline.export.graph.reasons import reason_outputs
from nearbayes.pipeline.export.graph.scores import Terms
from nearbayes.pipeline.export.model import UNKNOWN_CELLS, ExportedModel

_OPSETS = {"": 17, "ai.onnx.ml": 2}
_IR_VERSION = 8


def build_graph(model: ExportedModel) -> onnx.ModelProto:
    schema = model.fitted.schema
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

    op = GraphBuilder(input_names)
    inputs = [
        _port(column.name, TensorProto.STRING if column.kind == "category" else TensorProto.DOUBLE)
        for column in schema.columns
    ]
    outputs = []
    for name, (tensor, element_type, row_shape) in _outputs(op, model).items():
        while name in input_names:
            name += "_"
        outputs.append(_port(op("Identity", tensor, name=name), element_type, *row_shape))
    kind = model.fitted.model.settings.name
    proto = helper.make_model(
        helper.make_graph(op.nodes, kind, inputs, outputs, op.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="nearbayes",
        producer_version=__version__,
    )
    if not model.is_regression:
        helper.set_model_props(proto, {"classes": json.dumps(model.labels, ensure_ascii=False)})
    return proto


def _outputs(op: GraphBuilder, model: ExportedModel) -> dict[str, Output]:
    values = [encode(op, model, column) for column in range(len(model.columns))]
    terms = Terms(op, model, values)
    if model.is_regression:
        classes = None
        outputs = amount_outputs(op, model, terms.scores(), values)
    else:
        classes = classify(op, model, terms.scores())
        outputs = class_outputs(op, model, classes)
    if n_categories := len(model.fitted.schema.category_columns):
        names = unknown_cells(op, model, values)
        outputs[UNKNOWN_CELLS] = Output(names, TensorProto.STRING, (n_categories,))
    if model.n_reasons:
        outputs |= reason_outputs(op, model, terms, classes)
    return outputs


def _port(name: str, element_type: int, *row_shape: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, element_type, ["rows", *row_shape])
