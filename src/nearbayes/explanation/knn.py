"""kNN explains itself by its neighbours."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearbayes.explanation.arithmetic import bracketed, short
from nearbayes.explanation.base import MOST_CLASSES, Case, Explanation
from nearbayes.explanation.neighbors import beside, described
from nearbayes.explanation.page import Page
from nearbayes.knn.evidence import Neighbor
from nearbayes.messages import say
from nearbayes.messages.layout import number
from nearbayes.table.rows import Rows


def explain(cases: list[Case], rows: Rows, threads: int) -> list[Explanation]:
    return list(map(KNNExplanation, cases, cases[0].classifier.model.evidence(rows, threads)))


@dataclass(frozen=True, repr=False, eq=False)
class KNNExplanation(Explanation):
    _neighbors: list[Neighbor]

    def _parts(self) -> dict[str, Any]:
        neighbors = described(self._case, self._neighbors)
        for neighbor in neighbors:
            costs = neighbor["costs"].tolist()
            neighbor["costs"] = dict(zip(self._case.values, costs, strict=True))
        return {"neighbors": neighbors}

    def _reasons(self) -> Page:
        costs = np.array([neighbor.costs for neighbor in self._neighbors])
        with np.errstate(all="ignore"):
            shares = np.nan_to_num(costs / costs.sum(axis=1, keepdims=True))
        shares[np.isinf(costs)] = 1
        page: Page = [
            say(
                "The nearest training rows (k = {k}), with each column's share of the distance:",
                k=self._case.classifier.model.k,
            ),
            *beside(self._case, self._neighbors, shares.sum(axis=0), shares),
        ]
        probabilities = self._case.probabilities
        if np.count_nonzero(probabilities >= probabilities.max() - 1e-12) > 1:
            page.append(say("A tied vote goes to the nearest class, then to the commonest."))
        return page

    def _steps(self) -> Page:
        case, nearest = self._case, self._neighbors[0]
        costs = " + ".join(number(cost, 4) for cost in nearest.costs if cost) or "0"
        formula = costs if case.classifier.model.metric.manhattan else f"√({costs})"
        page: Page = [
            say("The columns' costs give the distance to the nearest row:"),
            f"{formula} = {number(nearest.distance, 4)}",
            say("A class's probability is its share of the votes:"),
        ]
        total = bracketed(short(sum(neighbor.vote for neighbor in self._neighbors)))
        for code in case.ranking(case.probabilities)[:MOST_CLASSES]:
            if votes := [short(n.vote) for n in self._neighbors if n.label == code]:
                share = short(case.probabilities[code])
                page.append(
                    f"P({case.name(code)}) = {bracketed(' + '.join(votes))} / {total} = {share}"
                )
        return page
