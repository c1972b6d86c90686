"""Text for people, in the language they asked for. The English sentence is its own key."""

from contextlib import AbstractContextManager, ExitStack
from contextvars import ContextVar
from functools import cache
from numbers import Real
from pathlib import Path

from nearbayes.core.errors import InputError

LANGUAGES = {"en": "english", "zh": "chinese"}
current_language = ContextVar("language", default="en")


def say(template: str, /, **values: object) -> str:
    """Translate `template`, which must be a literal so that a test can find it, and fill it."""
    code = current_language.get()
    if code != "en":
        template = catalogue(code).get(template, template)
    elif any(isinstance(value, Real) and value == 1 for value in values.values()):
        from nearbayes.core.messages.plurals import in_agreement

        template = in_agreement(template, values)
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


def language(code: str) -> AbstractContextManager[object]:
    """Give explanations, reports, notices and errors in English ("en") or Chinese ("zh").

    The call takes effect at once. In a `with` statement, it lasts until the end of the block.
    """
    if not isinstance(code, str) or code not in LANGUAGES:
        raise InputError(say("The language is {code!r}. Choose 'en' or 'zh'.", code=code))
    restore = ExitStack()
    restore.callback(current_language.reset, current_language.set(code))
    return restore
