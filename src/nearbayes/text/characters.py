"""What each character is to the tokeniser, with case and width folded away."""

import re
import sys
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearbayes.kernels.text_codes import IDEOGRAPH, KIND_BITS, LETTER, PUNCTUATION, SPACE, SYMBOL

# Scripts whose words no space parts, and Korean, whose words carry their grammar with them.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff"
    "\u3400-\u9fff\uac00-\ud7a3\U00020000-\U000323af"
)
_IDEOGRAPH = re.compile(f"[{UNSPACED}]")
_ORNAMENT = re.compile("[\ufe00-\ufe0f\u20e3\U0001f3fb-\U0001f3ff]")  # an emoji's style and tone
_VOWEL_OR_FINAL_JAMO = re.compile("[\u1160-\u11ff]")
_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_KINDS = {"L": LETTER, "M": LETTER, "N": LETTER, "P": PUNCTUATION, "S": SYMBOL}
_IN_CONTEXT = 1 << 31  # It cannot be folded alone: it joins the one before, or becomes several.

_codes = np.zeros(sys.maxunicode + 1, np.uint32)  # Filled in as characters are met.


class Characters(NamedTuple):
    """Some texts end to end, each with a space after it."""

    codes: np.ndarray  # uint32: the folded character, above the bits of its kind
    starts: np.ndarray  # of each text, then the end

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Characters":
        found = cls._one_by_one(texts)
        if found.codes.max(initial=0) < _IN_CONTEXT:
            return found
        # Folding a whole text takes longer than all the rest, so only those that need it pay.
        needy = np.maximum.reduceat(found.codes, found.starts[:-1]) >= _IN_CONTEXT
        found = cls._one_by_one([folded(t) if n else t for t, n in zip(texts, needy, strict=True)])
        return found._replace(codes=found.codes & np.uint32(_IN_CONTEXT - 1))

    @classmethod
    def _one_by_one(cls, texts: Sequence[str]) -> "Characters":
        points = np.frombuffer(" ".join([*texts, ""]).encode("utf-32-le", "surrogatepass"), "<u4")
        codes = _codes.take(points)
        if not codes.all():
            new = np.flatnonzero(np.bincount(points[codes == 0]))
            _codes[new] = [_code(chr(point)) for point in new.tolist()]
            codes = _codes.take(points)
        sizes = np.fromiter(map(len, texts), np.int64, len(texts)) + 1
        return cls(codes, np.append(0, sizes.cumsum()))


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())


def places_before_folding(text: str) -> np.ndarray:
    """For each place in `folded(text)`, and its end, the place in `text` that it came from."""
    if text.isascii():
        return np.arange(len(text) + 1)
    # A character joins at most the two before it.
    windows = (text[max(0, at - 2) : at + 1] for at in range(len(text)))
    added = [len(folded(window)) - len(folded(window[:-1])) for window in windows]
    return np.cumsum(added).searchsorted(np.arange(len(folded(text)) + 1), "right")


def _code(character: str) -> int:
    plain = folded(character).translate(_QUOTES)
    if _ORNAMENT.match(character):
        return ord(" ") << KIND_BITS | SPACE
    own = plain if len(plain) == 1 else character
    category = unicodedata.category(own)
    kind = IDEOGRAPH if _IDEOGRAPH.match(own) else _KINDS.get(category[0], SPACE)
    if kind == SYMBOL and own.isascii():
        kind = PUNCTUATION
    in_context = len(plain) != 1 or category[0] == "M" or _VOWEL_OR_FINAL_JAMO.match(own)
    return (_IN_CONTEXT if in_context else 0) | (ord(own) or ord(" ")) << KIND_BITS | kind
