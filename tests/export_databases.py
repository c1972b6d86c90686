"""A real database, which loads a frame or a file and runs a query over it."""

import csv

import polars as pl

TYPES = {
    pl.String: "TEXT",
    pl.Float32: "REAL",
    pl.Float64: "DOUBLE PRECISION",
    pl.Int64: "BIGINT",
    pl.Boolean: "BOOLEAN",
    pl.Date: "DATE",
    pl.Datetime: "TIMESTAMP",
}
OTHER_NAMES = {
    "mysql": {"REAL": "FLOAT", "TIMESTAMP": "DATETIME(6)", "TIMESTAMPTZ": "TIMESTAMP(6) NULL"},
}
ROW = "row_number_in_test"


class Database:
    def __init__(self, dialect, connection):
        self.dialect = dialect
        self.connection = connection

    def identifier(self, name):
        mark = "`" if self.dialect == "mysql" else '"'
        return mark + name.replace(mark, 2 * mark) + mark

    def create(self, types, table="data"):
        names = OTHER_NAMES.get(self.dialect, {})
        columns = (f"{self.identifier(n)} {names.get(kind, kind)}" for n, kind in types.items())
        cursor = self.connection.cursor()
        cursor.execute(f"DROP TABLE IF EXISTS {self.identifier(table)}")
        cursor.execute(f"CREATE TABLE {self.identifier(table)} ({', '.join(columns)})")
        return cursor

    def answers(self, query, frame, table="data"):
        """Each column of the result, in the order of the frame's rows."""
        frame = frame.with_columns(pl.int_range(pl.len()).alias(ROW))
        cursor = self.create(
            {n: TYPES[kind.base_type()] for n, kind in frame.schema.items()}, table
        )
        if self.dialect == "duckdb":
            cursor.execute(f"INSERT INTO {self.identifier(table)} SELECT * FROM frame")
            return self.run(query)
        if self.dialect == "sqlite":
            frame = frame.with_columns(pl.col(pl.Date, pl.Datetime).cast(pl.String))
        if self.dialect == "mysql":  # It has no NaN.
            frame = frame.fill_nan(None)
        marks = ", ".join(["?" if self.dialect == "sqlite" else "%s"] * frame.width)
        cursor.executemany(f"INSERT INTO {self.identifier(table)} VALUES ({marks})", frame.rows())
        return self.run(query)

    def load(self, path, types=None):
        """Load a CSV file that has a ROW column, as the database's own loader does.

        Without `types`, DuckDB guesses them and the others keep text.
        """
        with path.open(encoding="utf-8", newline="") as stream:
            names, *rows = csv.reader(stream)
        if self.dialect == "duckdb" and not types:
            self.connection.execute("CREATE OR REPLACE TABLE data AS FROM read_csv(?)", [str(path)])
            return
        types = dict.fromkeys(names, "TEXT") | (types or {})
        cursor = self.create(types)
        if self.dialect == "duckdb":
            cursor.execute(f"COPY data FROM '{path}' (HEADER)")
        elif self.dialect == "sqlite":  # as .import does
            cursor.executemany(f"INSERT INTO data VALUES ({', '.join('?' * len(names))})", rows)
        elif self.dialect == "postgres":
            with cursor.copy("COPY data FROM STDIN (FORMAT csv, HEADER)") as copy:
                copy.write(path.read_bytes())
        else:
            self._load_data(cursor, path, types)

    def _load_data(self, cursor, path, types):
        """MySQL must be told that an empty cell is NULL, and that a bit is a number."""
        cells = [f"@cell{index}" for index in range(len(types))]
        settings = []
        for cell, (name, kind) in zip(cells, types.items(), strict=True):
            value = cell if kind == "TEXT" else f"NULLIF({cell}, '')"
            settings.append(f"{self.identifier(name)} = {value}{' + 0' * (kind == 'BIT(1)')}")
        cursor.execute("SET @zone = @@time_zone, time_zone = '+00:00'")
        cursor.execute(
            f"LOAD DATA LOCAL INFILE '{path}' INTO TABLE data CHARACTER SET utf8mb4 "
            "FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '\"' ESCAPED BY '' IGNORE 1 LINES "
            f"({', '.join(cells)}) SET {', '.join(settings)}"
        )
        cursor.execute("SET time_zone = @zone")

    def run(self, query):
        cursor = self.connection.cursor()
        cursor.execute(query)
        names = [column[0] for column in cursor.description]
        rows = sorted(cursor.fetchall(), key=lambda row: int(row[names.index(ROW)]))
        result = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
        del result[ROW]
        return result
