"""From one row of a file to its explanation."""

from dataclasses import replace

import numpy as np

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.io.options import ReadOptions
from nearbayes.models.explanation.base import Explanation
from nearbayes.pipeline.explaining import explain
from nearbayes.pipeline.fitted import Classifier
from nearbayes.pipeline.jobs.prediction import Given, new_rows


def explain_row(
    classifier: Classifier,
    given: Given,
    row: int | None,
    label: str | None,
    options: ReadOptions,
    threads: int,
) -> Explanation:
    """Rows are counted from 1."""
    tables, total = new_rows(given, options, classifier)
    if (row is None and total > 1) or (row or 1) > total:
        raise InputError(
            say(
                "{given} has {total:,} row(s) of data. Choose one with --row, counting from 1.",
                given=given,
                total=total,
            )
        )
    frames = (table.frame.filter(table.row_numbers == (row or 1) - 1) for table in tables)
    # Labels from Python may be of any type, and JSON's keys are text.
    classifier = replace(classifier, classes=np.array(classifier.class_names, object))
    return explain(classifier, next(filter(len, frames)), threads, first_row=1, label=label)[0]
