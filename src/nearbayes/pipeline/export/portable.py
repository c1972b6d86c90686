"""What every export is made from: the formula, its columns and labels, and the decision rule."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearbayes.cells.column import MISSING_VALUES
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.data.schema import Column
from nearbayes.models.decision import THRESHOLD_TOLERANCE
from nearbayes.models.formula import Formula
from nearbayes.pipeline.export.spellings import Spellings, spelled_number
from nearbayes.pipeline.fitted import Classifier

BARRED = -1e300  # the merit of an answer that the rule does not allow
UNKNOWN_CELLS = "unknown_cells"  # the output that names the cells that could not be read


@dataclass(frozen=True)
class Portable:
    classifier: Classifier
    formula: Formula

    @classmethod
    def of(cls, classifier: Classifier) -> "Portable":
        schema = classifier.schema
        for column in schema.bag_columns:
            raise InputError(
                say(
                    "An export cannot carry text or a sparse matrix, and this model reads "
                    "{name!r}. Predict with the model file instead.",
                    name=column.name,
                )
                + (
                    say(" Or fit again without that column (--ignore).")
                    if schema.dense_columns
                    else ""
                )
            )
        return cls(classifier, classifier.model.formula())

    @property
    def columns(self) -> tuple[Column, ...]:
        """In the order in which the formula counts them."""
        return self.classifier.schema.encoded_columns

    @property
    def labels(self) -> list[Any]:
        """Numbers and booleans keep their type. Any other label is its text."""
        classes = self.classifier.classes
        return classes.tolist() if classes.dtype.kind in "biuf" else self.classifier.class_names

    @property
    def threshold(self) -> tuple[int, float] | None:
        """The class that is the answer from this probability up, and below it never."""
        rule = self.classifier.rule
        if rule is None or rule.threshold is None:
            return None
        return rule.positive or 0, rule.threshold - THRESHOLD_TOLERANCE

    @property
    def costs(self) -> tuple[np.ndarray, float] | None:
        """By (true class, answer), and how near the least an expected cost must be to tie."""
        rule = self.classifier.rule
        if rule is None or rule.costs is None or self.threshold:
            return None
        return rule.costs, THRESHOLD_TOLERANCE * float(rule.costs.max())

    @property
    def blank_words(self) -> tuple[str, ...]:
        missing = self.classifier.schema.conventions.missing
        return ("", *(MISSING_VALUES if missing is None else missing))

    @property
    def blank_numbers(self) -> list[float]:
        """Such as -999, if the training file's blanks were given so."""
        numbers = map(spelled_number, self.blank_words)
        return [number for number in numbers if np.isfinite(number)]

    def header(self, name: str) -> str:
        """A column's name as the training file had it, and so as a database that loads it has."""
        return self.classifier.schema.conventions.headers.get(name, name)

    def spellings(self, at: int) -> Spellings:
        return Spellings(self.columns[at], self.blank_words)
