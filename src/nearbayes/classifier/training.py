"""Training rows and labels, checked and encoded: the step that all models share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nearbayes.classifier.fitted import Classifier
from nearbayes.errors import InputError, notify
from nearbayes.messages import say
from nearbayes.messages.wording import listed
from nearbayes.model.protocol import Settings
from nearbayes.table import encoder
from nearbayes.table.audit.pitfalls import numbers_as_text, pitfalls
from nearbayes.table.audit.screening import Facts, screen
from nearbayes.table.examples import Examples
from nearbayes.table.labels import encode_labels
from nearbayes.table.schema import LeftOut, Schema
from nearbayes.watch.memory import Memory


@dataclass(frozen=True, eq=False)
class Training:
    schema: Schema
    classes: np.ndarray
    examples: Examples

    def fit(self, settings: Settings, threads: int = 1) -> Classifier:
        model = settings.fit(self.examples, threads)
        memory = Memory.of(self.examples, self.schema, model, threads)
        return Classifier(self.schema, self.classes, model, memory=memory)

    def without(self, left_out: Sequence[LeftOut]) -> "Training":
        schema, rows = encoder.leave_out(self.schema, self.examples.rows, left_out)
        return Training(schema, self.classes, replace(self.examples, rows=rows))

    def among(self, classes: np.ndarray) -> "Training":
        """With the labels coded among these classes as well as their own."""
        try:
            union, codes = encode_labels([*classes, *self.classes])
        except InputError as error:
            raise InputError(
                say("This batch's labels do not go with the other classes. {error}", error=error)
            ) from None
        if union.dtype == object != classes.dtype:
            union = np.array(union.tolist())
        labels = codes[len(classes) :][self.examples.labels]
        return Training(
            self.schema, union, replace(self.examples, labels=labels, n_classes=len(union))
        )


class Overrides(NamedTuple):
    """The columns on which the user overrules the audit: names, positions or a mask."""

    use: object = ()
    ignore: object = ()


def prepare(
    X: Any,
    y: Any,
    *,
    categorical: Any = None,
    sample_weight: Any = None,
    known: Schema | None = None,
    threads: int = 1,
) -> Training:
    """Encode a table, without its rows that have no label or no weight.

    A later batch takes its columns from `known`, and its schema has the levels of both.
    """
    if known is None:
        schema, rows = encoder.learn(X, categorical=categorical, threads=threads)
    else:
        schema, rows = encoder.extend(X, known, threads)
    classes, labels = encode_labels(y)
    if len(labels) != len(rows):
        raise InputError(
            say(
                "X has {count:,} rows but y has {count2:,} labels. Give one label a row.",
                count=len(rows),
                count2=len(labels),
            )
        )
    if not len(classes) and known is None:
        raise InputError(say("Every label is blank (None or NaN). Give some labelled rows."))
    if isinstance(name := getattr(y, "name", None), str) and name and known is None:
        schema = replace(schema, target=None if name in schema.inputs else name)
    weights = None if sample_weight is None else _checked_weights(sample_weight, len(rows))
    kept = labels >= 0
    tell_unlabelled(int(np.count_nonzero(kept)), len(kept))
    if weights is not None:
        kept &= weights > 0
    if kept.all():
        return Training(schema, classes, Examples(rows, labels, len(classes), weights))
    if not kept.any() and known is None:
        raise InputError(say("Every labelled row has a sample_weight of zero. Give some a weight."))
    row_numbers = np.flatnonzero(kept)
    schema, rows = encoder.keep_rows(schema, rows, row_numbers, known)
    present, labels = np.unique(labels[kept], return_inverse=True)
    weights = None if weights is None else weights[kept]
    examples = Examples(rows, labels.astype(np.int32), len(present), weights, None, row_numbers)
    return Training(schema, classes[present], examples)


def tell_unlabelled(labelled: int, rows: int) -> None:
    if count := rows - labelled:
        notify(
            say("Left out {count:,} of {rows:,} rows, which have no label.", count=count, rows=rows)
        )


def require_two_classes(classes: np.ndarray) -> None:
    if len(classes) < 2:
        raise InputError(
            say(
                "There is only one class, {value!r}, so nothing to tell apart. Add rows of "
                "another class, or choose another label column (--target, or y).",
                value=str(classes[0]),
            )
        )


def audited(
    training: Training,
    overrides: Overrides,
    *,
    blank_is_level: bool,
    quiet: bool = False,
    facts: Mapping[str, Facts] | None = None,
    class_counts: np.ndarray | None = None,
) -> Training:
    """Without the columns that the audit leaves out. Unless `quiet`, says why, and warns.

    If the rows are a sample, `facts` and `class_counts` are those of the whole table.
    """
    schema, rows, (use, ignore) = training.schema, training.examples.rows, overrides
    left_out = screen(
        schema, rows, use=use, ignore=ignore, blank_is_level=blank_is_level, facts=facts
    )
    if len(left_out) == len(schema.columns):
        reasons = "; ".join(f"{column.name!r}: {column.reason}" for column in left_out[:5])
        raise InputError(
            say(
                "No column is left to learn from ({reasons}). Keep one with --use, or `use`.",
                reasons=reasons,
            )
        )
    kept = training.without(left_out)
    if not quiet:
        for cause in dict.fromkeys(c.cause for c in left_out if c.cause != "ignored"):
            alike = [column for column in left_out if column.cause == cause]
            notify(
                say(
                    "Left out {names}: {reason}. To keep a column, name it in --use "
                    "(in Python, `use`).",
                    names=listed([column.name for column in alike], 10),
                    reason=alike[0].reason,
                )
            )
        warnings = pitfalls(
            kept.schema, kept.examples.rows, kept.classes, kept.examples.labels, class_counts
        )
        for warning in numbers_as_text(training.schema) + warnings:
            notify(warning)
    return kept


def _checked_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    try:
        weights = np.asarray(sample_weight, np.float64)
    except (TypeError, ValueError):
        raise InputError(say("sample_weight must hold numbers, one a row.")) from None
    if weights.shape not in ((), (n_rows,)):
        raise InputError(
            say(
                "sample_weight has shape {shape}. Give one weight for each of {n_rows:,} rows.",
                shape=weights.shape,
                n_rows=n_rows,
            )
        )
    weights = np.broadcast_to(weights, n_rows).copy()
    if len(bad := np.flatnonzero(~((weights >= 0) & (weights < 1e290)))):
        raise InputError(
            say(
                "The sample_weight of row {value} is {value2}. Weights are frequencies: give "
                "finite numbers of 0 or more.",
                value=bad[0],
                value2=weights[bad[0]],
            )
        )
    return weights
