"""How a frame's file was written, carried from `read_table` to the model that is fitted on it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import wraps
from inspect import getmembers, isfunction
from typing import Any

import numpy as np
import polars as pl

from nearbayes.cells.conventions import Conventions
from nearbayes.cells.inference import TypeInference, check_unit
from nearbayes.cells.names import find_columns
from nearbayes.core.errors import notify
from nearbayes.core.messages import say


@dataclass(frozen=True)
class Origin:
    conventions: Conventions
    guessed: list[str]  # the conventions that nothing in the file settled
    sizes: dict[str, list[float]]  # the `_magnitude_range` of each column that had a unit

    @classmethod
    def of(cls, frame: pl.DataFrame, inference: TypeInference) -> "Origin":
        ranges = {name: _magnitude_range(frame, name) for name in inference.conventions.units}
        sizes = {name: extremes for name, extremes in ranges.items() if extremes}
        return cls(inference.conventions, inference.guessed, sizes)

    @classmethod
    def carried_by(cls, frame: Any) -> "Origin | None":
        """Of a polars or pandas frame, if it came from `read_table`."""
        if isinstance(frame, pl.DataFrame):
            return getattr(frame, "origin", None)
        saved = frame.attrs.get("nearbayes")
        if not saved:
            return None
        return cls(Conventions(**saved["conventions"]), saved["guessed"], saved["sizes"])

    def without_converted_units(self, frame: Any) -> "Origin":
        """Numbers that have left their range were converted, so their unit is no longer known."""
        units = {}
        for name, (smallest, largest) in self.sizes.items():
            extremes = _magnitude_range(frame, name)
            if extremes and smallest <= extremes[0] and extremes[1] <= largest:
                units[name] = self.conventions.units[name]
        return replace(self, conventions=replace(self.conventions, units=units))

    def check_against(self, trained: Conventions) -> None:
        """Refuse a unit that differs from the model's, and warn of a guess that does."""
        units = self.conventions.units
        for trained_name, name in find_columns(list(trained.units), list(units)).items():
            check_unit(trained_name, [units[name]], trained.units[trained_name])
        for setting in self.guessed:
            trained_value = getattr(trained, setting)
            if trained_value not in (None, getattr(self.conventions, setting)):
                notify(
                    say(
                        "These rows were read with a guessed {setting}, and the model's is "
                        "{known!r}. Read them with read_table(path, like=model).",
                        setting=setting,
                        known=trained_value,
                    )
                )


def _magnitude_range(frame: Any, name: str) -> list[float]:
    """The smallest and largest absolute value of a column, leaving out 0. Empty if it has none."""
    if name not in frame.columns:
        return []
    values = frame[name].to_numpy()
    if values.dtype.kind not in "fiu":
        return []
    magnitudes = np.abs(values)
    magnitudes = magnitudes[magnitudes > 0]
    return [float(magnitudes.min()), float(magnitudes.max())] if len(magnitudes) else []


class ReadFrame(pl.DataFrame):
    """A polars frame that passes its `origin` on to every frame that its methods return."""

    origin: Origin | None = None

    def __init__(self, data: Any = None, origin: Origin | None = None, **settings: Any) -> None:
        super().__init__(data, **settings)
        self.origin = origin

    def __reduce__(self) -> tuple[Any, ...]:
        return ReadFrame, (pl.DataFrame(self), self.origin)


def _propagating_origin(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def wrapped(self: ReadFrame, /, *arguments: Any, **keywords: Any) -> Any:
        result = method(self, *arguments, **keywords)
        if isinstance(result, pl.DataFrame) and result is not self:
            return ReadFrame(result, self.origin)
        if method.__name__ == "to_pandas" and self.origin:
            result.attrs["nearbayes"] = asdict(self.origin)  # pandas saves these as JSON.
        return result

    return wrapped


for _name, _method in getmembers(pl.DataFrame, isfunction):
    if not _name.startswith("_") or _name == "__getitem__":
        setattr(ReadFrame, _name, _propagating_origin(_method))
