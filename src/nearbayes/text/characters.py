"""Classifying characters for the tokenizer, with case and width folded away (NFKC)."""

import re
import sys
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearbayes.kernels.text_codes import IDEOGRAPH, KIND_BITS, LETTER, PUNCTUATION, SPACE, SYMBOL

# Scripts with no spaces between words, and Korean, whose words carry their grammar as suffixes.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff"
    "\u3400-\u9fff\uac00-\ud7a3\U00020000-\U000323af"
)
_IDEOGRAPH = re.compile(f"[{UNSPACED}]")
_ORNAMENT = re.compile("[\ufe00-\ufe0f\u20e3\U0001f3fb-\U0001f3ff]")  # an emoji's style and tone
_VOWEL_OR_FINAL_JAMO = re.compile("[\u1160-\u11ff]")
_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_KINDS = {"L": LETTER, "M": LETTER, "N": LETTER, "P": PUNCTUATION, "S": SYMBOL}
# Flags a character that cannot be folded alone: it joins the one before, or becomes several.
_NEEDS_CONTEXT = 1 << 31

_code_cache = np.zeros(sys.maxunicode + 1, np.uint32)  # by code point; 0 until it is first met


class Characters(NamedTuple):
    """Some texts end to end, each with a space after it."""

    codes: np.ndarray  # uint32: the folded code point, above the bits of its kind
    starts: np.ndarray  # of each text, then the end

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Characters":
        characters = cls._looked_up(texts)
        if characters.codes.max(initial=0) < _NEEDS_CONTEXT:
            return characters
        # Folding a whole text is slower than tokenizing it, so only the texts that need it pay.
        max_codes = np.maximum.reduceat(characters.codes, characters.starts[:-1])
        texts = list(texts)
        for position in np.flatnonzero(max_codes >= _NEEDS_CONTEXT).tolist():
            texts[position] = folded(texts[position])
        codes, starts = cls._looked_up(texts)
        return cls(codes & np.uint32(_NEEDS_CONTEXT - 1), starts)

    @classmethod
    def _looked_up(cls, texts: Sequence[str]) -> "Characters":
        """With each character folded by itself."""
        joined = " ".join([*texts, ""])
        code_points = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), "<u4")
        codes = _code_cache.take(code_points)
        if not codes.all():
            new_points = np.flatnonzero(np.bincount(code_points[codes == 0]))
            _code_cache[new_points] = [_code(chr(point)) for point in new_points.tolist()]
            codes = _code_cache.take(code_points)
        lengths = np.fromiter(map(len, texts), np.int64, len(texts)) + 1
        return cls(codes, np.append(0, lengths.cumsum()))


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())


def offsets_before_folding(text: str) -> np.ndarray:
    """For each offset in `folded(text)`, and its end, the offset in `text` that it came from."""
    if text.isascii():
        return np.arange(len(text) + 1)
    added_lengths = []
    for offset in range(len(text)):
        window = text[max(0, offset - 2) : offset + 1]  # A character joins at most two others.
        added_lengths.append(len(folded(window)) - len(folded(window[:-1])))
    return np.cumsum(added_lengths).searchsorted(np.arange(len(folded(text)) + 1), "right")


def _code(character: str) -> int:
    if _ORNAMENT.match(character):
        return ord(" ") << KIND_BITS | SPACE
    replacement = folded(character).translate(_QUOTES)
    if len(replacement) == 1:
        character = replacement
    category = unicodedata.category(character)[0]
    kind = IDEOGRAPH if _IDEOGRAPH.match(character) else _KINDS.get(category, SPACE)
    if kind == SYMBOL and character.isascii():
        kind = PUNCTUATION
    code_point = ord(character) or ord(" ")  # No code may be 0, which the cache reserves.
    code = code_point << KIND_BITS | kind
    if len(replacement) != 1 or category == "M" or _VOWEL_OR_FINAL_JAMO.match(character):
        code |= _NEEDS_CONTEXT
    return code
