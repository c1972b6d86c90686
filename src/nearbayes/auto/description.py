"""The blend describes itself by the weight of each member and each column."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from nearbayes.messages import layout, say
from nearbayes.messages.wording import value_range
from nearbayes.model.description import Description, Facts

if TYPE_CHECKING:
    from nearbayes.auto.model import AutoModel


@dataclass(frozen=True)
class AutoDescription(Description):
    model: "AutoModel"

    def choices(self) -> Facts:
        members = [
            {"name": member.name, "weight": weight, "k": None, "equally_good": None}
            | member.facts()
            for member, weight in zip(self.model.members, self.model.weights.tolist(), strict=True)
        ]
        return {"members": members}

    def choice_lines(self, width: int) -> list[str]:
        rows = [
            [
                member.title(),
                f"{facts['weight']:.2f}",
                str(facts["k"] or ""),
                value_range(*facts["equally_good"]) if facts["k"] else "",
            ]
            for member, facts in zip(self.model.members, self.choices()["members"], strict=True)
        ]
        header = [say("member"), say("weight"), "k", say("does equally well")]
        return layout.table(header, rows, "<>><")

    def column_facts(self) -> list[Facts]:
        figures = self.model.column_facts
        return [
            facts | {key: values[at] for key, values in figures.items()}
            for at, facts in enumerate(super().column_facts())
        ]

    def column_figures(self, column: Facts) -> dict[str, str]:
        return {
            say("in Bayes"): f"{column['bayes_weight']:.2f}",
            say("in distance"): layout.percent(column["distance_share"]),
        }
