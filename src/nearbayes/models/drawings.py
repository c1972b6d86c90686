"""What a model that is a sum of terms gives a chart to draw. Evidence is in log odds."""

from typing import NamedTuple

import numpy as np


class Curve(NamedTuple):
    """One column's evidence: over ranges between `edges`, or else for each of the `bands`."""

    name: str
    is_date: bool
    edges: np.ndarray | None
    bands: list[str]
    evidence: np.ndarray  # (ranges or bands, the classes drawn)


class Interaction(NamedTuple):
    names: list[str]
    bands: list[list[str]]  # for each column
    label: str  # the class drawn
    evidence: np.ndarray  # an axis for each column; NaN where there are no rows


class Drawings(NamedTuple):
    classes: list[str]  # those that the curves are drawn for
    curves: list[Curve]  # strongest first
    interactions: list[Interaction]
