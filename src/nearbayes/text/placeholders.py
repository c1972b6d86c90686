"""Masking what identifies a person in a text: addresses, links, handles and long numbers.

Each becomes one symbol that no real text uses, which the tokenizer reads as a word. The patterns
start at a rare character, since one that may start at any letter is far slower than tokenizing.
"""

import re
from collections.abc import Iterator

import numpy as np

from nearbayes.text.characters import UNSPACED

_EMAIL = "\u2401"
_LINK = "\u2402"
_HANDLE = "\u2403"
_NUMBER = "\u2404"
SPELLINGS = {_EMAIL: "<email>", _LINK: "<link>", _HANDLE: "<handle>", _NUMBER: "<number>"}

_Span = tuple[int, int, str]  # its start, its end and its placeholder

_LETTER = rf"[^\W{UNSPACED}]"  # An address may touch the Chinese around it.
_AFTER_AT = re.compile(
    rf"[@＠](?:(?P<domain>(?:(?:{_LETTER}|-){{1,63}}+[.．])+{_LETTER}++)"
    rf"|[\w-]{{2,15}}+(?=[:：\s]|$)|{_LETTER}{{2,}})"
)
_REVERSED_MAILBOX = re.compile(rf"(?:{_LETTER}|[.．+%'-])*{_LETTER}")
_MAX_MAILBOX_LENGTH = 64
# The host of a link stays, since it tells much about the text and little about its author.
_PATH = re.compile(r"(?:://|www\.)[a-zA-Z0-9.-]{1,253}+(?::\d++)?([/?#][!-~]*[a-zA-Z0-9/=_])")

_SEPARATOR = r"[ \xa0\u202f\u3000()（）.．/*＊\u2010-\u2015\u2212－-]{0,4}+"
_HEX = "[0-9a-fA-F]"
# A quick test, which spares most texts the patterns below.
_MAY_HOLD_NUMBER = re.compile(rf"\d(?:(?:{_SEPARATOR}\d){{3}}|[0-9a-fA-F-]{{7}})")
# An IPv4 address, or seven digits or more, as in a local phone number.
_DIGITS = re.compile(
    rf"\d(?:(?:{_SEPARATOR}\d){{6,}}+(?:[xXｘＸ](?![a-zA-Z]))?|\d{{0,2}}(?:\.\d{{1,3}}){{3}})"
)
_PHONE_PREFIXES = "(（+＋"
_LIST = re.compile(r"\d+( \d+){7,}")  # More numbers than a phone or a card has groups.
_UNBROKEN_DIGITS = re.compile(r"\d{7,}")
_UUID_OR_DIGEST = re.compile(rf"{_HEX}{{8}}(?:(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}|{_HEX}{{16,}})")


def masked(text: str) -> str:
    """With a placeholder for each span that could identify a person."""
    pieces: list[str] = []
    previous_end = 0
    for start, end, placeholder in _private_spans(text):
        pieces.append(text[previous_end:start])
        pieces.append(placeholder)
        previous_end = end
    return "".join(pieces) + text[previous_end:]


def spelled_out(text: str) -> str:
    """With each placeholder as a reader should see it, such as <number>."""
    return text.translate(str.maketrans(SPELLINGS))


def offsets_before_masking(text: str) -> np.ndarray:
    """For each offset in `masked(text)`, and its end, the offset in `text` that it came from."""
    kept = np.ones(len(text) + 1, bool)
    for start, end, _ in _private_spans(text):
        kept[start + 1 : end] = False
    return np.flatnonzero(kept)


def _private_spans(text: str) -> list[_Span]:
    spans: list[_Span] = []
    if "@" in text or "＠" in text:
        spans += _addresses(text)
    if "://" in text or "www." in text:
        spans += [(*link.span(1), _LINK) for link in _PATH.finditer(text)]
    if _MAY_HOLD_NUMBER.search(text):
        spans += _numbers(text)
    return _merged(spans) if len(spans) > 1 else spans


def _addresses(text: str) -> Iterator[_Span]:
    for match in _AFTER_AT.finditer(text):
        start, end = match.span()
        before = text[max(0, start - _MAX_MAILBOX_LENGTH) : start]
        mailbox = _REVERSED_MAILBOX.match(before[::-1])
        if mailbox and match["domain"]:
            yield start - mailbox.end(), end, _EMAIL
        else:
            yield start, end, _HANDLE


def _numbers(text: str) -> Iterator[_Span]:
    for match in _DIGITS.finditer(text):
        start, end = match.span()
        if _LIST.fullmatch(match[0]):
            for number in _UNBROKEN_DIGITS.finditer(text, start, end):
                yield *number.span(), _NUMBER
            continue
        while start and text[start - 1] in _PHONE_PREFIXES:
            start -= 1
        yield start, end, _NUMBER
    for match in _UUID_OR_DIGEST.finditer(text):
        yield *match.span(), _NUMBER


def _merged(spans: list[_Span]) -> list[_Span]:
    """Spans that overlap become one, of the kind that starts first, or else is longest."""
    merged: list[_Span] = []
    for start, end, placeholder in sorted(spans, key=lambda span: (span[0], -span[1])):
        if merged and start < merged[-1][1]:
            first_start, first_end, first_placeholder = merged[-1]
            merged[-1] = first_start, max(end, first_end), first_placeholder
        else:
            merged.append((start, end, placeholder))
    return merged
