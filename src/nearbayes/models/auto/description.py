"""What `show` says of the ensemble: the weight of each member, and of each column."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from nearbayes.core.messages import layout, say
from nearbayes.core.messages.wording import value_range
from nearbayes.models.description import Description, Facts

if TYPE_CHECKING:
    from nearbayes.models.auto.model import AutoModel


@dataclass(frozen=True)
class AutoDescription(Description):
    model: "AutoModel"

    def choices(self) -> Facts:
        model = self.model
        weights = model.weights.tolist()
        if model.text_model:
            weights += model.text_model.member_weights.tolist()
        members = [
            {"name": name, "weight": weight, "k": None, "equally_good": None}
            for name, weight in zip(model.member_titles(self.context.schema), weights, strict=True)
        ]
        for position, member in enumerate(model.members):
            members[position] |= member.facts()
        return {"members": members}

    def choice_lines(self, width: int) -> list[str]:
        titles = self.model.member_titles(self.context.schema)
        members = self.choices()["members"]
        header = [say("member"), say("weight")]
        rows = [[titles[member["name"]], f"{member['weight']:.2f}"] for member in members]
        if not any(member["equally_good"] for member in members):
            return layout.table(header, rows, "<>")
        for row, member in zip(rows, members, strict=True):
            if member["k"]:
                row.extend([str(member["k"]), value_range(*member["equally_good"])])
            else:
                row.extend(["", ""])
        return layout.table([*header, "k", say("equally good k")], rows, "<>><")

    def column_facts(self) -> list[Facts]:
        facts = super().column_facts()
        for key, by_column in self.model.column_facts.items():
            for position, value in enumerate(by_column):
                facts[position] = facts[position] | {key: value}
        return facts

    def text_facts(self, position: int) -> Facts:
        return self.model.text_model.facts(position) if self.model.text_model else {}

    def column_figures(self, column: Facts) -> dict[str, str]:
        if self.context.schema.is_regression:
            return {say("importance"): layout.percent(column["importance"])}
        return {
            say("Bayes weight"): f"{column['bayes_weight']:.2f}",
            say("distance share"): layout.percent(column["distance_share"]),
        }
