"""From a table of rows to one explanation each."""

import math

import numpy as np

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.messages.page import Page, as_html
from nearbayes.data import encoder
from nearbayes.data.decoding import cell_values
from nearbayes.data.labels import class_code
from nearbayes.models.explanation.base import Explanation, Instance, Interval, RaisedFlag
from nearbayes.pipeline.fitted import FittedModel

_MAX_SHOWN = 10
_CONTRIBUTIONS_PER_CHUNK = 2**22


class Explanations(list[Explanation]):
    """A list whose first few are what a terminal or a notebook shows."""

    def __repr__(self) -> str:
        return "\n\n".join(map(str, [*self[:_MAX_SHOWN], *self._remainder()]))

    def _repr_html_(self) -> str:
        pages = [explanation.page() for explanation in self[:_MAX_SHOWN]]
        pages.append(self._remainder())
        return "<hr>".join(as_html(page) for page in pages if page)

    def _remainder(self) -> Page:
        count = len(self) - _MAX_SHOWN
        return [say("Explanations not shown: {count:,}.", count=count)] if count > 0 else []


def explain(
    fitted: FittedModel, X: object, threads: int = 1, first_row: int = 0, label: object = None
) -> Explanations:
    """Training rows are numbered from `first_row`. The reasons are for `label`, if given."""
    if label is not None and fitted.schema.is_regression:
        raise InputError(say("This model predicts a number, so --class (label=) does not apply."))
    focus = None if label is None else class_code(fitted.classes, label, "--class")
    schema = fitted.schema
    rows = encoder.encode(X, schema, threads)
    # Encoded again as if for training, which keeps the levels that the model has never seen.
    values = cell_values(*encoder.partial_fit_encode(X, schema, threads))
    assessment = fitted.assess_rows(rows, threads)
    instances = []
    for row, cells in enumerate(values):
        raised = [flag for flag in assessment.flags if flag.raised[row]]
        prediction = 0 if schema.is_regression else int(assessment.predictions[row])
        interval = None
        if assessment.intervals is not None and fitted.coverage is not None:
            lower, upper = assessment.intervals[row].tolist()
            interval = Interval(lower, upper, fitted.coverage)
        instances.append(
            Instance(
                schema,
                fitted.classes,
                first_row,
                rows[np.array([row])],
                cells,
                assessment.responses[row],
                prediction,
                [RaisedFlag(str(flag), flag.name, flag.reason(row, cells)) for flag in raised],
                prediction if focus is None else focus,
                fitted.rule,
                interval,
                score=None if assessment.scores is None else float(assessment.scores[row]),
                is_answered=assessment.answered is None or bool(assessment.answered[row]),
            )
        )
    chunk_size = math.ceil(
        _CONTRIBUTIONS_PER_CHUNK / (len(schema.columns) * max(len(fitted.classes), 1))
    )
    explanations = Explanations()
    for start in range(0, len(rows), chunk_size):
        chunk = slice(start, start + chunk_size)
        explanations += fitted.model.explain(instances[chunk], rows[chunk], threads)
    return explanations
