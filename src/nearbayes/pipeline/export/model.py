"""What every export is made from: the formula, the decision rule, and how levels are spelled."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nearbayes.cells.column import MISSING_VALUES
from nearbayes.cells.levels import level_key
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.data.schema import Column
from nearbayes.models.decision import THRESHOLD_TOLERANCE
from nearbayes.models.formula import Formula
from nearbayes.models.intervals.model import IntervalFormula
from nearbayes.models.losses import HalfSquaredError
from nearbayes.models.points import PointScale
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.reasons import checked_count

BLANK_LEVEL = -1
UNSEEN_LEVEL = -2
FORBIDDEN_SCORE = -1e300  # replaces the score of a class that the decision rule does not allow
MAX_EXACT_INTEGER = 2**53  # Past this, one double stands for several integers.
UNKNOWN_CELLS = "unknown_cells"  # the output that names the cells that could not be read


@dataclass(frozen=True)
class ExportedModel:
    fitted: FittedModel
    formula: Formula
    n_reasons: int = 0

    @classmethod
    def of(cls, fitted: FittedModel, reasons: object = None) -> "ExportedModel":
        schema = fitted.schema
        if schema.bag_columns:
            message = say(
                "An export cannot carry text, vectors or a sparse matrix, and this model reads "
                "{name!r}. Predict with the model file instead.",
                name=schema.bag_columns[0].name,
            )
            if schema.dense_columns:
                message += say(" Or fit again without that column (--ignore).")
            raise InputError(message)
        formula = fitted.model.formula()
        return cls(fitted, formula, 0 if reasons is None else checked_count(fitted, reasons))

    @property
    def is_regression(self) -> bool:
        return self.fitted.schema.is_regression

    @property
    def nonnegative(self) -> bool:
        """Whether a negative prediction is raised to 0."""
        loss = self.fitted.model.loss
        return isinstance(loss, HalfSquaredError) and loss.nonnegative

    @cached_property
    def intervals(self) -> IntervalFormula:
        """Of a regressor."""
        assert self.fitted.coverage
        return self.fitted.interval_model().formula(self.fitted.coverage)

    @property
    def positive(self) -> int | None:
        return self.fitted.positive

    @property
    def points(self) -> PointScale | None:
        return self.fitted.rule.points if self.fitted.rule else None

    @property
    def has_points_by_term(self) -> bool:
        """Only with two classes is a score the sum of its terms' points."""
        return self.points is not None and len(self.fitted.classes) == 2

    @property
    def min_confidence(self) -> float | None:
        """A row whose likeliest class has a lower probability gets no prediction."""
        rule = self.fitted.rule
        if rule is None or rule.min_confidence is None:
            return None
        return rule.min_confidence - THRESHOLD_TOLERANCE

    @property
    def columns(self) -> tuple[Column, ...]:
        """In the formula's order: numbers and dates, then categories."""
        return self.fitted.schema.encoded_columns

    @property
    def labels(self) -> list[Any]:
        """Numbers and booleans keep their type. Any other label becomes text."""
        classes = self.fitted.classes
        return classes.tolist() if classes.dtype.kind in "biuf" else self.fitted.class_names

    @property
    def threshold(self) -> tuple[int, float] | None:
        """The positive class, and the probability from which it is predicted."""
        rule = self.fitted.rule
        if rule is None or rule.threshold is None:
            return None
        return rule.positive or 0, rule.threshold - THRESHOLD_TOLERANCE

    @property
    def costs(self) -> tuple[np.ndarray, float] | None:
        """The costs by (true class, prediction), and the tolerance within which two tie."""
        rule = self.fitted.rule
        if rule is None or rule.costs is None or self.threshold:
            return None
        return rule.costs, THRESHOLD_TOLERANCE * float(rule.costs.max())

    @property
    def blank_words(self) -> tuple[str, ...]:
        missing = self.fitted.schema.conventions.missing
        return ("", *(MISSING_VALUES if missing is None else missing))

    @property
    def blank_numbers(self) -> list[float]:
        """The numbers that stood for a blank in the training file, such as -999."""
        numbers = map(_parse_number, self.blank_words)
        return [number for number in numbers if np.isfinite(number)]

    def header(self, name: str) -> str:
        """A column's name in the training file, and so in a database that has loaded the file."""
        return self.fitted.schema.conventions.headers.get(name, name)

    def training_range(self, column: int) -> tuple[float, float]:
        """The lowest and highest training value of a number or date column."""
        moments = self.fitted.training_summary().pooled
        return float(moments.low[column]), float(moments.high[column])

    def spellings(self, column: int) -> "LevelSpellings":
        return LevelSpellings(self.columns[column], self.blank_words)


@dataclass(frozen=True)
class LevelSpellings:
    """Lookup tables from a cell to its level's code, for a program that cannot run our matcher.

    The column's matcher decides every entry, so an export reads a listed cell as `predict` does.
    """

    column: Column
    blank_words: tuple[str, ...]

    def code(self, text: str) -> int:
        if text in self.blank_words and text not in self.column.level_codes:
            return BLANK_LEVEL
        code = self.column.matcher.code(text)
        return code if code >= 0 else UNSEEN_LEVEL

    @cached_property
    def by_text(self) -> dict[str, int]:
        """The levels, their usual variants (some of which may be unseen), and the blanks."""
        boolean_words = [key for key in self.column.matcher.boolean_codes if isinstance(key, str)]
        texts: list[str] = []
        for level in (*self.column.levels, *boolean_words):
            texts.extend(_variants(level))
        texts.extend(self.blank_words)
        return {text: self.code(text) for text in texts}

    @cached_property
    def by_float64(self) -> dict[float, int]:
        """For a cell that is stored as a double."""
        return self._by_number(float)

    @cached_property
    def by_float32(self) -> dict[float, int]:
        """For a cell that is stored as a 32-bit float. Empty if six digits spell every level."""
        if all(value == float(f"{value:.6g}") for value in self.by_float64):
            return {}
        return self._by_number(lambda value: float(np.float32(value)))

    @cached_property
    def ambiguous_numbers(self) -> list[float]:
        """The numbers that several levels spell, as "1.1" and "1.10" do."""
        return [value for value, code in self.by_float64.items() if code == UNSEEN_LEVEL]

    def _by_number(self, as_stored: Callable[[float], float]) -> dict[float, int]:
        matcher = self.column.matcher
        known = set(matcher.numbers())
        candidates = defaultdict(set)
        with np.errstate(over="ignore"):
            for value in matcher.numbers():
                candidates[as_stored(value)].add(matcher.code(value))
            for level, code in self.column.level_codes.items():
                value = _parse_number(level)
                if value in known:
                    candidates[as_stored(value)].add(code)
        return {
            value: unique_code(codes) for value, codes in candidates.items() if np.isfinite(value)
        }


def unique_code(codes: set[int]) -> int:
    """The one level among the candidates. None or several make the cell unseen."""
    return min(codes) if len(codes) == 1 and min(codes) >= 0 else UNSEEN_LEVEL


def _parse_number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def _variants(level: str) -> Iterator[str]:
    """How a database may spell a level: in another case, as a float, or as a time stamp."""
    for text in (level, unicodedata.normalize("NFKC", level), level_key(level)):
        yield from (text, text.lower(), text.upper(), text.title(), text.capitalize())
    if level.removeprefix("-").isdecimal():
        yield f"{level}.0"
    midnight = f"{level} 00:00:00"
    if level_key(midnight) == level and "-" in level[1:]:
        yield midnight
