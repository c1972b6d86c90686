"""Masking what identifies a person in a text: addresses, links, handles and long numbers.

Each becomes one symbol that no real text uses, which the tokeniser reads as a word.
"""

import re
from collections.abc import Iterator

import numpy as np

from nearbayes.table.text.characters import UNSPACED

_SYMBOLS = {"email": "\u2401", "link": "\u2402", "handle": "\u2403", "number": "\u2404"}
SPELLINGS = {symbol: f"<{kind}>" for kind, symbol in _SYMBOLS.items()}

_FEWEST_DIGITS = 7  # as in a local phone number

_LETTER = rf"[^\W{UNSPACED}]"  # An address may touch the Chinese around it.
_LOCAL = rf"(?:{_LETTER}|[.．+%'-])"
_GAP = r"[ \xa0\u202f\u3000()（）.．/*＊\u2010-\u2015\u2212－-]{0,4}"
_NUMBER = rf"\d(?:{_GAP}\d){{{_FEWEST_DIGITS - 1},}}+"
_HEX = "[0-9a-fA-F]"
# The host of a link stays, since it tells much about the text and little about its author.
_PRIVATE = re.compile(
    rf"(?<!{_LOCAL})(?P<email>{_LOCAL}++[@＠](?:(?:{_LETTER}|-)++[.．])+{_LETTER}++)"
    rf"|(?<!{_LETTER})(?P<handle>[@＠](?:[\w-]{{2,15}}(?=[:：\s]|$)|{_LETTER}{{2,}}))"
    r"|(?:://|\bwww\.)[a-zA-Z0-9.-]++(?::\d++)?(?P<link>[/?#][!-~]*[a-zA-Z0-9/=_])"
    rf"|(?<!{_HEX})(?P<code>{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}|(?=[a-f]*+\d){_HEX}{{24,}}"
    r"|\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d))"
    rf"|(?P<number>[(（]?[+＋]?{_NUMBER}(?:[xXｘＸ](?![a-zA-Z]))?)"
)
_LONG_NUMBER = re.compile(rf"\d{{{_FEWEST_DIGITS},}}")
_LIST = re.compile(r"\d+( \d+){7,}")  # More numbers than a phone or a card has groups.
_SIGN_OF_A_NUMBER = re.compile(rf"\d(?:(?:{_GAP}\d){{3}}|[0-9a-fA-F-]{{7}})")


def masked(text: str) -> str:
    pieces, done = [], 0
    for start, end, kind in _private_spans(text):
        pieces += [text[done:start], _SYMBOLS[kind]]
        done = end
    return "".join([*pieces, text[done:]]) if pieces else text


def spelled_out(text: str) -> str:
    """With each placeholder as a reader should see it, such as <number>."""
    return text.translate(str.maketrans(SPELLINGS))


def places_before_masking(text: str) -> np.ndarray:
    """For each place in `masked(text)`, and its end, the place in `text` that it came from."""
    kept = np.ones(len(text) + 1, bool)
    for start, end, _ in _private_spans(text):
        kept[start + 1 : end] = False
    return np.flatnonzero(kept)


def _private_spans(text: str) -> Iterator[tuple[int, int, str]]:
    # The full pattern is far slower than tokenising, so it runs only on texts that may need it.
    addressed = "@" in text or "＠" in text or "://" in text or "www." in text
    if not (addressed or _SIGN_OF_A_NUMBER.search(text)):
        return
    for match in _PRIVATE.finditer(text):
        kind = str(match.lastgroup)
        if kind == "number" and _LIST.fullmatch(match[0]):
            for number in _LONG_NUMBER.finditer(text, *match.span()):
                yield *number.span(), kind
        else:
            yield *match.span(kind), "number" if kind == "code" else kind
