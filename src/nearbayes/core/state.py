"""The state in a model file, and how damage to it is reported.

Kernels do not check bounds, so nothing from a file reaches one unchecked.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from nearbayes.core.errors import ModelFileError
from nearbayes.core.messages import current_language, say

# JSON values and plain NumPy arrays, nested in dicts and lists to any depth.
State = dict[str, Any]


class _Damage(ModelFileError):
    """What is wrong, for `damage_reported` to put in a sentence."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise _Damage(problem)


@contextmanager
def damage_reported(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise ModelFileError(
            say("{path} is damaged, or too large for this machine.", path=path)
        ) from None
    except Exception as error:  # Bytes that were not written as a model can break anything.
        if type(error) is ModelFileError:
            raise
        # The details are for whoever debugs it, and are in English only.
        detailed = isinstance(error, _Damage) and current_language.get() == "en"
        problem = error if detailed else say("it is cut short or altered")
        raise ModelFileError(
            say(
                "The model file {path} is damaged: {problem}. Copy it again, or fit the model "
                "again.",
                path=path,
                problem=problem,
            )
        ) from error
