"""The blend explains itself by its members, its columns and the most similar rows."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import NOTHING, percent
from nearbayes.core.messages.page import Page, TextTable
from nearbayes.models.decision import decide
from nearbayes.models.explanation.additive import Contribution, signed
from nearbayes.models.explanation.additive import contribution_table as evidence
from nearbayes.models.explanation.base import MAX_CLASSES, Explanation
from nearbayes.models.explanation.neighbors import Neighbor, neighbor_records, neighbor_table
from nearbayes.models.explanation.words import TextContributions, text_contributions
from nearbayes.models.losses import log_softmax

if TYPE_CHECKING:
    from nearbayes.models.auto.model import AutoModel


class Evidence(NamedTuple):
    """The scores, split two ways. Their softmax is the probabilities.

    scores = log_prior + members.sum(axis=1) = log_prior + columns.sum(axis=1) + neighbors
    """

    scores: np.ndarray  # (rows, classes)
    weights: np.ndarray  # (rows, members)
    members: np.ndarray  # (rows, members, classes), weights applied
    columns: np.ndarray  # (rows, columns, classes): the members that add up by column
    neighbors: np.ndarray  # (rows, classes): the others
    similar: list[list[Neighbor]]  # by the voting member of most weight
    similar_texts: list[list[Neighbor]]


@dataclass(frozen=True, repr=False, eq=False)
class AutoExplanation(Explanation):
    """After the model, the fields are one row of `Evidence`."""

    _model: "AutoModel"
    _scores: np.ndarray
    _weights: np.ndarray
    _members: np.ndarray
    _columns: np.ndarray
    _neighbors: np.ndarray
    _similar: list[Neighbor]
    _similar_texts: list[Neighbor]

    def _words(self) -> list[TextContributions]:
        case, reading = self._instance, self._model.reading
        if not reading:
            return []
        totals = self._columns[case.row.n_dense :]
        return text_contributions(
            case, self._scores, totals, partial(reading.token_evidence, case.row)
        )

    def _parts(self) -> dict[str, Any]:
        case, model = self._instance, self._model
        words = {own.name: own.as_json() for own in self._words()}
        similar = {"similar_rows": self._similar or self._similar_texts}
        similar |= {"similar_texts": self._similar_texts} if words else {}
        return {
            "log_prior": case.by_label(model.known.log_prior),
            "members": [
                {"name": name, "weight": weight, "evidence": case.by_label(scores)}
                for (name, _), weight, scores in zip(
                    model.roster(case.schema), self._weights.tolist(), self._members, strict=True
                )
            ],
            "terms": [
                {"column": name, "value": value, "evidence": case.by_label(scores)}
                | words.get(name, {})
                for (name, value), scores in zip(case.values.items(), self._columns, strict=True)
            ],
            "neighbor_evidence": case.by_label(self._neighbors),
            **{
                key: neighbor_records(case, model.known.examples, own)
                for key, own in similar.items()
            },
        }

    def _reasons(self) -> Page:
        case, model = self._instance, self._model
        winner, rival = case.ranking(self._scores)[:2]
        others = [
            Contribution(say("(similar rows)"), "", self._neighbors),
            Contribution(say("(prior)"), "", model.known.log_prior),
        ]

        def alone(evidence: np.ndarray) -> str:
            shares = np.exp(log_softmax(model.known.log_prior + evidence))
            return case.name(int(decide(shares, case.rule)))

        members = [
            [
                title,
                f"{weight:.2f}",
                signed(scores[winner] - scores[rival]),
                alone(scores / weight) if weight else NOTHING,
            ]
            for (_, title), weight, scores in zip(
                model.roster(case.schema), self._weights.tolist(), self._members, strict=True
            )
        ]
        page = [
            *evidence(case, self._scores, self._columns, others),
            *(block for words in self._words() for block in words.page()),
            "",
            say("The same evidence, without the prior, by member of the blend:"),
            TextTable(
                [say("member"), say("weight"), say("evidence"), say("alone")], members, "<>><"
            ),
        ]
        known, shares = model.known.examples, model.column_facts.get("distance_share", np.empty(0))
        if self._similar:
            listed = neighbor_table(
                case, known, self._similar, shares, with_texts=not self._similar_texts
            )
            page += ["", say("The most similar training rows:"), *listed]
        if self._similar_texts:
            listed = neighbor_table(case, known, self._similar_texts, shares)
            page += ["", say("The training rows with the most similar text:"), *listed]
        return page

    def _steps(self) -> Page:
        case, model = self._instance, self._model
        shown = case.ranking(self._scores)[:MAX_CLASSES]
        titles = [
            say("(prior)"),
            *(title for _, title in model.roster(case.schema)),
            say("(total)"),
        ]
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
