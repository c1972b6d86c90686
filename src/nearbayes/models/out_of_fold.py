"""Cross-validation inside a fit: every choice that must not see its own training labels uses it.

`cross_validate` fits a model on each fold and scores that fold's validation rows. Its two halves,
`fit_folds` and `score_folds`, serve a caller that tunes the fold models together in between.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np

from nearbayes.core.errors import notices_collected
from nearbayes.core.messages import say
from nearbayes.core.threads import map_on_threads
from nearbayes.data.examples import Examples
from nearbayes.data.folds import inner_folds
from nearbayes.data.rows import Rows
from nearbayes.data.sampling import shuffle_by_content
from nearbayes.data.target import NumericTarget, Target
from nearbayes.models.losses import loss_for

if TYPE_CHECKING:
    from nearbayes.models.protocol import Model

FoldModel = TypeVar("FoldModel")  # whatever the caller fits on a fold


class Fold(NamedTuple):
    """Positions in the examples."""

    training: np.ndarray
    validation: np.ndarray

    @classmethod
    def of_all_rows(cls, n_rows: int) -> "Fold":
        """For the final model, so that `fit_folds` can fit it while it fits the others."""
        return cls(np.arange(n_rows), np.arange(0))


@dataclass(frozen=True, eq=False)
class OutOfFold(Generic[FoldModel]):
    """Predictions for training rows, each made by a model that was not fitted to that row.

    Its arrays hold the validation rows of the first fold, then those of the second, and so on.
    A pickle of it has their target but not their cells, so a model that keeps no rows may keep it.
    """

    target: Target
    scores: np.ndarray  # (rows, outputs); before blending, (rows, sources, outputs)
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    folds: tuple[Fold, ...] = ()  # none for leave-one-out, and after `without_models`
    models: tuple[FoldModel, ...] = ()  # one for each fold
    held_out: bool = True  # False if a row's group or time may have been in its training rows
    exact_responses: np.ndarray | None = None  # if they did not come from the scores
    kept_positions: np.ndarray | None = None  # `positions`, once the folds are gone
    spreads: np.ndarray | None = None  # as in `Predictions`
    rows: Rows | None = None  # the dense cells, for a numeric target's intervals

    @classmethod
    def of_responses(
        cls, validation: Examples, responses: np.ndarray, held_out: bool = True
    ) -> "OutOfFold[Any]":
        """For a model that can leave rows out without being fitted again."""
        assert validation.target is not None
        record = cls(validation.target, responses, validation.weights, validation.groups)
        rows = validation.rows.with_bags() if validation.is_regression else None
        return replace(record, held_out=held_out, rows=rows).with_responses(responses)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"rows": None}

    def __len__(self) -> int:
        return len(self.target)

    @property
    def labels(self) -> np.ndarray:
        return self.target.values

    @cached_property
    def responses(self) -> np.ndarray:
        if self.exact_responses is not None:
            return self.exact_responses
        return loss_for(self.target).link(self.scores)

    @property
    def positions(self) -> np.ndarray:
        """Where each row is in the examples."""
        if self.kept_positions is not None:
            return self.kept_positions
        return np.concatenate([fold.validation for fold in self.folds])

    def by_fold(self, array: np.ndarray) -> list[np.ndarray]:
        """Split an array that has an entry for each row, such as `scores`."""
        ends = np.cumsum([len(fold.validation) for fold in self.folds])
        return np.split(array, ends[:-1])

    def with_scores(self, scores: np.ndarray) -> "OutOfFold[FoldModel]":
        """The same rows with other raw scores, such as those of the blended sources."""
        return replace(self, scores=scores, exact_responses=None)

    def with_responses(self, responses: np.ndarray) -> "OutOfFold[FoldModel]":
        """They are kept as given, because a log and a softmax would lose how ties were broken."""
        if isinstance(self.target, NumericTarget):
            return replace(self, scores=responses, exact_responses=responses)
        with np.errstate(divide="ignore"):
            return replace(self, scores=np.log(responses), exact_responses=responses)

    def without_models(self) -> "OutOfFold[Any]":
        """Small enough for a fitted model to keep."""
        return replace(self, folds=(), models=())

    def unshuffled(self, order: np.ndarray) -> "OutOfFold[Any]":
        """For folds of `examples[order]`: without models, and with positions in `examples`."""
        return replace(self.without_models(), kept_positions=order[self.positions])


def cross_validate(
    examples: Examples,
    folds: Iterable[tuple[np.ndarray, np.ndarray]],
    fit: Callable[[Fold], FoldModel],
    score: Callable[[FoldModel, Fold], np.ndarray],
    threads: int = 1,
) -> OutOfFold[FoldModel] | None:
    """`score` gives the raw scores of a fold's validation rows. None if there are no folds."""
    folds = list(folds)
    return score_folds(examples, folds, fit_folds(folds, fit, threads), score, threads)


