"""Overrides for everything that the reader would otherwise work out."""

import codecs
from dataclasses import dataclass
from typing import Any

from nearbayes.errors import InputError
from nearbayes.table.cells.rules import Conventions

_SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|"}
_SEPARATOR_WORDS |= dict.fromkeys(["space", "spaces", "whitespace", "\u3000"], " ")


@dataclass(frozen=True)
class ReadOptions:
    separator: str | None = None  # a space stands for runs of white space
    encoding: str | None = None
    header: bool | None = None
    decimal: str | None = None
    missing: Any = None  # replaces the default blanks
    sheet: str | int | None = None  # a name, or a number from 1
    date_order: str | None = None
    categorical: Any = ()  # names or positions
    numeric: Any = ()
    ignored: Any = ()  # kept as text, so that nothing in them is an error

    def __post_init__(self) -> None:
        object.__setattr__(self, "missing", self.conventions.missing)
        if self.separator is not None:
            separator = _SEPARATOR_WORDS.get(self.separator, self.separator)
            if not isinstance(separator, str) or len(separator) != 1 or separator in '"\r\n':
                raise InputError(
                    f"The separator (--separator) is {self.separator!r}. "
                    "Give one character, or tab, or space."
                )
            object.__setattr__(self, "separator", separator)
        if self.header is not None and not isinstance(self.header, bool):
            raise InputError(f"header is {self.header!r}. Give True or False, or leave it out.")
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except LookupError:
                raise InputError(
                    f"The encoding (--encoding) {self.encoding!r} is not known. "
                    "Common ones are utf-8, utf-16, gb18030, big5 and cp1252."
                ) from None

    @property
    def conventions(self) -> Conventions:
        return Conventions(self.decimal, self.date_order, self.missing)
