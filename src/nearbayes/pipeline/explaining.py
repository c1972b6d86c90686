"""From a table of rows to one explanation each."""

import math

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.page import Page, as_html
from nearbayes.data import encoder
from nearbayes.data.decoding import cell_values
from nearbayes.data.labels import class_code
from nearbayes.models.explanation.base import Explanation, Instance, RaisedFlag
from nearbayes.pipeline.fitted import Classifier

_MOST_SHOWN = 10
_TERMS_AT_ONCE = 2**22


class Explanations(list[Explanation]):
    """A list whose first few are what a terminal or a notebook shows."""

    def __repr__(self) -> str:
        return "\n\n".join([*map(str, self[:_MOST_SHOWN]), *map(str, self._rest())])

    def _repr_html_(self) -> str:
        pages = [*(one.page() for one in self[:_MOST_SHOWN]), self._rest()]
        return "<hr>".join(as_html(page) for page in pages if page)

    def _rest(self) -> Page:
        count = len(self) - _MOST_SHOWN
        return [say("Explanations not shown: {count:,}.", count=count)] if count > 0 else []


def explain(
    classifier: Classifier, X: object, threads: int = 1, first_row: int = 0, label: object = None
) -> Explanations:
    """Training rows are numbered from `first_row`. The reasons are for `label`, if given."""
    focus = None if label is None else class_code(classifier.classes, label, "--class")
    schema = classifier.schema
    rows = encoder.encode(X, schema, threads)
    # Encoded again as if for training, which keeps the words that the model has never seen.
    values = cell_values(*encoder.partial_fit_encode(X, schema, threads))
    found = classifier.assess_rows(rows, threads)
    cases = []
    for at, shares in enumerate(found.probabilities):
        raised = (flag for flag in found.raised if flag.raised[at])
        doubts = [RaisedFlag(str(flag), flag.name, flag.reason(at, values[at])) for flag in raised]
        prediction = int(found.predictions[at])
        answer = shares, prediction, doubts, prediction if focus is None else focus, classifier.rule
        row = rows[np.array([at])]
        cases.append(Instance(schema, classifier.classes, first_row, row, values[at], *answer))
    size = math.ceil(_TERMS_AT_ONCE / (len(schema.columns) * len(classifier.classes)))
    chunks = (slice(start, start + size) for start in range(0, len(rows), size))
    explainer = classifier.model.explain
    return Explanations(one for at in chunks for one in explainer(cases[at], rows[at], threads))
