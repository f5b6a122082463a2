"""A PostgreSQL of the benchmark's own, with its default settings, on loopback."""

from __future__ import annotations

import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from peers import generated, run_child
from workloads import Workload


@dataclass
class Postgres:
    port: int

    def url(self, database: str = "postgres") -> str:
        return f"postgres://me@127.0.0.1:{self.port}/{database}?sslmode=disable"

    def psql(self, statement: str, database: str = "postgres") -> list[str | Path]:
        return ["psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-c", statement, self.url(database)]

    def sql(self, statement: str, database: str = "postgres") -> str:
        return run_child(self.psql(statement, database))[0].strip()

    def empty(self, database: str) -> str:
        """Makes a database anew, and returns its URL."""
        for statement in [f"DROP DATABASE IF EXISTS {database}", f"CREATE DATABASE {database}", "CHECKPOINT"]:
            self.sql(statement)
        return self.url(database)

    def fill(self, tables: list[Workload], scale: float, keyed: bool) -> None:
        for w in tables:
            self.sql(w.ddl(keyed=False).replace(" t ", f" {w.name} ", 1))
            self.sql(f"\\copy {w.name} FROM '{generated(w, scale)}' CSV HEADER")
            if keyed:
                self.sql(f"ALTER TABLE {w.name} ADD PRIMARY KEY ({w.key})")
        self.sql("VACUUM FREEZE ANALYZE")


@contextmanager
def postgres() -> Iterator[Postgres]:
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=Path(shutil.which("initdb") or "").parent)
    user = "nobody" if os.geteuid() == 0 else None
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:

        def run(program: str, *args: str) -> None:
            command = [str(programs / program), "-D", "data", *args]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        run("initdb", "-U", "me", "-A", "trust", "-E", "UTF8", "--locale=C")
        run("pg_ctl", "-w", "-l", "log", "start", "-o", f"-p {port} -h 127.0.0.1 -k {folder}")
        try:
            yield Postgres(port)
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


def timed(work: Callable[..., object], *args: object) -> float:
    start = time.perf_counter()
    work(*args)
    return time.perf_counter() - start
