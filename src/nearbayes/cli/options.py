"""The options that commands share, each declared once."""

import os
import warnings
from argparse import BooleanOptionalAction
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

from nearbayes.cli import terminal
from nearbayes.cli.parsing import GENERAL, Argument, Option, whole_number
from nearbayes.cli.progress_line import ProgressLine
from nearbayes.errors import NearbayesWarning
from nearbayes.messages import CATALOGUES, language, say
from nearbayes.table.files.paths import Files
from nearbayes.table.reading import ReadOptions, Scan
from nearbayes.table.table import Table
from nearbayes.threads import thread_count

DataFile = Annotated[
    str,
    Argument(
        "FILE",
        "A table: CSV or other text, xlsx, Parquet, JSON Lines, a folder of parts, "
        "or - for standard input.",
    ),
]
ModelFile = Annotated[str, Argument("MODEL", "A model saved by `nearbayes fit`.")]

_reading = partial(Option, section="reading (detected unless given)")
_columns = partial(Option, section="columns (all but --target can be repeated)", metavar="NAME")
_general = partial(Option, section=GENERAL)


@dataclass(frozen=True)
class Reading:
    separator: Annotated[str | None, _reading("One character, tab or space.", metavar="CHAR")] = (
        None
    )
    encoding: Annotated[str | None, _reading("Such as utf-8 or gbk.", metavar="NAME")] = None
    header: Annotated[
        bool | None, _reading("Whether a row of names comes first.", action=BooleanOptionalAction)
    ] = None
    decimal: Annotated[str | None, _reading("A point or a comma.", metavar="MARK")] = None
    date_order: Annotated[
        str | None,
        _reading(
            "dmy, mdy or ymd, for dates like 01/02/24.",
            choices=["dmy", "mdy", "ymd"],
            metavar="ORDER",
        ),
    ] = None
    missing: Annotated[
        list[str] | None,
        _reading(
            "Means blank, in place of ?, NA, null... Repeatable.", action="append", metavar="WORD"
        ),
    ] = None
    sheet: Annotated[str | None, _reading("Its name, or its number from 1.", metavar="NAME")] = None

    @property
    def options(self) -> ReadOptions:
        return ReadOptions(**vars(self))


@dataclass(frozen=True)
class Columns:
    target: Annotated[str | None, _columns("The label column. Default: the last.")] = None
    ignore: Annotated[list[str] | None, _columns("Leave a column out.", action="append")] = None
    use: Annotated[
        list[str] | None, _columns("Keep a column that would be left out.", action="append")
    ] = None
    categorical: Annotated[
        list[str] | None, _columns("Read a column as categories.", action="append")
    ] = None
    numeric: Annotated[list[str] | None, _columns("Read a column as numbers.", action="append")] = (
        None
    )

    @property
    def overrides(self) -> dict[str, Any]:
        """The arguments that overrule the audit."""
        return {"use": self.use or (), "ignore": self.ignore or ()}

    def read(self, file: str | Files, reading: Reading) -> Table:
        return self.scan(file, reading, keep=True).whole()

    def scan(self, file: str | Files, reading: Reading, **how: Any) -> Scan:
        options = replace(
            reading.options, categorical=self.categorical, numeric=self.numeric, ignored=self.ignore
        )
        return Scan(file, options, target=-1 if self.target is None else self.target, **how)


@dataclass(frozen=True)
class General:
    json: Annotated[bool, _general("Print the result as JSON.", action="store_true")] = False
    lang: Annotated[str, _general("English or Chinese.", choices=list(CATALOGUES))] = "en"
    threads: Annotated[
        int | None, _general("How many to use. Default: all.", type=whole_number(1), metavar="N")
    ] = None
    quiet: Annotated[
        bool, _general("Print no notices and no progress.", "-q", "--quiet", action="store_true")
    ] = False

    @property
    def thread_count(self) -> int:
        return thread_count(self.threads or -1)

    def remark(self, message: str) -> None:
        if message and not self.quiet:
            terminal.remark(message)

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Set the language, the notices, the progress line and the libraries' own threads."""
        with ExitStack() as stack:
            stack.enter_context(language(self.lang))
            stack.enter_context(warnings.catch_warnings())
            if self.quiet:
                warnings.simplefilter("ignore")
            else:
                warnings.simplefilter("always", NearbayesWarning)
                warnings.showwarning = _NoticePrinter()
                stack.enter_context(ProgressLine().running())
            if self.threads:
                from threadpoolctl import threadpool_limits

                stack.enter_context(threadpool_limits(self.threads))
                os.environ["POLARS_MAX_THREADS"] = str(self.threads)  # Read at its first job.
            yield


class _NoticePrinter:
    """Prints each warning once, however many batches raise it."""

    def __init__(self) -> None:
        self._printed: set[str] = set()

    def __call__(self, message: Warning | str, *origin: Any, **more: Any) -> None:
        if str(message) not in self._printed:
            self._printed.add(str(message))
            terminal.notice(say("Notice:"), str(message))
