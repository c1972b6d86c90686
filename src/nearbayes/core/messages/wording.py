"""Phrases that more than one command prints."""

import errno
import math
from collections.abc import Iterable, Sequence
from functools import reduce

from nearbayes.core.messages import say


def column_kind(kind: str) -> str:
    return {
        "number": say("number"),
        "category": say("category"),
        "date": say("date"),
        "text": say("text"),
        "sparse": say("sparse"),
        "vector": say("vector"),
    }[kind]


def os_reason(error: OSError) -> str:
    """Why the system refused. Its own words are in English, so the common causes are translated."""
    reasons: dict[int | None, str] = {
        errno.ENOENT: say("No such file or directory"),
        errno.EACCES: say("Permission denied"),
        errno.EISDIR: say("Is a directory"),
        errno.ENOTDIR: say("Not a directory"),
        errno.ENOSPC: say("No space left on device"),
        errno.EROFS: say("Read-only file system"),
        errno.ENAMETOOLONG: say("File name too long"),
    }
    return reasons.get(error.errno) or error.strerror or str(error)


def value_range(low: float | str, high: float | str) -> str:
    if not (isinstance(low, str) or isinstance(high, str)):
        span = high - low
        low = _rounded(low, span)
        high = _rounded(high, span)
    return say("{low} to {high}", low=low, high=high)


def _rounded(end: float, span: float) -> str:
    """One end of a range, to four significant digits, or more if the ends are close together."""
    if end and 0 < span < math.inf:
        end = round(end, max(0, 3 - math.floor(math.log10(min(span, abs(end))))))
    return f"{end:.12g}"


def join_with_and(names: Iterable[str]) -> str:
    """Such as "a, b and c"."""
    *others, last = names
    if not others:
        return last
    # Chinese has a comma of its own for the items of a list.
    listed = reduce(lambda names, name: say("{names}, {name}", names=names, name=name), others)
    return listed + say(" and ") + last


def join_sentences(sentences: Iterable[str]) -> str:
    """With a space between them, except after Chinese punctuation, which carries its own."""
    text = ""
    for sentence in sentences:
        text += " " + sentence if text and text[-1] not in "。！？：；" else sentence
    return text


def quoted_list(items: Sequence[object], max_items: int = 5) -> str:
    """The first few items, each as Python would quote it."""
    quoted = [repr(item) for item in items[:max_items]]
    if len(items) > max_items:
        quoted.append("…")
    return ", ".join(quoted)
