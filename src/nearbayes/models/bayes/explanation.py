"""Naive Bayes explained: its log prior and log likelihoods, and the textbook's multiplication."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.page import Page, TextTable
from nearbayes.data.decoding import cell_text
from nearbayes.models.bayes.family import BinnedDistribution, CategoricalDistribution, Distribution
from nearbayes.models.explanation.additive import AdditiveExplanation
from nearbayes.models.explanation.arithmetic import bracketed, exact_ratio, format_from_log
from nearbayes.models.explanation.base import MAX_CLASSES
from nearbayes.models.explanation.words import TokenContributions

if TYPE_CHECKING:
    from nearbayes.models.bayes.model import BayesModel

_MAX_WORDS = 20  # A longer text is one factor.


class _Factor(NamedTuple):
    text: str
    exact: Fraction | None  # None for a density


class _FactorRow(NamedTuple):
    title: str
    by_class: list[_Factor]


@dataclass(frozen=True, repr=False, eq=False)
class BayesExplanation(AdditiveExplanation):
    """The contributions are each column's log likelihoods."""

    _model: "BayesModel"

    _json_key = "log_likelihood"

    def _token_contributions(self, bag_index: int) -> TokenContributions:
        bag = self._instance.row.bags[bag_index]
        return self._model.bags[bag_index].token_contributions(bag)

    def _steps(self) -> Page:
        instance = self._instance
        scores = self._scores
        used_columns = np.flatnonzero(self._contributions.any(axis=1)).tolist()
        factor_rows = [self._prior_row(), *self._likelihood_rows(used_columns)]
        exact_products = [
            _exact_product([row.by_class[code] for row in factor_rows])
            for code in range(len(scores))
        ]
        products = list(map(format_from_log, scores.tolist(), exact_products))
        shown = instance.ranking(scores)[:MAX_CLASSES]

        rows = [[row.title, *(row.by_class[code].text for code in shown)] for row in factor_rows]
        rows.append([say("(product)"), *(products[code] for code in shown)])
        page: Page = [
            say("Multiply each class's prior by the likelihood of each cell in that class:"),
            TextTable(["", *map(instance.name, shown)], rows, "<>"),
        ]
        if len(used_columns) < len(instance.values):
            page.append(say("Blanks, unseen categories and constant columns are left out."))
        if scores.max() == -np.inf:
            return [*page, say("Every product is 0, so the priors are used as the probabilities.")]
        return [*page, "", *self._normalisation(products, exact_products, shown)]

    def _normalisation(
        self, products: list[str], exact_products: list[Fraction | None], shown: list[int]
    ) -> Page:
        instance = self._instance
        scores = self._scores
        exact_total = None
        if None not in exact_products:
            exact_total = sum(filter(None, exact_products), Fraction(0))
        total = format_from_log(np.logaddexp.reduce(scores), exact_total)
        addends = [products[code] for code in shown]
        if len(shown) < len(scores):
            addends.append("…")
        page: Page = [say("Divide each product by their sum:"), f"{' + '.join(addends)} = {total}"]
        for code in shown:
            result = f"{instance.responses[code]:.4g}"
            if not instance.responses[code]:  # It may only have underflowed.
                result = format_from_log(scores[code] - scores.max())
            exact_product = exact_products[code]
            if exact_total and exact_product:
                fraction = format_from_log(0, exact_product / exact_total)
                if "/" in fraction:
                    result = f"{fraction} ≈ {result}"
            quotient = f"{bracketed(products[code])} / {bracketed(total)}"
            page.append(f"P({instance.name(code)}) = {quotient} = {result}")
        return page

    def _prior_row(self) -> _FactorRow:
        """As rows over all rows, if that is what the priors are."""
        model = self._model
        if model.settings.priors:
            numerators = np.array(model.settings.priors)
        elif np.allclose(model.prior * model.class_counts.sum(), model.class_counts):
            numerators = model.class_counts
        else:
            numerators = model.prior
        factors = [_fraction(numerator, numerators.sum()) for numerator in numerators]
        return _FactorRow(say("(prior)"), factors)

    def _likelihood_rows(self, columns: list[int]) -> Iterator[_FactorRow]:
        row = self._instance.row
        distributions = self._model.distributions()
        cells = np.r_[row.numbers[0], row.codes[0], np.zeros(len(row.bags))]
        for column in columns:
            word_rows = self._word_rows(column - row.n_dense) if column >= row.n_dense else []
            if word_rows:
                yield from word_rows
                continue
            factors = [
                _likelihood(distributions[column], cells[column], code, log_likelihood)
                for code, log_likelihood in enumerate(self._contributions[column])
            ]
            name, value = self._cells[column]
            yield _FactorRow(f"{name} = {cell_text(value)}", factors)

    def _word_rows(self, bag_index: int) -> list[_FactorRow]:
        """One for each word, as a textbook multiplies them. None unless the text is short."""
        family = self._model.bags[bag_index]
        bag = self._instance.row.bags[bag_index]
        keys, counts = family.words_in(bag)
        if family.variant != "multinomial" or counts.sum() > _MAX_WORDS or (counts % 1).any():
            return []
        numerators, denominators = family.fractions(keys)
        rows = []
        for word, count, by_class in zip(bag.spellings(keys), counts, numerators, strict=True):
            fractions = map(_fraction, by_class, denominators)
            rows.append(_FactorRow(word, [_power(fraction, int(count)) for fraction in fractions]))
        return rows


def _likelihood(
    distribution: Distribution, cell: float, code: int, log_likelihood: float
) -> _Factor:
    if not isinstance(distribution, CategoricalDistribution):
        return _Factor(format_from_log(log_likelihood), None)
    if isinstance(distribution, BinnedDistribution):
        level = int(distribution.edges.searchsorted(cell))
    else:
        level = int(cell)
    return _fraction(distribution.numerators[code, level], distribution.denominators[code])


def _fraction(numerator: float, denominator: float) -> _Factor:
    """Not reduced, so that the counts can be seen in it."""
    text = f"{numerator:.10g}/{denominator:.10g}".removesuffix("/1")
    return _Factor(text, exact_ratio(numerator, denominator))


def _power(factor: _Factor, exponent: int) -> _Factor:
    text = factor.text if exponent == 1 else f"({factor.text})^{exponent}"
    return _Factor(text, None if factor.exact is None else factor.exact**exponent)


def _exact_product(factors: Sequence[_Factor]) -> Fraction | None:
    fractions = [factor.exact for factor in factors if factor.exact is not None]
    return Fraction(math.prod(fractions)) if len(fractions) == len(factors) else None
