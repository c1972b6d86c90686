"""The blend describes itself by the weight of each member and each column."""

from dataclasses import dataclass
from itertools import zip_longest
from typing import TYPE_CHECKING

import numpy as np

from nearbayes.core.messages import layout, say
from nearbayes.core.messages.wording import value_range
from nearbayes.models.description import Description, Facts

if TYPE_CHECKING:
    from nearbayes.models.auto.model import AutoModel


@dataclass(frozen=True)
class AutoDescription(Description):
    model: "AutoModel"

    def choices(self) -> Facts:
        model, reading = self.model, self.model.reading
        weights = np.append(model.weights, reading.member_weights if reading else []).tolist()
        facts = (member.facts() for member in model.members)
        each = zip_longest(model.roster(self.subject.schema), weights, facts)
        unknown = {"k": None, "equally_good": None}
        return {
            "members": [{"name": n, "weight": w} | unknown | (own or {}) for (n, _), w, own in each]
        }

    def choice_lines(self, width: int) -> list[str]:
        rows = [
            [
                title,
                f"{facts['weight']:.2f}",
                str(facts["k"] or ""),
                value_range(*facts["equally_good"]) if facts["k"] else "",
            ]
            for (_, title), facts in zip(
                self.model.roster(self.subject.schema), self.choices()["members"], strict=True
            )
        ]
        header = [say("member"), say("weight"), "k", say("does equally well")]
        shown = 4 if any(row[2] for row in rows) else 2
        return layout.table(header[:shown], [row[:shown] for row in rows], "<>><"[:shown])

    def column_facts(self) -> list[Facts]:
        figures = self.model.column_facts
        return [
            facts | {key: values[at] for key, values in figures.items() if at < len(values)}
            for at, facts in enumerate(super().column_facts())
        ]

    def text_facts(self, at: int) -> Facts:
        return self.model.reading.facts(at) if self.model.reading else {}

    def column_figures(self, column: Facts) -> dict[str, str]:
        return {
            say("in Bayes"): f"{column['bayes_weight']:.2f}",
            say("in distance"): layout.percent(column["distance_share"]),
        }
