"""From a table of rows to one explanation each."""

import math
from typing import Any

import numpy as np

from nearbayes.classifier import Classifier
from nearbayes.errors import InputError
from nearbayes.explanation import auto, bayes, knn
from nearbayes.explanation.base import Case, Explanation
from nearbayes.explanation.cells import cell_values
from nearbayes.explanation.page import Page, as_html
from nearbayes.messages import say
from nearbayes.table import encoding

_EXPLAINERS = {"knn": knn.explain, "bayes": bayes.explain, "auto": auto.explain}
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


def explain(classifier: Classifier, X: Any, threads: int = 1, first_row: int = 0) -> Explanations:
    """Training rows are numbered from `first_row`."""
    schema = classifier.schema
    if classifier.sharded:
        raise InputError(
            "A sharded model cannot list its neighbours. Explain with a model fitted on one part."
        )
    rows = encoding.encode(X, schema, threads)
    # Encoded again as if for training, which keeps the words that the model has never seen.
    values = cell_values(*encoding.extend(X, schema, threads))
    found = classifier.assess_rows(rows, threads)
    cases = []
    for at, shares in enumerate(found.probabilities):
        flags = [flag for flag in found.raised if flag.raised[at]]
        cases.append(Case(classifier, first_row, rows[np.array([at])], values[at], shares, flags))
    size = math.ceil(_TERMS_AT_ONCE / (len(schema.columns) * len(classifier.classes)))
    chunks = (slice(start, start + size) for start in range(0, len(rows), size))
    explainer = _EXPLAINERS[classifier.kind]
    return Explanations(one for at in chunks for one in explainer(cases[at], rows[at], threads))
