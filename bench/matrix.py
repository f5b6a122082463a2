"""Time every source against every target, by flags and by statements, with a peer where there is one.

    python matrix.py --bin target/release/longshore [--rows 1000 2000000] [--sources S...] [--targets T...]

Longshore and psql are timed as whole processes, and DuckDB inside one, from opening its database until its data
is on disk. ODBC is PostgreSQL's driver. A target that does not get every row is an error, not a figure.
"""

from __future__ import annotations

import os
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from options import options
from server import Postgres, postgres, timed
from workloads import CACHE, MACROS

COLUMNS = (
    "id BIGINT, port VARCHAR(20), boxes SMALLINT, weight DECIMAL(11,3), sailed DATE, seen TIMESTAMP, bill VARCHAR(40)"
)
ROWS = """SELECT i * 3, 'port ' || skew(i, 1, 400), skew(i, 2, 90), (u(i, 3) * 4e4)::DECIMAL(11,3),
    DATE '2019-01-01' + (u(i, 4) * 2000)::INT, TIMESTAMP '2024-01-01' + to_milliseconds(i * 977),
    CASE WHEN u(i, 5) < 0.8 THEN left(md5(i::TEXT), 8 + skew(i, 6, 20)) END FROM range({}) r(i)"""
# Shell words. Each source has those of `longshore load`, of LOAD, and DuckDB's way to read it.
SOURCES = {
    "CSV": ("s.csv", "", "read_csv('s.csv', columns = {columns}, header = true, auto_detect = false)"),
    "pipe": ("--exec 'cat s.csv'", "", ""),
    "DEL": ("s.del", "s.del OF DEL", ""),
    "IXF": ("s.ixf", "s.ixf OF IXF", ""),
    "z/OS": ("s.bin --control s.txt", "", ""),
    "Parquet": ("s.parquet", "", "'s.parquet'"),
    "store": ("--from ./store --query 'SELECT * FROM s'", "c OF CURSOR", "s"),
    "PostgreSQL": ("--from pg --query 'SELECT * FROM s'", "c OF CURSOR", ""),
    "ODBC": ("--from odbc --query 'SELECT * FROM s'", "c OF CURSOR", ""),
}
ALIASES = {"store": "store", "PostgreSQL": "pg", "ODBC": "odbc"}
FILES = {"CSV": "t.csv", "DEL": "t.del", "IXF": "t.ixf", "Parquet": "t.parquet"}

Work = Callable[[], object]


def shell(command: str) -> str:
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout.strip()


def in_duckdb(statement: str) -> None:
    import duckdb

    with duckdb.connect("peer.duckdb", config={"storage_compatibility_version": "latest"}) as db:
        db.execute(f"SET enable_progress_bar = false; {statement}; CHECKPOINT")
    os.sync()


def prepare(server: Postgres, rows: int) -> None:
    in_duckdb(f"{MACROS} CREATE TABLE s ({COLUMNS}); INSERT INTO s {ROWS.format(rows)}; COPY s TO 's.parquet'")
    odbc = f"odbc:Driver={{PostgreSQL Unicode}};Server=127.0.0.1;Port={server.port};Database=postgres;UID=me"
    server.sql(f"DROP TABLE IF EXISTS s; CREATE TABLE s ({COLUMNS})")
    shell(f"""set -e; longshore sql --db ./store 'CREATE TABLE s ({COLUMNS})'
        longshore catalog pg '{server.url()}'; longshore catalog odbc '{odbc}'; longshore catalog store ./store
        longshore load s.parquet --db store; longshore load s.parquet --db pg
        for file in s.csv s.del s.ixf 's.bin --format zos --control s.txt'
        do longshore export s $file --db store; done""")
    server.sql("VACUUM FREEZE ANALYZE")


