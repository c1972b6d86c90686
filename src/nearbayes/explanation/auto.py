"""The blend explains itself by its members, its columns and the most similar rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearbayes.auto.neighbors import SimilarRow
from nearbayes.explanation.base import MOST_CLASSES, Case, Explanation
from nearbayes.explanation.evidence import Part, evidence, signed
from nearbayes.explanation.neighbors import beside, described
from nearbayes.explanation.page import Grid, Page
from nearbayes.messages import say
from nearbayes.messages.layout import NOTHING, percent
from nearbayes.messages.wording import member_title
from nearbayes.table.rows import Rows


def explain(cases: list[Case], rows: Rows, threads: int) -> list[Explanation]:
    found = cases[0].classifier.model.evidence(rows, threads)
    parts = found.scores, found.members, found.columns, found.neighbors, found.similar
    return list(map(AutoExplanation, cases, *parts))


@dataclass(frozen=True, repr=False, eq=False)
class AutoExplanation(Explanation):
    """The fields are one row of `auto.model.Evidence`."""

    _scores: np.ndarray
    _members: np.ndarray
    _columns: np.ndarray
    _neighbors: np.ndarray
    _similar: list[SimilarRow]

    def _parts(self) -> dict[str, Any]:
        case, model = self._case, self._case.classifier.model
        return {
            "log_prior": case.by_label(model.log_prior),
            "members": [
                {"name": member.name, "weight": member.weight, "evidence": case.by_label(scores)}
                for member, scores in zip(model.members, self._members, strict=True)
            ],
            "terms": [
                {"column": name, "value": value, "evidence": case.by_label(scores)}
                for (name, value), scores in zip(case.values.items(), self._columns, strict=True)
            ],
            "neighbor_evidence": case.by_label(self._neighbors),
            "similar_rows": described(case, self._similar),
        }

    def _reasons(self) -> Page:
        case, model = self._case, self._case.classifier.model
        winner, rival = case.ranking(self._scores)[:2]
        others = [
            Part(say("(similar rows)"), "", self._neighbors),
            Part(say("(prior)"), "", model.log_prior),
        ]
        members = [
            [
                member_title(member.name),
                f"{member.weight:.2f}",
                signed(scores[winner] - scores[rival]),
                case.name((model.log_prior * member.weight + scores).argmax())
                if member.weight
                else NOTHING,
            ]
            for member, scores in zip(model.members, self._members, strict=True)
        ]
        return [
            *evidence(case, self._scores, self._columns, others),
            "",
            say("The same evidence, without the prior, by member of the blend:"),
            Grid([say("member"), say("weight"), say("evidence"), say("alone")], members, "<>><"),
            "",
            say("The most similar training rows:"),
            *beside(case, self._similar, model.column_weights[1]),
        ]

    def _steps(self) -> Page:
        case, model = self._case, self._case.classifier.model
        shown = case.ranking(self._scores)[:MOST_CLASSES]
        titles = [say("(prior)"), *(member_title(m.name) for m in model.members), say("(total)")]
        parts = zip(titles, [model.log_prior, *self._members, self._scores], strict=True)
        rows = [[title, *map(signed, scores[shown])] for title, scores in parts]
        rows.append([say("probability"), *map(percent, case.probabilities[shown])])
        return [
            say(
                "Add each member's weighted evidence to the log prior. "
                "The probabilities are in proportion to exp(total):"
            ),
            Grid(["", *map(case.name, shown)], rows, "<>"),
        ]
