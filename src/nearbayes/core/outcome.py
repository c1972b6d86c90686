"""The outcome of a call on another thread or process, to be replayed where the user waits."""

from collections.abc import Callable
from typing import Any, NamedTuple

from nearbayes.core.errors import notices_collected, notify


class Outcome(NamedTuple):
    """What a call returned or raised, and the notices that it gave."""

    result: Any
    notices: list[str]
    error: Exception | None

    @classmethod
    def of(cls, function: Callable[..., Any], *arguments: Any) -> "Outcome":
        with notices_collected() as notices:
            try:
                return cls(function(*arguments), notices, None)
            except Exception as error:
                return cls(None, notices, error)

    def give_notices(self) -> None:
        for notice in self.notices:
            notify(notice)

    def replayed(self) -> Any:
        """Give the notices, and then return or raise as the call did."""
        self.give_notices()
        if self.error:
            raise self.error
        return self.result
