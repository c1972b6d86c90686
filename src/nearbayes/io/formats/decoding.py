"""Which encoding a text file has."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say

_USUAL = ["utf_16", "gb18030", "cp1252"]
_RARER = ["cp950", "cp932", "cp949", "cp1251"]  # Big5, Shift JIS, Korean and Cyrillic
# A few characters make sense in several encodings, so a rarer one must fit that much better.
_RARER_PENALTY = 10
_COHERENCE_WEIGHT = 0.1  # Likeness to a language settles a near tie.
_CELL_END = re.compile(rb"[,;\t\r\n]")
# No other encoding spells these by chance: CJK characters, a Cyrillic word, an accent in a word.
_SURELY_UTF_8 = re.compile(
    rb"[\xc3\xd0\xd1\xe2-\xed][\x80-\xbf](?:"
    rb"(?<=[\xe3-\xed].)[\x80-\xbf](?:[\xe3-\xed][\x80-\xbf]{2}){2}"
    rb"|(?<=[\xd0\xd1].)(?:[\xd0\xd1][\x80-\xbf]){5}"
    rb"|(?<=[A-Za-z][a-z]\xc3.)|(?<=[A-Za-z]\xc3.)[a-z]|(?<=\xc3.)[a-z]{3}"
    rb"|(?<=[a-z ]\xe2\x80)[\x93-\xa6])"
)
_SHOWN_CHARACTERS = 30


class Encoding(NamedTuple):
    name: str
    sample: str = ""  # of the decoded text, if the encoding is a guess

    @property
    def note(self) -> str:
        title = self.name.replace("_", "-").upper()
        if not self.sample:
            return title
        return say(
            "{encoding} assumed: see --encoding if {sample!r} is garbled",
            encoding=title,
            sample=self.sample,
        )


def file_encoding(path: Path, name: str, given: str | None) -> Encoding:
    if given:
        return Encoding(given)
    encoding = guess_encoding(next((part for part in _chunks(path) if not part.isascii()), b""))
    if encoding.name not in ("utf_8", "utf_16"):
        _refuse_mixed(path, name)
    return encoding


def guess_encoding(sample: bytes) -> Encoding:
    if is_utf_8(sample):  # It needs no guess, and no slow import.
        return Encoding("utf_8")
    from charset_normalizer import from_bytes

    if b"\0" not in sample:  # Other cells say nothing, but UTF-16 cannot be cut at a byte.
        sample = b"\n".join(cell for cell in _CELL_END.split(sample) if not cell.isascii())
    penalty = _RARER_PENALTY / sum(byte > 127 for byte in set(sample)) ** 2
    # Tables look messy to a library made for prose, so it may not reject them for that.
    matches = from_bytes(sample, cp_isolation=_candidates(sample), threshold=math.inf)
    if not matches:
        return Encoding("utf_8")  # Reading then names the line that is not text.
    best = min(
        matches,
        key=lambda match: (
            match.chaos - _COHERENCE_WEIGHT * match.coherence + penalty * (match.encoding in _RARER)
        ),
    )
    lines = dict.fromkeys(str(best).splitlines())
    return Encoding(best.encoding, " ".join(lines)[:_SHOWN_CHARACTERS])


def _candidates(sample: bytes) -> list[str]:
    """Without those that would decode the sample, but that no such text is written in."""
    if not re.search(rb"[\x80-\xff]{2}", sample):  # Only accents and signs stand alone.
        return ["utf_16", "cp1252"]
    counts = np.bincount(np.frombuffer(sample, np.uint8), minlength=256)[0x80:]
    # Bytes below A0 start most Japanese characters, and few Korean ones.
    unlikely = "cp949" if counts[:0x20].sum() > counts.sum() / 4 else "cp932"
    return [name for name in _USUAL + _RARER if name != unlikely]


def is_surely_utf_8(text: bytes) -> bool:
    return is_utf_8(text) and _SURELY_UTF_8.search(text) is not None


def mixed_encodings(name: str, utf_8: str, other: str) -> InputError:
    return InputError(
        say(
            "{file} mixes encodings: {utf_8} is UTF-8, and {other} is not. Save all of it as "
            "UTF-8. To read it in one encoding anyway, use --encoding (encoding= in Python).",
            file=name,
            utf_8=utf_8,
            other=other,
        )
    )


def not_text(place: str, encoding: str) -> InputError:
    return InputError(
        say(
            "{place} is binary, or is not {encoding} text. Give a CSV, xlsx, Parquet or JSON Lines "
            "file, or name the encoding with --encoding (encoding= in Python), such as gb18030, "
            "big5 or utf-16-le.",
            place=place,
            encoding=encoding.replace("_", "-"),
        )
    )


def text_lines(
    path: Path, name: str, encoding: str, comment: str = ""
) -> Iterator[tuple[int, str]]:
    """With their numbers, those that are not blank or comments, in which any bytes may stand."""
    try:
        with path.open(encoding=encoding, errors="surrogateescape") as stream:
            for number, line in enumerate(stream, 1):
                line = line.strip("\ufeff\x1a \t\n")
                if not line.strip() or line[0] == comment:
                    continue
                if not line.isascii() and re.search("[\udc80-\udcff]", line):
                    place = say("line {number}", number=number)
                    raise not_text(say("{file}, {place}", file=name, place=place), encoding)
                yield number, line
    except UnicodeError as error:
        raise not_text(f"{name} ({error})", encoding) from None


def _refuse_mixed(path: Path, name: str) -> None:
    """A code page decodes any bytes, so it would garble the lines that are UTF-8 with no error."""
    surely = (
        is_surely_utf_8(line)
        for chunk in _chunks(path)
        if _SURELY_UTF_8.search(chunk)
        for line in chunk.splitlines()
    )
    if not any(surely):
        return
    utf_8 = next(number for number, line in _byte_lines(path) if is_surely_utf_8(line))
    other = next(number for number, line in _byte_lines(path) if not is_utf_8(line))
    raise mixed_encodings(
        name, say("line {number}", number=utf_8), say("line {number}", number=other)
    )


def _byte_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    return enumerate((line for chunk in _chunks(path) for line in chunk.splitlines()), 1)


def _chunks(path: Path) -> Iterator[bytes]:
    """Each ends with a line, and so not inside a character."""
    with path.open("rb") as stream:
        while chunk := stream.read(1 << 20):
            if stream.peek(1):
                end = (chunk.rfind(b"\n") + 1) or (chunk.rfind(b"\r") + 1) or len(chunk)
                end += chunk[end : end + 1] == b"\0"  # the rest of a line break in UTF-16
                stream.seek(end - len(chunk), 1)
                chunk = chunk[:end]
            yield chunk


def is_utf_8(text: bytes) -> bool:
    try:
        text.decode()
    except UnicodeError:
        return False
    return True
