"""A fitted classifier, as the command line and the estimators both use it."""

from dataclasses import asdict, dataclass, field, replace
from datetime import date, datetime
from itertools import compress
from pathlib import Path

import numpy as np

from nearbayes.core.codes import UNSEEN
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.state import State, require
from nearbayes.data.encoder import encode
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Schema
from nearbayes.models.decision import DecisionRule, decide
from nearbayes.models.description import Description, DescriptionContext
from nearbayes.models.kinds import KINDS
from nearbayes.models.protocol import Model
from nearbayes.monitor import flags
from nearbayes.monitor.bounds import TrainingBounds
from nearbayes.monitor.drift.memory import Memory
from nearbayes.monitor.drift.reference import DriftReference
from nearbayes.monitor.novelty import novelty
from nearbayes.pipeline.predictions import Assessment
from nearbayes.pipeline.rules import DecisionOptions


@dataclass(frozen=True, eq=False)
class FittedModel:
    schema: Schema
    classes: np.ndarray  # sorted, in the type that the labels were given
    model: Model
    arguments: State = field(default_factory=dict)  # of the estimator that fitted it, if one did
    known_domain: TrainingBounds | None = None
    memory: Memory = field(default_factory=Memory)
    rule: DecisionRule | None = None

    @property
    def class_names(self) -> list[str]:
        """The classes as text, for showing and writing."""
        return [str(label) for label in self.classes]

    def probabilities(self, X: object, threads: int = 1) -> np.ndarray:
        return self.model.probabilities(encode(X, self.schema, threads), threads)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        return decide(probabilities, self.rule)

    def at_threshold(self, threshold: float | None, positive: object = None) -> "FittedModel":
        """With this in place of its own rule. Its prediction sets stay."""
        if threshold is None:
            return self
        rule = self.rule or DecisionRule()
        if positive is None and rule.positive is not None:
            positive = self.classes.tolist()[rule.positive]
        aim = DecisionOptions(positive, threshold)
        code = aim.positive_code(self.classes, self.model.class_counts)
        return replace(self, rule=DecisionRule(code, aim.threshold, cutoffs=rule.cutoffs))

    def predict(self, X: object, threads: int = 1) -> np.ndarray:
        return self.classes[self.decide(self.probabilities(X, threads))]

    def assess(self, X: object, threads: int = 1) -> Assessment:
        return self.assess_rows(encode(X, self.schema, threads), threads)

    def assess_rows(self, rows: Rows, threads: int) -> Assessment:
        domain = self.domain(threads)
        probabilities, remote, own_flags = self.model.opinion(rows, domain, self.rule, threads)
        predictions = self.decide(probabilities)
        rule, present = self.rule or DecisionRule(), domain.without_future(rows)
        by_class = np.asfortranarray(probabilities)  # NumPy is slow to reduce many short rows.
        close = rule.close_calls(by_class, domain.tolerances.close - 1e-9)
        raised = [
            *flags.out_of_range(self.schema, present, domain),
            *flags.unseen_categories(self.schema, rows, domain),
            *flags.unexpected_blanks(self.schema, rows, domain),
            *flags.unknown_words(self.schema, rows, domain),
            flags.far_from_training(present, domain, predictions, remote),
            flags.mostly_blank(rows, domain),
            flags.close_call(close, rule.threshold is not None or rule.costs is not None),
            *own_flags,
        ]
        return Assessment(predictions, probabilities, raised, rule.sets(probabilities))

    def domain(self, threads: int = 1) -> TrainingBounds:
        """Learned when first needed, so that `fit` does not pay for it."""
        domain = self.known_domain or self.model.domain(threads).with_horizons(self.schema)
        object.__setattr__(self, "known_domain", domain)
        return domain

    def profile(self, threads: int = 1) -> DriftReference:
        """Learned when first needed, like the domain, and so under the final rule."""
        if "_profile" not in vars(self):
            learned = self.memory.profile(self.model, self.schema, self.decide, threads)
            vars(self)["_profile"] = learned
        return vars(self)["_profile"]

    def novelty(self, X: object, threads: int = 1) -> np.ndarray:
        return novelty(self.profile(threads), self.schema, encode(X, self.schema, threads), threads)

    def finalized(self, threads: int) -> "FittedModel":
        self.domain(threads)
        self.profile(threads)
        return self

    def without_unused_levels(self) -> "FittedModel":
        """A level that the model has no use for may identify a row. It now reads as unseen."""
        pruned = self.model.pruned()
        if pruned is None:
            return self
        model, masks = pruned
        narrowed = {
            column.name: replace(column, levels=tuple(compress(column.levels, mask)))
            for column, mask in zip(self.schema.category_columns, masks, strict=True)
        }
        columns = tuple(narrowed.get(column.name, column) for column in self.schema.columns)
        schema = replace(self.schema, columns=columns)
        level_maps = [np.where(mask, np.cumsum(mask) - 1, UNSEEN) for mask in masks]
        memory = self.memory
        if memory.sample:
            classes = np.arange(len(self.classes))
            sample = memory.sample.recoded(classes, level_maps, schema.level_counts)
            memory = replace(memory, sample=sample)
        return replace(self, schema=schema, model=model, memory=memory)

    def __getstate__(self) -> State:
        """A model that keeps no rows takes none into a pickle."""
        if self.model.keeps_rows or not self.memory.sample:
            return vars(self)
        memory = Memory(self.profile())
        return vars(self) | {"memory": memory}

    def describe(self) -> Description:
        return self.model.describe(
            DescriptionContext(self.schema, self.class_names, self.domain(), self.rule)
        )

    def state(self) -> State:
        return {
            "kind": self.model.settings.name,
            "settings": asdict(self.model.settings),
            "schema": self.schema.state(),
            "classes": _classes_state(self.classes),
            "model": self.model.state(),
            "domain": self.domain().state(),
            "rule": self.rule and self.rule.state(),
            "profile": None if self.profile().rough else self.profile().state(),
            "arguments": self.arguments,
        }

    @classmethod
    def restore(cls, state: State, home: Path) -> "FittedModel":
        schema = Schema.restore(state["schema"])
        classes = _restored_classes(state["classes"])
        shape, settings = schema.shape(len(classes)), KINDS[state["kind"]](**state["settings"])
        model = settings.restore(state["model"], shape, home)
        domain = TrainingBounds.restore(state["domain"], shape)
        rule = state["rule"] and DecisionRule.restore(state["rule"], len(classes))
        memory = Memory(
            DriftReference.restore(state["profile"], shape) if state.get("profile") else None
        )
        return cls(schema, classes, model, dict(state["arguments"]), domain, memory, rule)


def _classes_state(classes: np.ndarray) -> np.ndarray | list[str] | State:
    if classes.dtype.kind not in "OT":
        return classes
    if isinstance(first := classes[0], date):
        form = "datetimes" if isinstance(first, datetime) else "dates"
        return {form: [label.isoformat() for label in classes]}
    if not isinstance(first, str):
        raise InputError(
            say(
                "A model file cannot hold labels of type {kind}. Fit with labels that are text, "
                "numbers or dates.",
                kind=type(first).__name__,
            )
        )
    return classes.tolist()


def _restored_classes(saved: np.ndarray | list[str] | State) -> np.ndarray:
    if isinstance(saved, dict):
        ((form, texts),) = saved.items()
        parse = {"dates": date.fromisoformat, "datetimes": datetime.fromisoformat}[form]
        saved = np.array(list(map(parse, texts)), object)
    elif isinstance(saved, list):
        require(all(isinstance(label, str) for label in saved), "its labels are not text")
        saved = np.array(saved, object)
    ordered = saved.ndim == 1 and len(saved) and (saved[:-1] < saved[1:]).all()
    require(ordered, "its classes are not in order")
    return saved
