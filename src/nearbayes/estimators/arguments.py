"""Users' arguments by label or by name, as the models' settings by code and as JSON."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say

_COLUMN_CHOICES = ("categorical", "text", "use")


def by_class(given: Any, classes: np.ndarray, argument: str, default: float | None = None) -> Any:
    """A dict (or pandas Series) by label as a tuple by class code. Anything else is left alone."""
    if not hasattr(given, "items"):
        return given
    values = dict(given.items())
    labels = classes.tolist()
    absent = [label for label in labels if label not in values]
    unknown = [label for label in values if label not in set(labels)]
    # A fold may lack a class, so a spare label is a mistake only beside a class with no entry.
    if absent and (unknown or default is None):
        spare = f", and has one for {unknown[0]!r}, which is not a class" if unknown else ""
        raise InputError(
            say(
                "{argument} has no entry for the class {value!r}{spare}. Spell each label as it "
                "is in y, in the same type.",
                argument=argument,
                value=absent[0],
                spare=spare,
            )
        )
    return tuple(values.get(label, default) for label in labels)


def to_json(name: str, value: Any) -> Any:
    """A parameter, in a form from which `from_json` gives an equal one.

    A pandas Series is a mask or a list where columns are chosen, and a dict anywhere else.
    """
    if hasattr(value, "iloc") and value.ndim == 2:
        value = value.to_dict("index")
    if hasattr(value, "items") and (isinstance(value, Mapping) or name not in _COLUMN_CHOICES):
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
        ((form, items),) = value.items()
        return {"pairs": dict, "tuple": tuple, "set": set}[form](map(from_json, items))
    return list(map(from_json, value)) if isinstance(value, list) else value
