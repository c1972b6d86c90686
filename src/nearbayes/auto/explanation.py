"""The blend explains itself by its members, its columns and the most similar rows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearbayes.auto.blend import log_softmax
from nearbayes.explanation.base import MOST_CLASSES, Explanation
from nearbayes.explanation.evidence import Part, evidence, signed
from nearbayes.explanation.neighbors import Voter, beside, described
from nearbayes.messages import say
from nearbayes.messages.layout import NOTHING, percent
from nearbayes.messages.page import Page, TextTable
from nearbayes.model.decision import decide

if TYPE_CHECKING:
    from nearbayes.auto.model import AutoModel


class Evidence(NamedTuple):
    """The scores, split two ways. Their softmax is the probabilities.

    scores = log_prior + members.sum(axis=1) = log_prior + columns.sum(axis=1) + neighbors
    """

    scores: np.ndarray  # (rows, classes)
    weights: np.ndarray  # (rows, members)
    members: np.ndarray  # (rows, members, classes), weights applied
    columns: np.ndarray  # (rows, columns, classes): the members that add up by column
    neighbors: np.ndarray  # (rows, classes): the others
    similar: list[list[Voter]]  # by the voting member of most weight


@dataclass(frozen=True, repr=False, eq=False)
class AutoExplanation(Explanation):
    """After the model, the fields are one row of `Evidence`."""

    _model: "AutoModel"
    _scores: np.ndarray
    _weights: np.ndarray
    _members: np.ndarray
    _columns: np.ndarray
    _neighbors: np.ndarray
    _similar: list[Voter]

    def _parts(self) -> dict[str, Any]:
        case, model = self._case, self._model
        return {
            "log_prior": case.by_label(model.known.log_prior),
            "members": [
                {"name": member.name, "weight": weight, "evidence": case.by_label(scores)}
                for member, weight, scores in zip(
                    model.members, self._weights.tolist(), self._members, strict=True
                )
            ],
            "terms": [
                {"column": name, "value": value, "evidence": case.by_label(scores)}
                for (name, value), scores in zip(case.values.items(), self._columns, strict=True)
            ],
            "neighbor_evidence": case.by_label(self._neighbors),
            "similar_rows": described(case, model.known.examples, self._similar),
        }

    def _reasons(self) -> Page:
        case, model = self._case, self._model
        winner, rival = case.ranking(self._scores)[:2]
        others = [
            Part(say("(similar rows)"), "", self._neighbors),
            Part(say("(prior)"), "", model.known.log_prior),
        ]

        def alone(evidence: np.ndarray) -> str:
            shares = np.exp(log_softmax(model.known.log_prior + evidence))
            return case.name(int(decide(shares, case.rule)))

        members = [
            [
                member.title(),
                f"{weight:.2f}",
                signed(scores[winner] - scores[rival]),
                alone(scores / weight) if weight else NOTHING,
            ]
            for member, weight, scores in zip(
                model.members, self._weights.tolist(), self._members, strict=True
            )
        ]
        return [
            *evidence(case, self._scores, self._columns, others),
            "",
            say("The same evidence, without the prior, by member of the blend:"),
            TextTable(
                [say("member"), say("weight"), say("evidence"), say("alone")], members, "<>><"
            ),
            "",
            say("The most similar training rows:"),
            *beside(
                case, model.known.examples, self._similar, model.column_facts["distance_share"]
            ),
        ]

    def _steps(self) -> Page:
        case, model = self._case, self._model
        shown = case.ranking(self._scores)[:MOST_CLASSES]
        titles = [say("(prior)"), *(m.title() for m in model.members), say("(total)")]
        parts = zip(titles, [model.known.log_prior, *self._members, self._scores], strict=True)
        rows = [[title, *map(signed, scores[shown])] for title, scores in parts]
        rows.append([say("probability"), *map(percent, case.probabilities[shown])])
        return [
            say(
                "Add each member's weighted evidence to the log prior. "
                "The probabilities are in proportion to exp(total):"
            ),
            TextTable(["", *map(case.name, shown)], rows, "<>"),
        ]
