"""What the user asks of a scorecard's form, with the columns named by position."""

from dataclasses import dataclass
from typing import Annotated

from nearbayes.core.fields import Between

MAX_ORDER = 3
MAX_RANGES = 250


@dataclass(frozen=True)
class Constraints:
    max_order: Annotated[int, Between(1, MAX_ORDER)] = MAX_ORDER
    max_bins: Annotated[int, Between(2, MAX_RANGES)] | None = None
    rising: tuple[int, ...] = ()
    falling: tuple[int, ...] = ()
    positive: Annotated[int, Between(0, 1)] | None = (
        None  # the class whose probability rises or falls
    )
    dates: tuple[int, ...] = ()  # whose round edges are the ends of years and months

    @property
    def is_monotone(self) -> bool:
        return bool(self.rising or self.falling)

    @property
    def is_plain(self) -> bool:
        """Whether the card is to be added up by hand, so that no row's points may be adjusted."""
        return self.max_order == 1 or self.max_bins is not None

    @property
    def is_step_table(self) -> bool:
        """Whether a regression fits the card in full, and leaves nothing for trees."""
        return self.max_order == 1 and self.max_bins is not None

    def direction(self, column: int) -> int:
        return (column in self.rising) - (column in self.falling)


UNCONSTRAINED = Constraints()
