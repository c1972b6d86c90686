"""The top level of a model file. Each part below it is saved by its declared fields."""

from dataclasses import asdict, replace
from datetime import date, datetime
from pathlib import Path

import numpy as np

from nearbayes.core.errors import InputError
from nearbayes.core.fields import decode, encode
from nearbayes.core.messages import say
from nearbayes.core.state import State, require
from nearbayes.data.labels import NO_CLASSES
from nearbayes.data.schema import Schema
from nearbayes.models.decision import DecisionRule
from nearbayes.models.intervals.model import IntervalModel
from nearbayes.models.kinds import KINDS
from nearbayes.monitor.monitor import Monitor
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.intervals import LazyIntervals

_DATE_PARSERS = {"dates": date.fromisoformat, "datetimes": datetime.fromisoformat}


def to_state(fitted: FittedModel) -> State:
    """Of a model that is `finalized`."""
    state: State = {
        "kind": fitted.model.settings.name,
        "settings": asdict(fitted.model.settings),
        "schema": encode(fitted.schema),
        "classes": _encoded_classes(fitted.classes),
        "model": encode(fitted.model),
        "monitor": encode(fitted.monitor),
        "rule": None if fitted.rule is None else encode(fitted.rule),
        "arguments": fitted.arguments,
    }
    if fitted.schema.is_regression:
        state["coverage"] = fitted.coverage
        state["intervals"] = encode(fitted.interval_model())
    return state


def from_state(state: State, home: Path) -> FittedModel:
    """`home` is the folder of the model's shards, if it has any."""
    schema = decode(Schema, state["schema"])
    classes = NO_CLASSES if schema.is_regression else _decoded_classes(state["classes"])
    settings = KINDS[state["kind"]](**state["settings"])
    known = schema.shape(len(classes)).dimensions()
    model_class = settings.model_class(state["model"], schema.task)
    fitted = FittedModel(
        schema,
        classes,
        decode(model_class, state["model"], known | {"settings": settings, "home": home}),
        decode(Monitor, state["monitor"], known),
        None if state["rule"] is None else decode(DecisionRule, state["rule"], known),
        dict(state["arguments"]),
    )
    if not schema.is_regression:
        return fitted
    coverage = state["coverage"]
    require(isinstance(coverage, float) and 0 < coverage < 1, "its coverage is out of range")
    require(fitted.rule is None, "it has a rule but no classes")
    intervals = LazyIntervals(decode(IntervalModel, state["intervals"], known))
    return replace(fitted, coverage=coverage, intervals=intervals)


def _encoded_classes(classes: np.ndarray) -> np.ndarray | list[str] | State:
    if not len(classes):
        return []
    if classes.dtype.kind not in "OT":
        return classes
    first = classes[0]
    if isinstance(first, date):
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


def _decoded_classes(saved: np.ndarray | list[str] | State) -> np.ndarray:
    if isinstance(saved, dict):
        ((form, texts),) = saved.items()
        saved = np.array(list(map(_DATE_PARSERS[form], texts)), object)
    elif isinstance(saved, list):
        require(all(isinstance(label, str) for label in saved), "its labels are not text")
        saved = np.array(saved, object)
    is_sorted = saved.ndim == 1 and len(saved) and (saved[:-1] < saved[1:]).all()
    require(is_sorted, "its classes are not in order")
    return saved
