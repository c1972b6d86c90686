"""Naive Bayes explains itself by its prior and one term for each column."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.page import Page, TextTable
from nearbayes.data.values import cell_text
from nearbayes.models.bayes.tables import BinsTable, CategoryTable, ColumnTable
from nearbayes.models.explanation.additive import Contribution, contribution_table
from nearbayes.models.explanation.arithmetic import bracketed, ratio, written
from nearbayes.models.explanation.base import MAX_CLASSES, Explanation
from nearbayes.models.explanation.words import TextContributions, text_contributions

if TYPE_CHECKING:
    from nearbayes.models.bayes.model import BayesModel

_MOST_WORDS = 20


class _Factor(NamedTuple):
    text: str
    exact: Fraction | None


@dataclass(frozen=True, repr=False, eq=False)
class BayesExplanation(Explanation):
    _model: "BayesModel"
    _terms: np.ndarray  # (columns, classes)

    @property
    def _scores(self) -> np.ndarray:
        return self._model.log_prior + self._terms.sum(axis=0)

    def _words(self) -> list[TextContributions]:
        row, bags = self._instance.row, self._model.bags
        totals = self._terms[row.n_dense :]
        return text_contributions(
            self._instance, self._scores, totals, lambda at: bags[at].token_evidence(row.bags[at])
        )

    def _parts(self) -> dict[str, Any]:
        case, words = (
            self._instance,
            {own.name: own.as_json("log_likelihood") for own in self._words()},
        )
        return {
            "log_prior": case.by_label(self._model.log_prior),
            "terms": [
                {"column": name, "value": value, "log_likelihood": case.by_label(terms)}
                | words.get(name, {})
                for (name, value), terms in zip(case.values.items(), self._terms, strict=True)
            ],
        }

    def _reasons(self) -> Page:
        prior = Contribution(say("(prior)"), "", self._model.log_prior)
        marked = (block for words in self._words() for block in words.page())
        return [*contribution_table(self._instance, self._scores, self._terms, [prior]), *marked]

    def _steps(self) -> Page:
        case, scores = self._instance, self._scores
        counted = np.flatnonzero(self._terms.any(axis=1)).tolist()
        titles, lines = zip(*self._factors(counted), strict=True)
        factors = list(zip(*lines, strict=True))
        exacts = [_product(own) for own in factors]
        products = list(map(written, exacts, scores.tolist()))
        ranking = case.ranking(scores)
        shown = ranking[:MAX_CLASSES]

        rows = [[title, *(factors[c][at].text for c in shown)] for at, title in enumerate(titles)]
        rows.append([say("(product)"), *(products[code] for code in shown)])
        page: Page = [
            say("Multiply each class's prior by the likelihood of each cell in that class:"),
            TextTable(["", *map(case.name, shown)], rows, "<>"),
        ]
        if len(counted) < len(case.values):
            page.append(say("Blanks, unseen categories and constant columns add nothing."))
        if scores.max() == -np.inf:
            return [*page, say("Every product is 0, so the priors stand.")]

        total = None if None in exacts else sum(filter(None, exacts), Fraction(0))
        whole = written(total, np.logaddexp.reduce(scores))
        addends = [products[code] for code in shown] + ["…"] * (len(shown) < len(ranking))
        page += ["", say("Divide each product by their sum:"), f"{' + '.join(addends)} = {whole}"]
        for code in shown:
            share, exact = case.probabilities[code], exacts[code]
            answer = f"{share:.4g}" if share else written(None, scores[code] - scores.max())
            if total and exact and "/" in (fraction := written(exact / total, 0)):
                answer = f"{fraction} ≈ {answer}"
            quotient = f"{bracketed(products[code])} / {bracketed(whole)}"
            page.append(f"P({case.name(code)}) = {quotient} = {answer}")
        return page

    def _factors(self, columns: list[int]) -> Iterator[tuple[str, list[_Factor]]]:
        """A title and each class's factor: for the prior, then for each of these columns."""
        model, row, values = self._model, self._instance.row, list(self._instance.values.items())
        tables, cells = model.tables(), np.r_[row.numbers[0], row.codes[0], [0] * len(row.bags)]
        counts = model.class_counts
        priors = counts if np.allclose(model.prior * counts.sum(), counts) else model.prior
        priors = np.array(model.settings.priors or priors)
        yield say("(prior)"), [_fraction(prior, priors.sum()) for prior in priors]
        for at in columns:
            if at >= row.n_dense and (by_word := self._word_factors(at - row.n_dense)):
                yield from by_word
                continue
            logs = enumerate(self._terms[at])
            factors = [_likelihood(tables[at], cells[at], code, log) for code, log in logs]
            yield f"{values[at][0]} = {cell_text(values[at][1])}", factors

    def _word_factors(self, at: int) -> list[tuple[str, list[_Factor]]]:
        """As a textbook multiplies them, if the text is short."""
        own, bag = self._model.bags[at], self._instance.row.bags[at]
        keys, counts = own.words_in(bag)
        if own.family != "multinomial" or counts.sum() > _MOST_WORDS or (counts % 1).any():
            return []
        tops, bottoms = own.fractions(keys)
        return [
            (
                word,
                [_power(_fraction(*pair), int(count)) for pair in zip(top, bottoms, strict=True)],
            )
            for word, count, top in zip(bag.spellings(keys), counts, tops, strict=True)
        ]


def _power(factor: _Factor, times: int) -> _Factor:
    text = factor.text if times == 1 else f"({factor.text})^{times}"
    return _Factor(text, factor.exact and factor.exact**times)


def _likelihood(table: ColumnTable, cell: float, code: int, log: float) -> _Factor:
    if not isinstance(table, CategoryTable):
        return _Factor(written(None, log), None)
    level = table.edges.searchsorted(cell) if isinstance(table, BinsTable) else int(cell)
    return _fraction(table.numerators[code, level], table.denominators[code])


def _fraction(top: float, bottom: float) -> _Factor:
    """Not reduced, so that the counts can be seen in it."""
    return _Factor(f"{top:.10g}/{bottom:.10g}".removesuffix("/1"), ratio(top, bottom))


def _product(factors: Sequence[_Factor]) -> Fraction | None:
    exacts = [factor.exact for factor in factors if factor.exact is not None]
    return Fraction(math.prod(exacts)) if len(exacts) == len(factors) else None
