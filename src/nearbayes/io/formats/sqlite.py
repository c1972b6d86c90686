"""One table of an SQLite database."""

from contextlib import closing
from pathlib import Path

import polars as pl

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.messages.wording import quoted_list
from nearbayes.io.formats.columnar import Columnar, column_of

_TABLES = "SELECT name, type FROM sqlite_master WHERE type IN ('table', 'view')"


class Sqlite(Columnar):
    TITLE, SIGNATURE, SUFFIXES = "SQLite", rb"SQLite format 3\0", ""

    @staticmethod
    def cells_a_byte(path: Path, start: bytes) -> float:
        return 0.12

    def scan(self) -> pl.LazyFrame:
        import sqlite3

        try:
            with closing(sqlite3.connect(f"{self.path.as_uri()}?mode=ro", uri=True)) as database:
                table = self._choose(dict(database.execute(_TABLES))).replace('"', '""')
                cursor = database.execute(f'SELECT * FROM "{table}"')
                rows, names = cursor.fetchall(), [column[0] for column in cursor.description]
        except sqlite3.Error as error:
            raise self.unreadable(error) from error
        return pl.LazyFrame([column_of(n, [row[at] for row in rows]) for at, n in enumerate(names)])

    def _choose(self, types: dict[str, str]) -> str:
        names = [name for name in types if not name.startswith("sqlite_")]
        wanted = None if self.options.sheet is None else str(self.options.sheet).casefold()
        chosen = [
            name
            for number, name in enumerate(names, 1)
            if (wanted in (name.casefold(), str(number)) if wanted else types[name] == "table")
        ]
        if len(chosen) != 1:
            raise InputError(
                say(
                    "{file} is an SQLite database. Choose a table with --sheet (sheet= in Python): "
                    "{names}.",
                    file=self.name,
                    names=quoted_list(names, 20),
                )
            )
        return chosen[0]
