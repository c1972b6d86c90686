"""Real databases, which run a query over some rows."""

import getpass
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import time
from pathlib import Path

import duckdb
import psycopg
import pymysql
import pytest
from export_databases import Database


@pytest.fixture(scope="session")
def postgres():
    """A server of our own on loopback. It refuses to run as root, so then it runs as nobody."""
    result = [shutil.which("initdb"), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    if not (initdb := next(filter(None, result), None)):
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
        settings += " -c timezone=Asia/Shanghai"
        run("pg_ctl", "-o", settings, "-l", f"{folder}/log", "-w", "start")
        try:
            address = f"host=127.0.0.1 port={port} user=tester dbname=postgres"
            with psycopg.connect(address, autocommit=True) as connection:
                yield Database("postgres", connection)
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture(scope="session")
def mysql():
    """A MariaDB server of our own on a private socket, with a collation that ignores accents."""
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
    if not (program := shutil.which("mariadbd", path=path)):
        pytest.skip("MariaDB's mariadbd is neither on the PATH nor in /usr/sbin")
    with tempfile.TemporaryDirectory() as folder:
        address = Path(folder, "socket")
        Path(folder, "data").mkdir()
        command = [
            *(program, "--no-defaults", f"--user={getpass.getuser()}", f"--datadir={folder}/data"),
            *(f"--socket={address}", "--skip-networking", "--skip-grant-tables"),
            *("--character-set-server=utf8mb4", "--collation-server=utf8mb4_unicode_ci"),
            *("--innodb-log-file-size=4M", "--innodb-flush-log-at-trx-commit=0"),
        ]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
            try:
                while not address.exists():
                    assert server.poll() is None, "MariaDB did not start"
                    time.sleep(0.05)
                with pymysql.connect(
                    unix_socket=str(address), autocommit=True, local_infile=True
                ) as connection:
                    connection.query("CREATE DATABASE main")
                    connection.select_db("main")
                    connection.query("SET time_zone = '+08:00'")
                    yield Database("mysql", connection)
            finally:
                server.kill()


@pytest.fixture(params=["sqlite", "duckdb", "postgres", "mysql"])
def database(request):
    """Each connection that has a time zone is in Shanghai's."""
    if request.param in ("postgres", "mysql"):
        yield request.getfixturevalue(request.param)
        return
    connection = (sqlite3 if request.param == "sqlite" else duckdb).connect(":memory:")
    if request.param == "duckdb":
        connection.execute("SET GLOBAL TimeZone = 'Asia/Shanghai'")
        connection.execute("SET GLOBAL default_collation = 'nocase.noaccent'")
        connection.execute("SET threads = 1")
    yield Database(request.param, connection)
    connection.close()
