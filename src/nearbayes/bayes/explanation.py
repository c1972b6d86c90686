"""Naive Bayes explains itself by its prior and one term for each column."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearbayes.bayes.tables import BinsTable, CategoryTable, ColumnTable
from nearbayes.explanation.arithmetic import bracketed, ratio, written
from nearbayes.explanation.base import MOST_CLASSES, Explanation
from nearbayes.explanation.evidence import Part, evidence
from nearbayes.messages import say
from nearbayes.messages.page import Page, TextTable
from nearbayes.table.values import cell_text

if TYPE_CHECKING:
    from nearbayes.bayes.model import BayesModel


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

    def _parts(self) -> dict[str, Any]:
        case = self._case
        return {
            "log_prior": case.by_label(self._model.log_prior),
            "terms": [
                {"column": name, "value": value, "log_likelihood": case.by_label(terms)}
                for (name, value), terms in zip(case.values.items(), self._terms, strict=True)
            ],
        }

    def _reasons(self) -> Page:
        prior = Part(say("(prior)"), "", self._model.log_prior)
        return evidence(self._case, self._scores, self._terms, [prior])

    def _steps(self) -> Page:
        case, scores = self._case, self._scores
        counted = np.flatnonzero(self._terms.any(axis=1)).tolist()
        factors = self._factors(counted)
        exacts = [_product(own) for own in factors]
        products = list(map(written, exacts, scores.tolist()))
        ranking = case.ranking(scores)
        shown = ranking[:MOST_CLASSES]

        cells = [f"{name} = {cell_text(value)}" for name, value in case.values.items()]
        titles = [say("(prior)"), *(cells[at] for at in counted)]
        rows = [[title, *(factors[c][at].text for c in shown)] for at, title in enumerate(titles)]
        rows.append([say("(product)"), *(products[code] for code in shown)])
        page: Page = [
            say("Multiply each class's prior by the likelihood of each cell in that class:"),
            TextTable(["", *map(case.name, shown)], rows, "<>"),
        ]
        if len(counted) < len(cells):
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

    def _factors(self, columns: list[int]) -> list[list[_Factor]]:
        """For each class, its prior and then its likelihood in each of these columns."""
        model = self._model
        tables, priors = model.tables(), model.settings.priors or model.class_counts
        total, cells = sum(priors), np.append(self._case.row.numbers, self._case.row.codes)
        return [
            [
                _fraction(prior, total),
                *(
                    _likelihood(tables[at], cells[at], code, self._terms[at, code])
                    for at in columns
                ),
            ]
            for code, prior in enumerate(priors)
        ]


def _likelihood(table: ColumnTable, cell: float, code: int, log: float) -> _Factor:
    if not isinstance(table, CategoryTable):
        return _Factor(written(None, log), None)
    level = table.edges.searchsorted(cell) if isinstance(table, BinsTable) else int(cell)
    return _fraction(table.numerators[code, level], table.denominators[code])


def _fraction(top: float, bottom: float) -> _Factor:
    """Not reduced, so that the counts can be seen in it."""
    return _Factor(f"{top:.10g}/{bottom:.10g}".removesuffix("/1"), ratio(top, bottom))


def _product(factors: list[_Factor]) -> Fraction | None:
    exacts = [factor.exact for factor in factors if factor.exact is not None]
    return Fraction(math.prod(exacts)) if len(exacts) == len(factors) else None
