"""The options that commands share, each declared once."""

import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from typer import Argument, Option

from nearbayes.cli import terminal
from nearbayes.cli.progress_line import ProgressLine
from nearbayes.errors import NearbayesWarning
from nearbayes.messages import language, say
from nearbayes.table.reading import ReadOptions, read_file
from nearbayes.table.table import Table
from nearbayes.threads import thread_count


def in_section(title: str, text: str, *flags: str, **settings: Any) -> Any:
    """An option that --help lists under `title`."""
    return Option(*flags, help=text, rich_help_panel=title, **settings)


DataFile = Annotated[
    str,
    Argument(
        metavar="FILE",
        help="A table: CSV or other text, xlsx, Parquet, JSON Lines, a folder of parts, "
        "or - for standard input.",
    ),
]
ModelFile = Annotated[str, Argument(metavar="MODEL", help="A model saved by `nearbayes fit`.")]

_READING, _COLUMNS, _GENERAL = "Reading (detected unless given)", "Columns", "General"


@dataclass(frozen=True)
class Reading:
    separator: Annotated[
        str | None, in_section(_READING, "One character, or tab, or space.", metavar="CHAR")
    ] = None
    encoding: Annotated[
        str | None, in_section(_READING, "Such as utf-8, gbk or cp1252.", metavar="NAME")
    ] = None
    header: Annotated[bool | None, in_section(_READING, "Whether a row of names comes first.")] = (
        None
    )
    decimal: Annotated[
        str | None, in_section(_READING, "The decimal mark: a point or a comma.", metavar="MARK")
    ] = None
    date_order: Annotated[
        Literal["dmy", "mdy"] | None,
        in_section(_READING, "How to read 01/02/2024.", metavar="dmy|mdy"),
    ] = None
    missing: Annotated[
        list[str] | None,
        in_section(
            _READING, "A word for blank, in place of ?, NA, null... Repeatable.", metavar="WORD"
        ),
    ] = None
    sheet: Annotated[
        str | None, in_section(_READING, "A sheet's name, or its number from 1.", metavar="NAME")
    ] = None

    @property
    def options(self) -> ReadOptions:
        return ReadOptions(**vars(self) | {"missing": tuple(self.missing or ()) or None})


def _column_option(text: str) -> Any:
    return in_section(_COLUMNS, f"{text} Repeatable.", metavar="NAME")


@dataclass(frozen=True)
class Columns:
    target: Annotated[
        str | None,
        in_section(_COLUMNS, "The label column.", metavar="NAME", show_default="the last"),
    ] = None
    ignore: Annotated[list[str] | None, _column_option("Leave a column out.")] = None
    use: Annotated[list[str] | None, _column_option("Keep a column that would be left out.")] = None
    categorical: Annotated[list[str] | None, _column_option("Read a column as categories.")] = None
    numeric: Annotated[list[str] | None, _column_option("Read a column as numbers.")] = None

    @property
    def overrides(self) -> dict[str, Any]:
        """The arguments that overrule the audit."""
        return {"use": self.use or (), "ignore": self.ignore or ()}

    def read(self, file: str, reading: Reading) -> Table:
        # An ignored column stays text, so that nothing in it can raise an error or a notice.
        ignored = [name for name in self.ignore or () if name not in (self.numeric or ())]
        as_text = [*(self.categorical or ()), *ignored]
        options = replace(reading.options, categorical=as_text, numeric=self.numeric)
        return read_file(file, options, target=-1 if self.target is None else self.target)


@dataclass(frozen=True)
class General:
    json: Annotated[bool, in_section(_GENERAL, "Print the result as JSON.", "--json")] = False
    lang: Annotated[
        Literal["en", "zh"], in_section(_GENERAL, "English or Chinese.", metavar="en|zh")
    ] = "en"
    threads: Annotated[
        int | None,
        in_section(_GENERAL, "How many threads to use.", metavar="N", min=1, show_default="all"),
    ] = None
    quiet: Annotated[
        bool, in_section(_GENERAL, "Print no notices and no progress.", "--quiet", "-q")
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
