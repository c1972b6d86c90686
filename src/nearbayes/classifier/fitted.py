"""A fitted classifier, as the command line and the estimators both use it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nearbayes.classifier import flags
from nearbayes.classifier.kinds import Settings, kind_of, model_type
from nearbayes.errors import InputError
from nearbayes.state import State, checked_array, require
from nearbayes.table.encoding import encode
from nearbayes.table.schema import Schema


@dataclass(frozen=True)
class Assessment:
    predictions: np.ndarray  # class codes
    probabilities: np.ndarray  # (rows, classes)
    flags: list[str]

    @property
    def confidence(self) -> np.ndarray:
        """The probability of each row's prediction."""
        return self.probabilities[np.arange(len(self.predictions)), self.predictions]


@dataclass(frozen=True, eq=False)
class Classifier:
    schema: Schema
    classes: np.ndarray  # sorted, in the type that the labels were given
    model: Any  # a KNNModel, BayesModel or AutoModel
    row_numbers: np.ndarray | None = None  # see `table_rows`
    arguments: State = field(default_factory=dict)  # of the estimator that fitted it, if one did

    @property
    def settings(self) -> Settings:
        return self.model.settings

    @property
    def kind(self) -> str:
        return kind_of(self.settings)

    @property
    def class_names(self) -> list[str]:
        """The classes as text, for showing and writing."""
        return [str(label) for label in self.classes]

    @property
    def class_counts(self) -> np.ndarray:
        """Each class's training rows, or their total weight."""
        if self.kind == "bayes":
            return self.model.class_weights
        return np.bincount(self.model.labels, minlength=len(self.classes)).astype(np.float64)

    def probabilities(self, X: Any, threads: int = 1) -> np.ndarray:
        return self.model.probabilities(encode(X, self.schema, threads), threads)

    def assess(self, X: Any, threads: int = 1) -> Assessment:
        rows = encode(X, self.schema, threads)
        probabilities = self.model.probabilities(rows, threads)
        raised = flags.unseen_categories(self.schema, rows)
        return Assessment(
            probabilities.argmax(axis=1), probabilities, flags.joined(raised, len(rows))
        )

    def table_rows(self, model_rows: np.ndarray) -> np.ndarray:
        """Where the model's rows were in the training table, which may have had unlabelled ones."""
        return model_rows if self.row_numbers is None else self.row_numbers[model_rows]

    def state(self) -> State:
        return {
            "kind": self.kind,
            "schema": self.schema.state(),
            "classes": _classes_state(self.classes),
            "model": self.model.state(),
            "row_numbers": self.row_numbers,
            "arguments": self.arguments,
        }

    @classmethod
    def restore(cls, state: State) -> "Classifier":
        schema = Schema.restore(state["schema"])
        classes = state["classes"]
        if not isinstance(classes, np.ndarray):
            require(all(isinstance(label, str) for label in classes), "its labels are not text")
            classes = np.array(classes, dtype=object)
        require(
            classes.ndim == 1 and len(classes) and (classes[:-1] < classes[1:]).all(),
            "its classes are not in order",
        )
        model = model_type(state["kind"]).restore(
            state["model"], len(schema.number_columns), schema.level_counts, len(classes)
        )
        row_numbers = None
        if state["row_numbers"] is not None:
            row_numbers = checked_array(state, "row_numbers", np.int64, len(model.labels))
        return cls(schema, classes, model, row_numbers, dict(state["arguments"]))


def _classes_state(classes: np.ndarray) -> np.ndarray | list[str]:
    if classes.dtype.kind not in "OT":
        return classes
    for label in classes:
        if not isinstance(label, str):
            raise InputError(
                f"A model file cannot hold labels of type {type(label).__name__}. "
                "Fit with labels that are text or numbers."
            )
    return classes.tolist()
