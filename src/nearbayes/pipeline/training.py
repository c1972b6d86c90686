"""Training rows and labels, checked and encoded: the step that all models share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nearbayes.core.errors import InputError, notify
from nearbayes.core.messages import say
from nearbayes.core.messages.wording import quoted_list
from nearbayes.data import encoder
from nearbayes.data.audit.dependence import Dependence, find_dependence
from nearbayes.data.audit.screening import REQUESTED_CAUSES, ColumnOverrides, screen, with_texts
from nearbayes.data.audit.warnings import numeric_category_warnings, training_warnings
from nearbayes.data.design import (
    Design,
    group_codes,
    metadata_from_arguments,
    select_column,
    zero_weights_error,
)
from nearbayes.data.duplicates import merge_groups, misleading_duplicates
from nearbayes.data.examples import Examples
from nearbayes.data.labels import encode_labels
from nearbayes.data.schema import LeftOut, Schema
from nearbayes.data.summary.column import ColumnSummary
from nearbayes.models.protocol import Model, Settings
from nearbayes.monitor.drift.memory import Memory
from nearbayes.pipeline.fitted import Classifier
from nearbayes.pipeline.out_of_fold import Unseen, out_of_fold


@dataclass(frozen=True, eq=False)
class Training:
    schema: Schema
    classes: np.ndarray
    examples: Examples
    design: Design = Design()  # noqa: RUF009  (It is a tuple.)
    dependence: Dependence = Dependence()  # noqa: RUF009  (The audit fills it in.)

    def fit(self, settings: Settings, threads: int = 1) -> Classifier:
        model = settings.fit(self.examples, threads)
        memory = Memory.of(self.examples, self.schema, model, threads)
        return Classifier(self.schema, self.classes, model, memory=memory)

    def without(self, left_out: Sequence[LeftOut]) -> "Training":
        schema, rows = encoder.leave_out(self.schema, self.examples.rows, left_out)
        return replace(self, schema=schema, examples=replace(self.examples, rows=rows))

    def with_texts(
        self, overrides: ColumnOverrides, facts: Mapping[str, ColumnSummary] | None = None
    ) -> "Training":
        schema, rows = with_texts(self.schema, self.examples.rows, overrides, facts)
        return replace(self, schema=schema, examples=replace(self.examples, rows=rows))

    def without_design(self) -> "Training":
        """For a model with no audit, which would learn from the groups, times or weights."""
        return self.without([LeftOut(*column) for column in self.design.causes.items()])

    def unseen(self, model: Model, threads: int) -> Unseen:
        return out_of_fold(model, self.examples, threads)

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
        return replace(
            self,
            classes=union,
            examples=replace(self.examples, labels=labels, n_classes=len(union)),
        )


def prepare(
    X: Any,
    y: Any,
    *,
    categorical: Any = None,
    text: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    times: Any = None,
    known: Schema | None = None,
    threads: int = 1,
) -> Training:
    """Encode a table, without its rows that have no label or no weight.

    A later batch takes its columns from `known`, and its schema has the levels of both.
    """
    if known is None:
        schema, rows = encoder.fit_encode(X, categorical=categorical, text=text, threads=threads)
    else:
        schema, rows = encoder.partial_fit_encode(X, known, threads)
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
    design, beside = metadata_from_arguments(schema, rows, sample_weight, groups, times)
    schema, weights = replace(schema, time=design.time or schema.time), beside.get("weights")
    if "groups" in beside:
        beside["groups"] = np.unique(beside["groups"], return_inverse=True)[1]
    kept = labels >= 0
    tell_unlabelled(int(np.count_nonzero(kept)), len(kept))
    if weights is not None:
        kept &= weights > 0
    if kept.all():
        return Training(schema, classes, Examples(rows, labels, len(classes), **beside), design)
    if not kept.any() and known is None:
        raise zero_weights_error()
    row_numbers = np.flatnonzero(kept)
    schema, rows = encoder.keep_rows(schema, rows, row_numbers, known)
    present, labels = np.unique(labels[kept], return_inverse=True)
    beside = {name: values[kept] for name, values in beside.items()} | {"row_numbers": row_numbers}
    examples = Examples(rows, labels.astype(np.int32), len(present), **beside)
    return Training(schema, classes[present], examples, design)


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
    overrides: ColumnOverrides,
    *,
    blank_is_level: bool,
    quiet: bool = False,
    advises_on_splits: bool = True,
    facts: Mapping[str, ColumnSummary] | None = None,
    class_counts: np.ndarray | None = None,
) -> Training:
    """With its texts found, and without the columns left out. Unless `quiet`, says why, and warns.

    If the rows are a sample, `facts` and `class_counts` are those of the whole table.
    """
    training = training.with_texts(overrides, facts)
    schema, rows = training.schema, training.examples.rows
    design = training.design
    dependence = find_dependence(schema, rows, training.examples.labels, design, facts)
    training = _grouped_by_subject(training, dependence)
    left_out = screen(
        schema,
        rows,
        use=overrides.use,
        ignore=overrides.ignore,
        design=training.design,
        blank_is_level=blank_is_level,
        facts=facts,
    )
    if len(left_out) == len(schema.columns):
        reasons = "; ".join(f"{column.name!r}: {column.reason}" for column in left_out[:5])
        raise InputError(
            say(
                "No column is left to learn from ({reasons}). Keep one with --use (`use` in "
                "Python), or if it holds words, learn from them with --text (`text`).",
                reasons=reasons,
            )
        )
    kept = training.without(left_out)
    if not quiet:
        for cause in dict.fromkeys(c.cause for c in left_out if c.cause not in REQUESTED_CAUSES):
            alike = [column for column in left_out if column.cause == cause]
            notify(
                say(
                    "Left out {names}: {reason}. To keep a column, name it in --use "
                    "(in Python, `use`).",
                    names=quoted_list([column.name for column in alike], 10),
                    reason=alike[0].reason,
                )
            )
        warnings = training_warnings(
            kept.schema, kept.examples.rows, kept.classes, kept.examples.labels, class_counts
        )
        for warning in numeric_category_warnings(training.schema) + warnings:
            notify(warning)
        for advice in dependence.notices(design) if advises_on_splits else ():
            notify(advice)
    return kept if facts else _grouped_by_copies(kept)


def _grouped_by_subject(training: Training, dependence: Dependence) -> Training:
    design = dependence.applied_to(training.design)
    examples = training.examples
    if design != training.design:
        groups = group_codes(select_column(training.schema, examples.rows, str(design.group))[1])
        examples = replace(examples, groups=np.unique(groups, return_inverse=True)[1])
    return replace(training, examples=examples, design=design, dependence=dependence)


def _grouped_by_copies(training: Training) -> Training:
    """So that no tuning is judged on a copy of a row that it learned from.

    In a split by time it would be fair, since the model will know the past when it is used.
    """
    examples = training.examples
    if not training.design.find_group or examples.times is not None:
        return training
    copies = misleading_duplicates(examples.rows, examples.labels)
    if copies is None:
        return training
    return replace(
        training, examples=replace(examples, groups=merge_groups(examples.groups, copies))
    )
