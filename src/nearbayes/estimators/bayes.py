"""Naive Bayes as a scikit-learn classifier."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np

from nearbayes.cells.matching import column_position
from nearbayes.core.errors import InputError, notify
from nearbayes.core.messages import say
from nearbayes.core.messages.wording import quoted_list
from nearbayes.core.threads import thread_count
from nearbayes.data.audit.screening import ColumnOverrides, screen_identifiers
from nearbayes.data.encoder import level_maps
from nearbayes.data.labels import encode_labels
from nearbayes.data.schema import Schema
from nearbayes.estimators.arguments import by_class
from nearbayes.estimators.base import TableClassifier
from nearbayes.models.bayes.model import BayesModel
from nearbayes.models.bayes.settings import COUNTING, BayesSettings
from nearbayes.pipeline.dataset import Dataset
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.resources import needs_memory

_FAIR_BATCH = 100  # rows: in fewer, an ordinary category may never repeat


class NaiveBayesClassifier(TableClassifier):
    """Naive Bayes on numbers, categories, text and blanks, mixed in one model.

    Its weights are frequencies: a row of weight 2 counts as two rows, and one of 0 as none.
    It leaves out identifiers with a warning, and `left_out_` names them.

    Parameters
    ----------
    alpha : float
        Added to every count of a category, a bin or a word. 1 is Laplace smoothing; 0 is allowed.
    family : a name, or a dict of them by column name or position
        Number columns are "gaussian", "bins" or "kde", or are counts: "multinomial", "complement"
        or "bernoulli". Text and a sparse matrix are always counts, by default multinomial.
    n_bins : int
        The number of quantile bins, for "bins".
    priors : dict by label, or a list in the order of `classes_`
        Replaces the classes' shares of the training rows.
    ddof : float
        A variance is over n - ddof. 1 matches R; 0 matches scikit-learn.
    categorical : names, positions, a mask or "all"
        Columns to treat as categories although they hold numbers or sentences.
    text : names, positions, a mask or "all"
        Columns to read word by word, beside those that it finds to be text.
    use : names, positions, a mask or "all"
        Columns to keep although they look like identifiers.
    positive, threshold, costs, recall, precision, top, coverage
        The decision rule and the prediction sets: see `TableClassifier`.
    n_jobs : int
        Threads; -1 is all of them. It never changes an answer.
    """

    _kind = BayesSettings

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        family: str | Mapping[Any, str] = "gaussian",
        n_bins: int = 10,
        priors: Any = None,
        ddof: float = 1,
        categorical: Any = None,
        text: Any = None,
        use: Any = None,
        positive: Any = None,
        threshold: float | None = None,
        costs: Any = None,
        recall: float | None = None,
        precision: float | None = None,
        top: float | None = None,
        coverage: float | None = None,
        n_jobs: int | None = -1,
    ) -> None:
        self.alpha = alpha
        self.family = family
        self.n_bins = n_bins
        self.priors = priors
        self.ddof = ddof
        self.categorical = categorical
        self.text = text
        self.use = use
        self._keep_aim(positive, threshold, costs, recall, precision, top, coverage)
        self.n_jobs = n_jobs

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch, which may have one class only, or new classes and levels.

        The first batch fixes each column's kind, bin edges and bandwidth. `classes` is optional:
        it makes room in `classes_` for labels that have not come yet.
        """
        earlier, aim = getattr(self, "_classifier", None), self._candidate.aim
        if aim.targets:
            raise needs_memory(aim.targets[0])
        batch = self._prepare(X, y, sample_weight=sample_weight, known=earlier and earlier.schema)
        batch = batch.without_design()
        if classes is not None:
            batch = batch.among(encode_labels(classes)[0])
        if earlier is None:
            few_rows = len(batch.examples) < _FAIR_BATCH
            return self._fit(self._without_identifiers(batch, few_rows))
        batch = batch.among(earlier.classes)
        settings, model = (
            self._settings(batch.schema, batch.classes),
            cast(BayesModel, earlier.model),
        )
        if replace(settings, priors=None) != replace(model.settings, priors=None):
            raise InputError(
                say(
                    "The parameters were changed after the first batch, and partial_fit cannot "
                    "follow. Set them back, or start again with `fit`."
                )
            )
        class_map = np.searchsorted(batch.classes, earlier.classes)
        model = replace(model, settings=replace(settings, priors=None)).recoded(
            class_map,
            len(batch.classes),
            level_maps(earlier.schema, batch.schema),
            batch.schema.level_counts,
            settings.priors,
        )
        examples, threads = batch.examples, thread_count(self.n_jobs)
        model = model.updated(examples, threads)
        memory = earlier.memory.extended(examples, earlier.schema, batch.schema, class_map, threads)
        fitted = FittedModel(batch.schema, batch.classes, model, memory=memory)
        return self._finish(self._candidate.ruled(fitted, batch, 1))

    @property
    def left_out_(self) -> dict[str, str]:
        """The reason for each column that was left out, by name."""
        return {column.name: column.reason for column in self._fitted().schema.left_out}

    def _columns_for(self, training: Dataset) -> Dataset:
        return self._without_identifiers(training.without_design(), few_rows=False)

    def _without_identifiers(self, training: Dataset, few_rows: bool) -> Dataset:
        overrides = ColumnOverrides(self.use, categorical=self.categorical)
        training = training.with_texts(overrides)
        left_out = screen_identifiers(training.schema, training.examples.rows, overrides, few_rows)
        if not left_out:
            return training
        names = quoted_list([column.name for column in left_out], 10)
        if len(left_out) == len(training.schema.columns):
            raise InputError(
                say(
                    "No column is left to learn from ({reasons}). Keep one with --use (`use` in "
                    "Python), or if it holds words, learn from them with --text (`text`).",
                    reasons=f"{names}: {left_out[0].reason}",
                )
            )
        notify(
            say(
                "Left out {names}: {reason}. To keep a column, name it in --use "
                "(in Python, `use`).",
                names=names,
                reason=left_out[0].reason,
            )
        )
        return training.without(left_out)

    def _settings(self, schema: Schema, classes: np.ndarray) -> BayesSettings:
        return BayesSettings(
            alpha=self.alpha,
            family=self._families(schema),
            n_bins=self.n_bins,
            priors=self._priors(classes),
            ddof=self.ddof,
        )

    def _priors(self, classes: np.ndarray) -> Any:
        priors = by_class(self.priors, classes, "priors")
        if hasattr(self.priors, "items") and len(priors) < len(self.priors):
            # Some classes have not come yet, or are not in this fold. The others keep their odds.
            BayesSettings(priors=tuple(dict(self.priors).values()))
            return tuple(share / (sum(priors) or 1) for share in priors)
        return priors

    def _families(self, schema: Schema) -> str | tuple[str, ...]:
        if self.family in ("bins", "kde") and schema.shape(0).bags == ("sparse",):
            raise InputError(
                say("A sparse matrix holds counts. Give it multinomial, complement or bernoulli.")
            )
        if not isinstance(self.family, Mapping):
            return self.family
        families = dict.fromkeys((column.name for column in schema.number_columns), "gaussian")
        bags = dict.fromkeys((column.name for column in schema.bag_columns), "multinomial")
        families |= bags
        for column, family in self.family.items():
            name = schema.inputs[column_position(column, schema.inputs, "family")]
            if name in (column.name for column in schema.category_columns):
                raise InputError(
                    say(
                        "family names {name!r}, which is a category column. Name only number "
                        "columns.",
                        name=name,
                    )
                )
            if name in bags and family not in COUNTING:
                raise InputError(
                    say(
                        "{name!r} is text. Give it multinomial, complement or bernoulli.", name=name
                    )
                )
            families |= (
                {name: family} if name in families else {}
            )  # The audit may have left it out.
        return tuple(families.values())
