"""Overrides for everything that the reader would otherwise work out."""

import codecs
import csv
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from nearbayes.cells.inference import Conventions
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say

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
    names: Any = None  # a list, or one string with commas between them
    skip: int | None = None  # lines before the table
    header_rows: int | None = None
    quote: str | None = None  # one character, or "none"
    keep_case: bool = False  # spellings such as no and No stay apart

    def __post_init__(self) -> None:
        object.__setattr__(self, "missing", self.conventions.missing)
        if self.separator is not None:
            separator = _SEPARATOR_WORDS.get(self.separator, self.separator)
            if not isinstance(separator, str) or len(separator) != 1 or separator in '"\r\n':
                raise InputError(
                    say(
                        "The separator (--separator) is {value!r}. Give one character, or tab, or "
                        "space.",
                        value=self.separator,
                    )
                )
            object.__setattr__(self, "separator", separator)
        if self.header is not None and not isinstance(self.header, bool):
            raise InputError(
                say("header is {value!r}. Give True or False, or leave it out.", value=self.header)
            )
        self._settle_rows()
        self._settle_names()
        self._check_quote()
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except LookupError:
                raise InputError(
                    say(
                        "The encoding (--encoding) {value!r} is not known. Common ones are utf-8, "
                        "utf-16, gb18030, big5 and cp1252.",
                        value=self.encoding,
                    )
                ) from None

    @property
    def conventions(self) -> Conventions:
        return Conventions(self.decimal, self.date_order, self.missing)

    def _settle_rows(self) -> None:
        for option, count in ("--skip", self.skip), ("--header-rows", self.header_rows):
            if count is not None and (not isinstance(count, Integral) or count < 0):
                raise InputError(
                    say(
                        "{option} is {value!r}. Give a whole number from 0.",
                        option=option,
                        value=count,
                    )
                )
        if self.header_rows is not None:
            if self.header == (self.header_rows == 0):
                raise InputError(say("--header-rows and --header disagree. Give only one of them."))
            object.__setattr__(self, "header", bool(self.header_rows))

    def _settle_names(self) -> None:
        if (given := self.names) is None:
            return
        if isinstance(given, str):
            given = next(csv.reader([" ".join(given.splitlines())], skipinitialspace=True), [])
        names = tuple(str(name).strip() for name in given) if isinstance(given, Iterable) else ()
        if not names or not all(names) or len(set(names)) < len(names):
            raise InputError(
                say(
                    "--names (names= in Python) is {value!r}. Give each column a name of its own.",
                    value=self.names,
                )
            )
        object.__setattr__(self, "names", names)

    def _check_quote(self) -> None:
        quote = self.quote
        usable = isinstance(quote, str) and len(quote.strip()) == len(quote) == 1
        if quote not in (None, "none") and (not usable or quote == self.separator):
            raise InputError(
                say(
                    "--quote (quote= in Python) is {value!r}. Give one character that is not the "
                    "separator, or none.",
                    value=quote,
                )
            )
