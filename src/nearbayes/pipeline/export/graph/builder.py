"""A short way to write the nodes of an ONNX graph."""

from functools import reduce
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class GraphBuilder:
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

    def as_vector(self, column: str) -> str:
        return self("Squeeze", column, [1])

    def first_true(self, matrix: str) -> str:
        """Its position in each row, in shape (rows, 1)."""
        return self("ArgMax", self("Cast", matrix, to=TensorProto.INT32), axis=1)

    def count_true(self, matrix: str) -> str:
        return self("ReduceSum", self("Cast", matrix, to=TensorProto.INT32), [1], keepdims=0)

    def _tensor(self, operand: Any) -> str:
        if isinstance(operand, str):
            return operand
        name = next(self._free_names)
        self.constants.append(numpy_helper.from_array(np.asarray(operand), name))
        return name
