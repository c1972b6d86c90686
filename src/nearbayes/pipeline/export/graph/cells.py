"""From a graph's inputs to their values and bins."""

import numpy as np
from onnx import TensorProto

from nearbayes.models.formula import BLANK_BIN, FIRST_VALUE_BIN, UNKNOWN_BIN, BlankPatterns, Formula
from nearbayes.pipeline.export.graph.builder import GraphBuilder
from nearbayes.pipeline.export.model import (
    BLANK_LEVEL,
    MAX_EXACT_INTEGER,
    UNSEEN_LEVEL,
    ExportedModel,
    LevelSpellings,
)


def encode(op: GraphBuilder, model: ExportedModel, index: int) -> str:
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


def unknown_cells(op: GraphBuilder, model: ExportedModel, values: list[str]) -> str:
    """For each category column, its name where the cell matched no level, and otherwise ""."""
    entries = []
    for column, value in zip(model.columns, values, strict=True):
        if column.kind == "category":
            is_unseen = op("Cast", op("Equal", value, np.int64(UNSEEN_LEVEL)), to=TensorProto.INT32)
            entry = op("Gather", np.array(["", column.name], object), is_unseen)
            entries.append(op.as_column(entry))
    return op("Concat", *entries, axis=1)


def formula_bins(op: GraphBuilder, formula: Formula, values: list[str]) -> list[str]:
    bins = []
    for column, value in enumerate(values):
        edges = formula.cuts[column] if column < len(formula.cuts) else None
        bins.append(bins_of(op, value, edges, formula.blanks[column]))
    if formula.blank_patterns:
        return _apply_blank_patterns(op, formula.blank_patterns, bins)
    return bins


def bins_of(op: GraphBuilder, value: str, edges: np.ndarray | None, blank: int) -> str:
    """A category column has no `edges`."""
    blank_bin = np.int32(blank)
    if edges is None:
        code = op("Cast", value, to=TensorProto.INT32)
        is_unseen = op("Equal", code, np.int32(UNSEEN_LEVEL))
        filled_bin = op(
            "Where", is_unseen, np.int32(UNKNOWN_BIN), op("Add", code, np.int32(FIRST_VALUE_BIN))
        )
        return op("Where", op("Equal", code, np.int32(BLANK_LEVEL)), blank_bin, filled_bin)
    n_edges_below = op.count_true(op("Greater", op.as_column(value), np.r_[edges, np.inf]))
    return op(
        "Where", op("IsNaN", value), blank_bin, op("Add", n_edges_below, np.int32(FIRST_VALUE_BIN))
    )


def _apply_blank_patterns(op: GraphBuilder, patterns: BlankPatterns, bins: list[str]) -> list[str]:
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
