"""Export the same table to CSV and to Parquet from Longshore and from DuckDB, in turn, and print time and memory.

    python exports.py --bin target/release/longshore [--runs 3] [WORKLOAD...]

Both are timed until the file is on disk: DuckDB inside its process with a warm cache, Longshore as a
whole process. A file that DuckDB does not read back as the table is an error, not a figure.
"""

from __future__ import annotations

import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from options import options
from peers import generated, run_child, synced
from workloads import CACHE, WORKLOADS, Workload


def in_duckdb(database: Path, warm_up: str, statement: str) -> tuple[float, list[object]]:
    """Returns the seconds and the rows of the statement."""
    import duckdb

    db = duckdb.connect(str(database))
    db.execute("SET enable_progress_bar = false;" + warm_up)
    os.sync()
    start = time.perf_counter()
    rows = db.execute(statement).fetchall()
    return synced(start), rows


def compare(w: Workload, kind: str, runs: int, binary: str) -> None:
    file = generated(w, 1)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch, ProcessPoolExecutor(1) as peer:
        db, ours, theirs = (Path(scratch) / name for name in ("db", f"longshore.{kind}", f"duckdb.{kind}"))
        header = "(HEADER)" if kind == "csv" else ""

        def duckdb(warm_up: str, statement: str) -> tuple[float, list[object]]:
            return peer.submit(in_duckdb, Path(scratch) / "t.duckdb", warm_up, statement).result()

        duckdb(w.ddl(keyed=False), f"COPY t FROM '{file}' (HEADER)")
        run_child([binary, "sql", "--db", db, w.ddl(keyed=False)])
        run_child([binary, "load", file, "--db", db, "--into", "t", "--header"])
        rounds = []
        for _ in range(runs):
            for old in (ours, theirs):
                old.unlink(missing_ok=True)
            peer_seconds, _ = duckdb("SELECT max(COLUMNS(*)) FROM t", f"COPY t TO '{theirs}' {header}")
            start = time.perf_counter()
            _, memory = run_child([binary, "export", "t", ours, "--db", db])
            rounds.append((peer_seconds, synced(start), memory))
        digest = "SELECT count(*), sum(hash(r)) FROM {} r"
        read_back = f"CREATE TABLE back AS FROM t LIMIT 0; COPY back FROM '{ours}' {header}"
        if duckdb(read_back, digest.format("back"))[1] != duckdb("", digest.format("t"))[1]:
            sys.exit(f"{w.name}: Longshore's file does not hold the table")
        sizes = " and ".join(f"{file.stat().st_size / 1e6:.0f}" for file in (theirs, ours))
    peer_seconds, seconds, memory = map(statistics.median, zip(*rounds, strict=True))
    times = f"duckdb {peer_seconds:.2f} s, longshore {seconds:.2f} s and {memory:.0f} MB peak"
    print(f"{w.name} to {kind}, median of {runs}: {times}; files of {sizes} MB")


def main() -> None:
    parser = options(__doc__, runs=3)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=", ".join(w.name for w in WORKLOADS))
    args = parser.parse_args()
    for w in WORKLOADS:
        if not args.names or w.name in args.names:
            for kind in ("csv", "parquet"):
                compare(w, kind, args.runs, args.bin)


if __name__ == "__main__":
    main()
