"""Check TPC-H's eight foreign keys in Longshore, DuckDB and PostgreSQL, in turn, and then many small tables.

    python integrity.py --bin target/release/longshore [--runs 3] [--scale 1]

DuckDB runs an anti-join for each key, timed inside its process. PostgreSQL runs ADD FOREIGN KEY. Longshore
runs `longshore integrity` as a whole process, after every table has been made pending.
"""

from __future__ import annotations

import json
import statistics
import subprocess
import tempfile
from pathlib import Path

import tpch
from options import options
from peers import run_child
from queries import load
from server import postgres, timed
from workloads import CACHE


def script(binary: str, db: Path, statements: list[str]) -> None:
    done = subprocess.run([binary, "sql", "--db", db], input=";".join(statements), capture_output=True, text=True)
    assert done.returncode in (0, 2), done.stderr[-500:]


def check(binary: str, db: Path, tables: list[str]) -> float:
    script(binary, db, [f"SET INTEGRITY FOR {', '.join(tables)} OFF"])
    reports = []
    seconds = timed(lambda: reports.append(run_child([binary, "integrity", "--db", db, "--json"])[0]))
    assert [step["state"] for step in json.loads(reports[0])["steps"]] == ["done"] * len(tables)
    return seconds


def on_tpch(binary: str, folder: Path, scale: float, runs: int) -> None:
    duckdb = load(tpch.TABLES, scale, binary, folder, parquet=False)
    keys = {w.name: w.key for w in tpch.TABLES}
    script(binary, folder / "db", [f"ALTER TABLE {name} ADD PRIMARY KEY ({key})" for name, key in keys.items()])
    script(binary, folder / "db", tpch.ADD_FOREIGN_KEYS)

    def anti_joins() -> None:
        for child, columns, parent in tpch.FOREIGN_KEYS:
            equal = " AND ".join(map(" = ".join, zip(columns.split(", "), keys[parent].split(", "), strict=True)))
            assert duckdb.execute(f"SELECT count(*) FROM {child} ANTI JOIN {parent} ON {equal}").fetchall() == [(0,)]

    with postgres() as server:
        server.fill(tpch.TABLES, scale, keyed=True)
        server.sql("CHECKPOINT")
        add = ";".join(["BEGIN", *tpch.ADD_FOREIGN_KEYS, "ROLLBACK"])
        anti_joins()
        rounds = [
            (check(binary, folder / "db", list(keys)), timed(anti_joins), timed(server.sql, add)) for _ in range(runs)
        ]
    ours, *peers = map(statistics.median, zip(*rounds, strict=True))
    print(f"TPC-H: longshore {ours:.3f} s")
    for name, seconds in zip(["duckdb", "postgresql"], peers, strict=True):
        print(f"  {name} {seconds:.3f} s, {seconds / ours:.1f}x")


def on_small_tables(binary: str, db: Path, count: int, runs: int) -> None:
    create = "CREATE TABLE t{} (id INT PRIMARY KEY, up INT REFERENCES t{} CHECK (up >= 0))"
    rows = ", ".join(f"({n}, {n * 7 % 100})" for n in range(100))
    script(binary, db, [f"{create.format(n, n // 2)}; INSERT INTO t{n} VALUES {rows}" for n in range(count)])
    seconds = statistics.median(check(binary, db, [f"t{n}" for n in range(count)]) for _ in range(runs))
    print(f"{count} tables of 100 rows: {seconds:.3f} s")


def main() -> None:
    args = options(__doc__, runs=3, scale=True).parse_args()
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        on_tpch(args.bin, Path(scratch), args.scale, args.runs)
        for count in [500, 2000]:
            on_small_tables(args.bin, Path(scratch) / str(count), count, args.runs)


if __name__ == "__main__":
    main()
