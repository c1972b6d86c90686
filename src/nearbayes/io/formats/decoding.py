"""Text encodings: UTF-8, or else charset_normalizer's choice from a list of candidates."""

import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say

# A few characters make sense in several encodings. The first to fit about as well as any wins.
_CANDIDATES = ["utf_16", "cp1252", "gb18030", "cp932", "cp950", "cp949", "cp1251"]
_TOLERANCE = 0.1
# No other encoding gives these by chance: CJK characters, a Cyrillic word, an accent in a word.
_SURELY_UTF_8 = re.compile(
    rb"[\xc3\xd0\xd1\xe2-\xed][\x80-\xbf](?:"
    rb"(?<=[\xe3-\xed].)[\x80-\xbf](?:[\xe3-\xed][\x80-\xbf]{2}){2}"
    rb"|(?<=[\xd0\xd1].)(?:[\xd0\xd1][\x80-\xbf]){5}"
    rb"|(?<=[A-Za-z][a-z]\xc3.)|(?<=[A-Za-z]\xc3.)[a-z]|(?<=\xc3.)[a-z]{3}"
    rb"|(?<=[a-z ]\xe2\x80)[\x93-\xa6])"
)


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


def guess_encoding(sample: bytes) -> Encoding:
    if is_utf_8(sample):
        return Encoding("utf_8")
    from charset_normalizer import from_bytes

    if b"\0" not in sample:  # ASCII cells say nothing, but UTF-16 cannot be cut at a byte.
        sample = b"\n".join(cell for cell in re.split(rb"[,;\t\r\n]", sample) if not cell.isascii())
    # Only accents and signs, as in °C, stand alone among ASCII bytes.
    candidates = _CANDIDATES if re.search(rb"[\x80-\xff]{2}", sample) else _CANDIDATES[:2]
    # Tables look messy to a library made for prose, so it may not reject them for that.
    matches = from_bytes(sample, cp_isolation=candidates, threshold=math.inf)
    mess = {match.encoding: match.chaos for match in matches}
    if not mess:
        return Encoding("utf_8")  # Reading will then name the line that is not text.
    acceptable = min(mess.values()) + _TOLERANCE
    name = next(name for name in candidates if mess.get(name, math.inf) <= acceptable)
    distinct_lines = dict.fromkeys(str(matches[name]).splitlines())
    return Encoding(name, " ".join(distinct_lines)[:30])


def file_encoding(path: Path, name: str, given: str | None) -> Encoding:
    """Refuses a file that is partly UTF-8, which a code page would garble with no error."""
    if given:
        return Encoding(given)
    encoding = guess_encoding(next((chunk for chunk in _chunks(path) if not chunk.isascii()), b""))
    if encoding.name in ("utf_8", "utf_16"):
        return encoding
    for chunk in filter(_SURELY_UTF_8.search, _chunks(path)):
        if any(map(is_surely_utf_8, chunk.splitlines())):
            utf_8_line = _first_line(path, is_surely_utf_8)
            other_line = _first_line(path, lambda line: not is_utf_8(line))
            raise mixed_encodings_error(name, utf_8_line, other_line)
    return encoding


def is_utf_8(text: bytes) -> bool:
    try:
        text.decode()
    except UnicodeError:
        return False
    return True


def is_surely_utf_8(text: bytes) -> bool:
    return is_utf_8(text) and _SURELY_UTF_8.search(text) is not None


def mixed_encodings_error(name: str, utf_8_location: str, other_location: str) -> InputError:
    return InputError(
        say(
            "{file} mixes encodings: {utf_8} is UTF-8, and {other} is not. Save all of it as "
            "UTF-8. To read it in one encoding anyway, use --encoding (encoding= in Python).",
            file=name,
            utf_8=utf_8_location,
            other=other_location,
        )
    )


def _first_line(path: Path, matches: Callable[[bytes], bool]) -> str:
    lines = (line for chunk in _chunks(path) for line in chunk.splitlines())
    number = next(number for number, line in enumerate(lines, 1) if matches(line))
    return say("line {number}", number=number)


def _chunks(path: Path) -> Iterator[bytes]:
    """About 1 MB each. They end at a line break, and so never inside a character."""
    with path.open("rb") as stream:
        while chunk := stream.read(1 << 20):
            if stream.peek(1):
                end = (chunk.rfind(b"\n") + 1) or (chunk.rfind(b"\r") + 1) or len(chunk)
                if chunk[end : end + 1] == b"\0":  # The rest of a line break in UTF-16.
                    end += 1
                stream.seek(end - len(chunk), 1)
                chunk = chunk[:end]
            yield chunk
