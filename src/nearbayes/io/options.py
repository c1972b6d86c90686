"""The user's overrides for everything that the reader would otherwise infer."""

import codecs
import csv
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from nearbayes.cells.conventions import Conventions
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.data.audit.task import check_task
from nearbayes.data.target import Task

_NAMED_SEPARATORS = {
    "tab": "\t",
    "\\t": "\t",
    "comma": ",",
    "semicolon": ";",
    "pipe": "|",
    **dict.fromkeys(["space", "spaces", "whitespace", "\u3000"], " "),
}


@dataclass(frozen=True)
class ReadOptions:
    """Checked and normalized on creation. `read_table` documents the fields."""

    separator: str | None = None
    encoding: str | None = None
    header: bool | None = None
    decimal: str | None = None
    missing: Any = None
    sheet: str | int | None = None
    date_order: str | None = None
    categorical: Any = ()
    numeric: Any = ()
    ignored: Any = ()  # These columns stay text, so that nothing in them is an error.
    names: Any = None  # a list, or one string with commas between the names
    skip: int | None = None
    header_rows: int | None = None
    quote: str | None = None
    keep_case: bool = False
    task: Task | None = None  # None infers it from the target's cells.

    def __post_init__(self) -> None:
        check_task(self.task)
        self._set("missing", self.conventions.missing)
        self._normalize_separator()
        self._normalize_header()
        self._normalize_names()
        self._check_quote()
        self._check_encoding()

    @property
    def conventions(self) -> Conventions:
        return Conventions(self.decimal, self.date_order, self.missing)

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def _normalize_separator(self) -> None:
        if self.separator is None:
            return
        separator = _NAMED_SEPARATORS.get(self.separator, self.separator)
        if not isinstance(separator, str) or len(separator) != 1 or separator in '"\r\n':
            raise InputError(
                say(
                    "The separator (--separator) is {value!r}. Give one character, or tab, or "
                    "space.",
                    value=self.separator,
                )
            )
        self._set("separator", separator)

    def _normalize_header(self) -> None:
        if self.header is not None and not isinstance(self.header, bool):
            raise InputError(
                say("header is {value!r}. Give True or False, or leave it out.", value=self.header)
            )
        for option, count in {"--skip": self.skip, "--header-rows": self.header_rows}.items():
            if count is not None and (not isinstance(count, Integral) or count < 0):
                raise InputError(
                    say(
                        "{option} is {value!r}. Give a whole number from 0.",
                        option=option,
                        value=count,
                    )
                )
        if self.header_rows is not None:
            has_header = bool(self.header_rows)
            if self.header not in (None, has_header):
                raise InputError(say("--header-rows and --header disagree. Give only one of them."))
            self._set("header", has_header)

    def _normalize_names(self) -> None:
        given = self.names
        if given is None:
            return
        if isinstance(given, str):
            one_line = " ".join(given.splitlines())
            given = next(csv.reader([one_line], skipinitialspace=True), [])
        names = tuple(str(name).strip() for name in given) if isinstance(given, Iterable) else ()
        if not names or not all(names) or len(set(names)) < len(names):
            raise InputError(
                say(
                    "--names (names= in Python) is {value!r}. Give each column a name of its own.",
                    value=self.names,
                )
            )
        self._set("names", names)

    def _check_quote(self) -> None:
        quote = self.quote
        if quote in (None, "none"):
            return
        is_one_character = isinstance(quote, str) and len(quote) == 1 and not quote.isspace()
        if not is_one_character or quote == self.separator:
            raise InputError(
                say(
                    "--quote (quote= in Python) is {value!r}. Give one character that is not the "
                    "separator, or none.",
                    value=quote,
                )
            )

    def _check_encoding(self) -> None:
        if self.encoding is None:
            return
        try:
            "".encode(codecs.lookup(self.encoding).name)  # Some codecs, such as hex, are not text.
        except LookupError:
            raise InputError(
                say(
                    "The encoding (--encoding) {value!r} is not known. Common ones are utf-8, "
                    "utf-16, gb18030, big5 and cp1252.",
                    value=self.encoding,
                )
            ) from None
