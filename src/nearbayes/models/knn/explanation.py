"""kNN explains itself by its neighbours."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import number, percent
from nearbayes.core.messages.page import Page
from nearbayes.models.explanation.arithmetic import bracketed, format_fraction
from nearbayes.models.explanation.base import MAX_CLASSES, Explanation
from nearbayes.models.explanation.neighbors import Neighbor, neighbor_records, neighbor_table

if TYPE_CHECKING:
    from nearbayes.models.knn.model import KNNModel


@dataclass(frozen=True, repr=False, eq=False)
class KNNExplanation(Explanation):
    _model: "KNNModel"
    _neighbors: list[Neighbor]

    @property
    def _costs(self) -> np.ndarray:
        return self._model.costs(self._instance.row, self._neighbors)

    def _parts(self) -> dict[str, Any]:
        neighbors = neighbor_records(self._instance, self._model.examples, self._neighbors)
        for neighbor, costs in zip(neighbors, self._costs.tolist(), strict=True):
            neighbor["costs"] = dict(zip(self._instance.values, costs, strict=True))
        return {"neighbors": neighbors}

    def _reasons(self) -> Page:
        costs = self._costs
        with np.errstate(all="ignore"):
            shares = np.nan_to_num(costs / costs.sum(axis=1, keepdims=True))
        shares[np.isinf(costs)] = 1
        heading = say(
            "The nearest training rows (k = {k}), with each column's share of the distance:",
            k=self._model.k,
        )
        if costs.shape[1] == 1:
            heading = say("The nearest training rows (k = {k}):", k=self._model.k)
        page: Page = [
            heading,
            *neighbor_table(
                self._instance, self._model.examples, self._neighbors, shares.sum(axis=0), shares
            ),
        ]
        case, probabilities = self._instance, self._instance.probabilities
        if case.focus != case.prediction:
            said = {"label": case.name(case.focus), "share": percent(probabilities[case.focus])}
            page += ["", say("{label} has {share} of the votes. Its nearest rows:", **said)]
            nearest = self._model.nearest_of(case.row, case.focus, self._neighbors)
            page += neighbor_table(case, self._model.examples, nearest, shares.sum(axis=0))
        if np.count_nonzero(probabilities >= probabilities.max() - 1e-12) > 1:
            page.append(say("A tied vote goes to the nearest class, then to the commonest."))
        return page

    def _steps(self) -> Page:
        case, nearest = self._instance, self._neighbors[0]
        costs = " + ".join(number(cost, 4) for cost in self._costs[0] if cost) or "0"
        formula = f"√({costs})" if self._model.metric.name == "euclidean" else costs
        page: Page = [
            say("The columns' costs give the distance to the nearest row:"),
            f"{formula} = {number(nearest.distance, 4)}",
            say("A class's probability is its share of the votes:"),
        ]
        total = bracketed(format_fraction(sum(neighbor.vote for neighbor in self._neighbors)))
        for code in case.ranking(case.probabilities)[:MAX_CLASSES]:
            if votes := [format_fraction(n.vote) for n in self._neighbors if n.label == code]:
                share = format_fraction(case.probabilities[code])
                page.append(
                    f"P({case.name(code)}) = {bracketed(' + '.join(votes))} / {total} = {share}"
                )
        return page
