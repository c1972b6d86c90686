"""English agreement with a count of one, so that no message says "1 rows".

Messages are written in the plural. Chinese has no such forms, and so needs only that one key.
"""

import re
from collections.abc import Mapping
from numbers import Real

_REGULAR_NOUNS = (
    "alert|byte|cell|character|column|error|fold|label|level|line|name|number|other|part|period|"
    "row|step|table|term|value|word"
)
_ADJECTIVES = "different|held-out|labelled|more|number|rarer|test|training|unseen|whole"
_IRREGULAR = {
    "classes": "class",
    "copies": "copy",
    "entries": "entry",
    "these": "this",
    "are": "is",
    "have": "has",
}
_COUNTED_PHRASE = re.compile(
    r"(?P<before>\bthese |\bthere are only )?"
    r"(?P<count>\{(?P<name>\w+)(?::[^}]*)?\})"
    rf"(?P<adjective> (?:{_ADJECTIVES}))?"
    rf"(?P<noun> (?:(?:{_REGULAR_NOUNS})s|classes|copies|entries)\b)"
    r"(?P<verb> (?:that )?(?:are|have)\b)?"
)


def in_agreement(template: str, values: Mapping[str, object]) -> str:
    """The template, with each phrase such as "{count} rows" in the singular if its count is 1."""

    def agreeing(phrase: re.Match[str]) -> str:
        count = values.get(phrase["name"])
        if not (isinstance(count, Real) and count == 1):
            return phrase[0]
        parts = phrase.groupdict(default="")
        before = _singular(parts["before"])
        after = _singular(parts["noun"] + parts["verb"])
        return before + parts["count"] + parts["adjective"] + after

    return _COUNTED_PHRASE.sub(agreeing, template)


def _singular(words: str) -> str:
    return " ".join(_IRREGULAR.get(word) or word.removesuffix("s") for word in words.split(" "))
