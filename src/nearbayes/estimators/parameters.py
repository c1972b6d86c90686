"""Conversions of users' parameters: from labels to class codes, and to and from JSON."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say

_COLUMN_SELECTORS = ("categorical", "text", "use")
_CONTAINERS = {"pairs": dict, "tuple": tuple, "set": set}


def in_class_order(
    value: Any, classes: np.ndarray, parameter: str, default: float | None = None
) -> Any:
    """A dict (or pandas Series) by label as a tuple by class code. Anything else is unchanged."""
    if not hasattr(value, "items"):
        return value
    by_label = dict(value.items())
    labels = classes.tolist()
    missing = [label for label in labels if label not in by_label]
    unknown = [label for label in by_label if label not in set(labels)]
    # A fold may lack a class, so an unknown label is a mistake only if a class has no entry.
    if missing and unknown:
        raise InputError(
            say(
                "{parameter} has no entry for the class {label!r}, and has one for {unknown!r}, "
                "which is not a class. Spell each label as it is in y, in the same type.",
                parameter=parameter,
                label=missing[0],
                unknown=unknown[0],
            )
        )
    if missing and default is None:
        raise InputError(
            say(
                "{parameter} has no entry for the class {label!r}. Spell each label as it is in "
                "y, in the same type.",
                parameter=parameter,
                label=missing[0],
            )
        )
    return tuple(by_label.get(label, default) for label in labels)


def to_json(name: str, value: Any) -> Any:
    """A parameter, in a form from which `from_json` gives an equal one.

    A pandas Series counts as a list where it selects columns, and as a dict anywhere else.
    """
    if hasattr(value, "iloc") and value.ndim == 2:
        value = value.to_dict("index")
    if hasattr(value, "items") and (isinstance(value, Mapping) or name not in _COLUMN_SELECTORS):
        # As pairs, because JSON would turn the label 1 into "1".
        return {"pairs": [to_json(name, list(pair)) for pair in value.items()]}
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str | int | float | None):
        return value
    if not np.iterable(value):
        return float(value) if isinstance(value, Real) else str(value)
    items = [to_json(name, item) for item in value]
    return {type(value).__name__: items} if type(value) in (tuple, set) else items


def from_json(value: Any) -> Any:
    if isinstance(value, dict):
        ((container, items),) = value.items()
        return _CONTAINERS[container](from_json(item) for item in items)
    if isinstance(value, list):
        return [from_json(item) for item in value]
    return value
