"""Real databases, which run a query over some rows."""

import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import duckdb
import polars as pl
import psycopg
import pytest

TYPES = {
    pl.String: "TEXT",
    pl.Float64: "DOUBLE PRECISION",
    pl.Int64: "BIGINT",
    pl.Boolean: "BOOLEAN",
    pl.Date: "DATE",
    pl.Datetime: "TIMESTAMP",
}


def identifier(name):
    return '"' + name.replace('"', '""') + '"'


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def answers(self, query, frame, table="data"):
        """`table` is as SQL writes it."""
        cursor, mark = self.connection.cursor(), "%s" if self.dialect == "postgres" else "?"
        columns = (
            f"{identifier(name)} {TYPES[kind.base_type()]}" for name, kind in frame.schema.items()
        )
        cursor.execute(f"DROP TABLE IF EXISTS {table}")
        cursor.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
        if self.dialect == "duckdb":
            cursor.execute(f"INSERT INTO {table} SELECT * FROM frame")
        else:
            if self.dialect == "sqlite":
                frame = frame.with_columns(pl.col(pl.Date, pl.Datetime).cast(pl.String))
            marks = ", ".join([mark] * frame.width)
            cursor.executemany(f"INSERT INTO {table} VALUES ({marks})", frame.rows())
        cursor.execute(query)
        names = [column[0] for column in cursor.description]
        return dict(zip(names, map(list, zip(*cursor.fetchall(), strict=True)), strict=True))


@pytest.fixture(scope="session")
def postgres():
    """A server of our own on loopback. It refuses to run as root, so then it runs as nobody."""
    found = [shutil.which("initdb"), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    if not (initdb := next(filter(None, found), None)):
        pytest.skip("PostgreSQL's initdb is neither on the PATH nor in /usr/lib/postgresql")
    user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [
                Path(initdb).resolve().with_name(program),
                "-D",
                f"{folder}/data",
                *arguments,
            ]
            subprocess.run(command, user=user, cwd=folder, check=True, capture_output=True)

        run("initdb", "-U", "tester", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
        settings = f"-h 127.0.0.1 -p {port} -k '' -F -c statement_timeout=20s"
        run("pg_ctl", "-o", settings, "-l", f"{folder}/log", "-w", "start")
        try:
            address = f"host=127.0.0.1 port={port} user=tester dbname=postgres"
            with psycopg.connect(address, autocommit=True) as connection:
                yield Database("postgres", connection)
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def database(request):
    if request.param == "postgres":
        yield request.getfixturevalue("postgres")
        return
    connection = (sqlite3 if request.param == "sqlite" else duckdb).connect(":memory:")
    yield Database(request.param, connection)
    connection.close()
