"""Text for people, in the language they asked for. The English sentence is its own key."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from nearbayes.messages.chinese import CHINESE

CATALOGUES: dict[str, dict[str, str]] = {"en": {}, "zh": CHINESE}
current_language = ContextVar("language", default="en")


def say(template: str, /, **values: object) -> str:
    """Translate `template`, which must be a literal so that a test can find it, and fill it."""
    return CATALOGUES[current_language.get()].get(template, template).format(**values)


@contextmanager
def language(code: str) -> Iterator[None]:
    token = current_language.set(code)
    try:
        yield
    finally:
        current_language.reset(token)