def fit_folds(
    folds: Iterable[tuple[np.ndarray, np.ndarray]],
    fit: Callable[[Fold], FoldModel],
    threads: int = 1,
) -> list[FoldModel]:
    return map_on_threads(fit, list(map(Fold._make, folds)), threads, say("Tuning"))


def score_folds(
    examples: Examples,
    folds: Iterable[tuple[np.ndarray, np.ndarray]],
    models: Sequence[FoldModel],
    score: Callable[[FoldModel, Fold], np.ndarray],
    threads: int = 1,
) -> OutOfFold[FoldModel] | None:
    """None if there are no folds, as when each class has only one row, group or time."""
    named_folds = tuple(map(Fold._make, folds))
    if not named_folds:
        return None
    pairs = list(zip(models, named_folds, strict=True))
    by_fold = map_on_threads(lambda pair: score(*pair), pairs, threads, say("Tuning"))
    scores = np.concatenate(by_fold)
    positions = np.concatenate([fold.validation for fold in named_folds])
    weights = None if examples.weights is None else examples.weights[positions]
    groups = None if examples.groups is None else examples.groups[positions]
    assert examples.target is not None
    target = examples.target[positions]
    rows = examples.rows.with_bags()[positions] if examples.is_regression else None
    return OutOfFold(target, scores, weights, groups, named_folds, tuple(models), rows=rows)


def cross_validate_model(
    model: "Model", examples: Examples, threads: int, size_factor: int = 1
) -> "OutOfFold[Model] | None":
    """Fit a whole model again on each fold, with the settings that it chose.

    The folds obey the groups and times. Their training positions are in a pseudo-random order, so
    the first few are a sample. `size_factor` is that of `inner_folds`.
    """
    order, keys = shuffle_by_content(examples, 0)
    folds = [
        Fold(order[training], order[validation])
        for training, validation in inner_folds(examples[order], keys, size_factor)
    ]

    def fit(fold: Fold) -> "Model":
        with notices_collected():  # The fit to all the rows has given them already.
            return model.settings_for(len(fold.training)).fit(examples[fold.training], threads)

    def responses(fold_model: "Model", fold: Fold) -> np.ndarray:
        return fold_model.responses(examples.rows[fold.validation], threads)

    def responses_and_spreads(fold_model: "Model", fold: Fold) -> np.ndarray:
        output = fold_model.predict(examples.rows[fold.validation], None, threads)
        if output.spreads is None:
            return output.responses
        return np.column_stack([output.responses, output.spreads])

    # One fold at a time, since each model uses the threads itself.
    models = fit_folds(folds, fit)
    if not examples.is_regression:
        record = score_folds(examples, folds, models, responses)
        return None if record is None else record.with_responses(record.scores)
    record = score_folds(examples, folds, models, responses_and_spreads)
    if record is None:
        return None
    predicted, spreads = np.hsplit(record.scores, [1])
    return replace(
        record.with_responses(predicted), spreads=spreads[:, 0] if spreads.size else None
    )
