"""Users' arguments by label or by name, as the models' settings by code and as JSON."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nearbayes.errors import InputError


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
            f"{argument} has no entry for the class {absent[0]!r}{spare}. "
            "Spell each label as it is in y, in the same type."
        )
    return tuple(values.get(label, default) for label in labels)


def to_json(value: Any) -> Any:
    """Dicts become pairs, because JSON would turn the label 1 into "1"."""
    if hasattr(value, "items"):
        return {"pairs": [[to_json(key), to_json(item)] for key, item in value.items()]}
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str | int | float | None):
        return value
    return [to_json(item) for item in value] if np.iterable(value) else str(value)


def from_json(value: Any) -> Any:
    return dict(value["pairs"]) if isinstance(value, Mapping) else value
