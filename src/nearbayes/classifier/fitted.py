"""A fitted classifier, as the command line and the estimators both use it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from nearbayes.classifier import flags
from nearbayes.classifier.kinds import Settings, kind_of, model_type, settings_type
from nearbayes.classifier.limits import Census, Limits, probes
from nearbayes.errors import InputError
from nearbayes.state import State, checked_array, require
from nearbayes.table.encoding import encode
from nearbayes.table.rows import Rows
from nearbayes.table.schema import Schema


@dataclass(frozen=True)
class Assessment:
    predictions: np.ndarray  # class codes
    probabilities: np.ndarray  # (rows, classes)
    raised: list[flags.Flag]

    @cached_property
    def flags(self) -> list[str]:
        return flags.joined(self.raised, len(self.predictions))

    @property
    def confidence(self) -> np.ndarray:
        """The probability of each row's prediction."""
        return self.probabilities[np.arange(len(self.predictions)), self.predictions]


@dataclass(frozen=True, eq=False)
class Classifier:
    schema: Schema
    classes: np.ndarray  # sorted, in the type that the labels were given
    model: Any  # a KNNModel, ShardedKNN, BayesModel or AutoModel
    row_numbers: np.ndarray | None = None  # see `table_rows`
    arguments: State = field(default_factory=dict)  # of the estimator that fitted it, if one did
    known_limits: Limits | None = None  # see `limits`

    @property
    def settings(self) -> Settings:
        return self.model.settings

    @property
    def kind(self) -> str:
        return kind_of(self.settings)

    @property
    def sharded(self) -> bool:
        """Whether it is kNN whose training rows stay on disk."""
        return hasattr(self.model, "shards")

    @property
    def class_names(self) -> list[str]:
        """The classes as text, for showing and writing."""
        return [str(label) for label in self.classes]

    @property
    def class_counts(self) -> np.ndarray:
        """Each class's training rows, or their total weight."""
        if self.kind == "bayes":
            return self.model.class_weights
        if self.sharded:
            return self.model.class_counts.astype(np.float64)
        return np.bincount(self.model.labels, minlength=len(self.classes)).astype(np.float64)

    def probabilities(self, X: Any, threads: int = 1) -> np.ndarray:
        return self.model.probabilities(encode(X, self.schema, threads), threads)

    def assess(self, X: Any, threads: int = 1) -> Assessment:
        return self.assess_rows(encode(X, self.schema, threads), threads)

    def assess_rows(self, rows: Rows, threads: int) -> Assessment:
        model, limits = self.model, self.limits(threads)
        gaps = None
        if self.kind == "auto":
            probabilities, dissent = model.opinions(rows, threads)
        elif self.sharded and model.settings.scale:  # Each search loads every shard again.
            probabilities, gaps = model.votes_and_gaps(rows, threads)
        else:
            probabilities = model.probabilities(rows, threads)
        predictions = probabilities.argmax(axis=1)
        far = flags.outside_every_class(rows, limits, predictions)
        if limits.reach is not None:
            far |= limits.broken_pairs(rows.numbers).any(axis=1)
            reach = limits.reach
            far |= self._out_of_reach(rows, reach, threads) if gaps is None else gaps > reach
        raised = [
            *flags.out_of_range(self.schema, rows, limits),
            *flags.unseen_categories(self.schema, rows),
            flags.Flag("far_from_training", far),
            flags.mostly_blank(rows, limits),
            flags.close_call(probabilities),
        ]
        if self.kind == "auto":
            raised.append(flags.models_disagree(dissent))
        elif self.kind == "bayes":
            raised.append(flags.Flag("no_class_fits", model.no_class_fits(rows)))
        return Assessment(predictions, probabilities, raised)

    def limits(self, threads: int = 1) -> Limits:
        """The flags' thresholds. They are learned when first needed, so `fit` does not pay."""
        limits = self.known_limits
        if limits is None:
            if self.kind == "bayes":
                limits = Limits(Census.of_bayes(self.model))
            else:
                knn = self._yardstick
                census = Census.of(knn.rows, knn.labels, len(self.classes), threads)
                some = probes(knn.rows, census, knn.metric)
                limits = Limits.of_probes(census, some, knn, threads)
            object.__setattr__(self, "known_limits", limits)
        return limits

    def _out_of_reach(self, rows: Rows, reach: float, threads: int) -> np.ndarray:
        knn, far = self._yardstick, np.ones(len(rows), bool)
        if not self.sharded:
            far = self._landmarks.nearest(knn.metric.queries(rows), 1, threads)[0][:, 0] > reach
        if far.any():
            far[far] = knn.kneighbors(rows[far], 1, threads)[0][:, 0] > reach
        return far

    @cached_property
    def _landmarks(self) -> Any:
        """A few training rows, indexed. Most new rows are within reach of one, and stop there."""
        knn = self._yardstick
        return knn.metric.index(knn.rows[::12], knn.labels[::12])

    @cached_property
    def _yardstick(self) -> Any:
        """The kNN model that measures remoteness, in which every column counts in any unit.

        The blend's distances will not do: they ignore what does not bear on the label.
        """
        model = self.model
        if self.sharded:
            return model.scaled
        if self.kind == "knn" and model.settings.scale:
            return model
        settings = settings_type("knn")()
        return model_type("knn")(model.rows, model.labels, len(self.classes), settings)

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
            "limits": self.limits().state(),
        }

    @classmethod
    def restore(cls, state: State, restore_model: Any = None) -> "Classifier":
        schema = Schema.restore(state["schema"])
        classes = state["classes"]
        if not isinstance(classes, np.ndarray):
            require(all(isinstance(label, str) for label in classes), "its labels are not text")
            classes = np.array(classes, dtype=object)
        require(
            classes.ndim == 1 and len(classes) and (classes[:-1] < classes[1:]).all(),
            "its classes are not in order",
        )
        model = (restore_model or model_type(state["kind"]).restore)(
            state["model"], len(schema.number_columns), schema.level_counts, len(classes)
        )
        row_numbers = None
        if state["row_numbers"] is not None:
            row_numbers = checked_array(state, "row_numbers", np.int64, len(model.labels))
        limits = Limits.restore(
            state["limits"], len(classes), len(schema.number_columns), state["kind"] != "bayes"
        )
        return cls(schema, classes, model, row_numbers, dict(state["arguments"]), limits)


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
