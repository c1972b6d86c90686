"""How a frame's file was written, carried from `read_table` to the model that is fitted on it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import wraps
from inspect import getmembers, isfunction
from typing import Any

import numpy as np
import polars as pl

from nearbayes.cells.inference import Conventions, TypeInference, check_unit
from nearbayes.cells.matching import find_columns
from nearbayes.core.errors import notify
from nearbayes.core.messages import say


@dataclass(frozen=True)
class Origin:
    conventions: Conventions
    guessed: list[str]  # the conventions that nothing in the file settled
    sizes: dict[str, list[float]]  # the least and greatest in each column that had a unit

    @classmethod
    def of(cls, frame: pl.DataFrame, plan: TypeInference) -> "Origin":
        sizes = {name: _sizes(frame, name) for name in plan.conventions.units}
        return cls(plan.conventions, plan.guessed, {n: s for n, s in sizes.items() if s})

    @classmethod
    def carried_by(cls, frame: Any) -> "Origin | None":
        if isinstance(frame, pl.DataFrame):
            return getattr(frame, "origin", None)
        state = frame.attrs.get("nearbayes")
        return state and cls(**state | {"conventions": Conventions(**state["conventions"])})

    def without_rewritten(self, frame: Any) -> "Origin":
        """Numbers that have left their range were converted, so their unit is no longer known."""
        units = {}
        for name, (least, greatest) in self.sizes.items():
            if (now := _sizes(frame, name)) and least <= now[0] <= now[1] <= greatest:
                units[name] = self.conventions.units[name]
        return replace(self, conventions=replace(self.conventions, units=units))

    def compare(self, trained: Conventions) -> None:
        """Refuse another unit than the model's, and warn of a guess that differs from its way."""
        units = self.conventions.units
        for name, own in find_columns(list(trained.units), list(units)).items():
            check_unit(name, [units[own]], trained.units[name])
        for name in self.guessed:
            if (known := getattr(trained, name)) not in (None, getattr(self.conventions, name)):
                notify(
                    say(
                        "These rows were read with a guessed {setting}, and the model's is "
                        "{known!r}. Read them with read_table(path, like=model).",
                        setting=name,
                        known=known,
                    )
                )


def _sizes(frame: Any, name: str) -> list[float]:
    """The least and greatest size of a column's numbers but 0. Empty if it has none."""
    values = frame[name].to_numpy() if name in frame.columns else np.empty(0)
    sizes = np.abs(values[np.abs(values) > 0]) if values.dtype.kind in "fiu" else []
    return [float(np.min(sizes)), float(np.max(sizes))] if len(sizes) else []


class ReadFrame(pl.DataFrame):
    """A polars frame that hands its `origin` on to every frame that its methods return."""

    origin: Origin | None = None

    def __init__(self, data: Any = None, origin: Origin | None = None, **settings: Any) -> None:
        super().__init__(data, **settings)
        self.origin = origin

    def __reduce__(self) -> tuple[Any, ...]:
        return ReadFrame, (pl.DataFrame(self), self.origin)


def _handing_on(method: Callable[..., Any]) -> Callable[..., Any]:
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
        setattr(ReadFrame, _name, _handing_on(_method))
