"""kNN describes itself by how it chose k."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from nearbayes.core.messages import layout, say
from nearbayes.models.description import Description, Facts

if TYPE_CHECKING:
    from nearbayes.models.knn.base import NeighborVote


@dataclass(frozen=True)
class KNNDescription(Description):
    model: "NeighborVote"

    def choices(self) -> Facts:
        return {"k": self.model.k, "choice": self.model.choice and asdict(self.model.choice)}

    def headline(self) -> Iterator[str]:
        yield from super().headline()
        if choice := self.model.choice:
            k, (low, high) = choice.best, choice.equally_good
            how = say("by leave-one-out") if choice.leave_one_out else say("on held-out folds")
            if low == high:
                yield say("Chose k = {k} {how}; it is clearly the best.", k=k, how=how)
            else:
                yield say(
                    "Chose k = {k} {how}; k from {low} to {high} does equally well.",
                    k=k,
                    how=how,
                    low=low,
                    high=high,
                )

    def choice_lines(self, width: int) -> list[str]:
        if not (choice := self.model.choice):
            return []
        errors = [say("error rate"), *map(layout.percent, choice.errors)]
        return list(layout.wide_table(["k", *map(str, choice.ks)], [errors], min(width, 80)))
