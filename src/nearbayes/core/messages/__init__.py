"""Text for people, in the language they asked for. The English sentence is its own key."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path

LANGUAGES = {"en": "english", "zh": "chinese"}
current_language = ContextVar("language", default="en")


def say(template: str, /, **values: object) -> str:
    """Translate `template`, which must be a literal so that a test can find it, and fill it."""
    code = current_language.get()
    if code != "en":
        template = catalogue(code).get(template, template)
    return template.format(**values)


@cache
def catalogue(code: str) -> dict[str, str]:
    """A language's translations, by their English templates."""
    import tomllib

    files = (Path(__file__).parent / LANGUAGES[code]).glob("*.toml")
    entries: dict[str, str] = {}
    for file in sorted(files):
        entries |= tomllib.loads(file.read_text("utf-8"))
    return entries


@contextmanager
def language(code: str) -> Iterator[None]:
    token = current_language.set(code)
    try:
        yield
    finally:
        current_language.reset(token)
