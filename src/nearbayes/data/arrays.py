"""From the user's `X`, `y` and row metadata to a schema and `Examples`."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nearbayes.core.errors import InputError, notify
from nearbayes.core.messages import say
from nearbayes.data import encoder
from nearbayes.data.design import Design, metadata_from_arguments, zero_weights_error
from nearbayes.data.examples import Examples
from nearbayes.data.labels import NO_CLASSES, encode_amounts, encode_labels, require_one_per_row
from nearbayes.data.row_ids import read_ids
from nearbayes.data.schema import Schema
from nearbayes.data.target import ClassTarget, NumericTarget, Target, Task

NO_TARGET: Any = object()


class EncodedArrays(NamedTuple):
    schema: Schema
    classes: np.ndarray | None  # empty for a numeric target, and None if there is no target
    examples: Examples
    design: Design


def encode_arrays(
    X: Any,
    y: Any = NO_TARGET,
    *,
    task: Task = "classify",
    categorical: Any = None,
    text: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    times: Any = None,
    id: Any = None,
    known: Schema | None = None,
    threads: int = 1,
) -> EncodedArrays:
    """Encode a frame, an array or a list, without its rows that have no label or no weight.

    A later batch takes its columns and its task from `known`, and its schema has the levels of
    both. `id` is the name or the position of a column that identifies the rows.
    """
    if known is None:
        schema, rows = encoder.fit_encode(X, categorical=categorical, text=text, threads=threads)
        schema = replace(schema, task=task)
    else:
        schema, rows = encoder.partial_fit_encode(X, known, threads)
    classes, values, kept = encode_target(y, schema, len(rows))
    if known is None and y is not NO_TARGET and not kept.any():
        raise InputError(say("Every label is blank (None or NaN). Give some labelled rows."))
    name = getattr(y, "name", None)
    if known is None and isinstance(name, str) and name:
        schema = replace(schema, target=None if name in schema.inputs else name)
    design, metadata = metadata_from_arguments(schema, rows, sample_weight, groups, times)
    schema = replace(schema, time=design.time or schema.time)
    if id is not None:
        id_column, metadata["ids"] = read_ids(X, schema, id)
        schema = replace(schema, id=id_column)
        design = design._replace(id=id_column.name)
    if "groups" in metadata:
        metadata["groups"] = np.unique(metadata["groups"], return_inverse=True)[1]

    notify_of_unlabelled(int(np.count_nonzero(kept)), len(kept))
    if "weights" in metadata:
        kept &= metadata["weights"] > 0
    if not kept.all():
        if known is None and not kept.any():
            raise zero_weights_error()
        row_numbers = np.flatnonzero(kept)
        schema, rows = encoder.keep_rows(schema, rows, row_numbers, known)
        values = values[kept]
        if classes is not None and not schema.is_regression:
            present, values = np.unique(values, return_inverse=True)
            classes = classes[present]
        metadata = {name: array[kept] for name, array in metadata.items()}
        metadata["row_numbers"] = row_numbers
    examples = Examples(rows, target_of(values, classes, schema), **metadata)
    return EncodedArrays(schema, classes, examples, design)


def target_of(values: np.ndarray, classes: np.ndarray | None, schema: Schema) -> Target | None:
    """`values` are numbers, or codes of the classes."""
    if classes is None:
        return None
    if schema.is_regression:
        return NumericTarget(values)
    return ClassTarget(values.astype(np.int32, copy=False), len(classes))


def notify_of_unlabelled(n_labelled: int, n_rows: int) -> None:
    if n_labelled < n_rows:
        notify(
            say(
                "Left out {count:,} of {rows:,} rows, which have no label.",
                count=n_rows - n_labelled,
                rows=n_rows,
            )
        )


def encode_target(
    y: Any, schema: Schema, n_rows: int
) -> tuple[np.ndarray | None, np.ndarray, np.ndarray]:
    """The classes, each row's code or number, and a mask of the rows that have one."""
    if y is NO_TARGET:
        return None, np.zeros(n_rows, np.int32), np.ones(n_rows, bool)
    if schema.is_regression:
        amounts = encode_amounts(y)
        require_one_per_row(amounts, n_rows)
        return NO_CLASSES, amounts, ~np.isnan(amounts)
    classes, codes = encode_labels(y)
    require_one_per_row(codes, n_rows)
    return classes, codes, codes >= 0