def ways(source: str, target: str, server: Postgres) -> dict[str, Work]:
    flags, clause, reader = SOURCES[source]
    commands, peer = {}, {}
    if target in ALIASES:
        commands["flags"] = f"longshore load {flags} --into t --db {ALIASES[target]}"
        cursor = f"DECLARE c CURSOR DATABASE {ALIASES[source]} FOR SELECT * FROM s;" if source in ALIASES else ""
        script = f"{cursor} LOAD FROM {clause} INSERT INTO t"
        commands["statement"] = clause and f"longshore sql --db {ALIASES[target]} '{script}'"
    elif source in ALIASES:
        commands["flags"] = f"longshore export s {FILES[target]} --db {ALIASES[source]}"
        export = f"EXPORT TO {FILES[target]} OF {target} SELECT * FROM s"
        commands["statement"] = f"longshore db2 --db {ALIASES[source]} '{export}'" * (target in ("DEL", "IXF"))
    else:
        commands["flags"] = f"longshore load {flags} --into {FILES[target]}"
    psql, copy = f"psql -Xq '{server.url()}' -c", "'\\copy {} CSV HEADER'"
    commands["peer"] = {
        ("CSV", "PostgreSQL"): f"{psql} {copy.format('t FROM s.csv')}",
        ("pipe", "PostgreSQL"): f"cat s.csv | {psql} {copy.format('t FROM pstdin')}",
        ("PostgreSQL", "CSV"): f"{psql} {copy.format('s TO t.csv')}; sync t.csv",
        ("PostgreSQL", "PostgreSQL"): f"{psql} 'COPY s TO STDOUT BINARY' | {psql} 'COPY t FROM STDIN BINARY'",
    }.get((source, target), "")
    if reader and target in ("store", "CSV", "Parquet"):
        query = "FROM " + reader.format(columns=dict(column.split() for column in COLUMNS.split(", ")))
        into = f"INSERT INTO t {query}" if target == "store" else f"COPY ({query}) TO '{FILES[target]}'"
        peer["peer"] = partial(in_duckdb, into)
    return {**{way: partial(shell, command) for way, command in commands.items() if command}, **peer}


def measure(way: str, work: Work, target: str, rows: int, server: Postgres) -> float:
    empty = f"DROP TABLE IF EXISTS t; CREATE TABLE t ({COLUMNS})"
    shell(f"rm -f t.*; longshore sql --db store '{empty}'")
    in_duckdb(empty)
    server.sql(empty)
    server.sql("CHECKPOINT")
    seconds = timed(work)
    if way != "peer":
        if target in FILES:
            shell(f"longshore sql --db store 'DROP TABLE t'; longshore load {FILES[target]} --db store")
        assert shell(f"longshore sql -x --db {ALIASES.get(target, 'store')} 'SELECT count(*) FROM t'") == str(rows)
    return seconds


def main() -> None:
    parser = options(__doc__, runs=1)
    parser.add_argument("--rows", nargs="*", type=int, default=[1000, 2_000_000])
    parser.add_argument("--sources", nargs="*", choices=SOURCES, default=list(SOURCES))
    parser.add_argument("--targets", nargs="*", choices=[*ALIASES, *FILES], default=[*ALIASES, *FILES])
    args = parser.parse_args()
    os.environ["PATH"] = f"{Path(args.bin).resolve().parent}:{os.environ['PATH']}"
    with postgres() as server:
        for rows in args.rows:
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                os.chdir(scratch)
                os.environ["LONGSHORE_ALIASES"] = f"{scratch}/aliases.json"
                prepare(server, rows)
                print(f"\n{rows:,} rows, ms by flags / by statement (peer)\n\n| From | {' | '.join(args.targets)} |")
                for source in args.sources:
                    cells = []
                    for target in args.targets:
                        works = ways(source, target, server).items()
                        rounds = [
                            {way: measure(way, work, target, rows, server) for way, work in works}
                            for _ in range(args.runs)
                        ]
                        ms = {way: f"{statistics.median(one[way] for one in rounds) * 1e3:,.0f}" for way in rounds[0]}
                        peer = f" ({ms.pop('peer')})" if "peer" in ms else ""
                        cells.append(" / ".join(ms.values()) + peer)
                    print(f"| {source} | {' | '.join(cells)} |", flush=True)
                os.chdir(CACHE)


if __name__ == "__main__":
    main()
