"""Which encoding a text file has."""

import math
from contextlib import suppress
from pathlib import Path

from nearbayes.errors import InputError
from nearbayes.messages import say

_ENCODINGS = ["utf_16", "gb18030", "cp1252"]


def detect_encoding(path: Path) -> str:
    with path.open("rb") as stream:
        chunks = iter(lambda: stream.read(1 << 20), b"")
        sample = next((chunk for chunk in chunks if not chunk.isascii()), b"")
        if stream.peek(1):  # Do not end inside a character.
            sample += stream.read(1 << 16)
            end = max(sample.rfind(b"\n"), sample.rfind(b"\r"))
            sample = sample[: end + end % 2]
    with suppress(UnicodeError):  # Valid UTF-8 needs no guess, and no slow import.
        sample.decode()
        return "utf_8"
    from charset_normalizer import from_bytes

    # Tables look messy to a library made for prose, so it may not reject them for that.
    best = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf).best()
    return best.encoding if best else "utf_8"  # Reading then names the line that is not text.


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
