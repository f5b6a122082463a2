"""Load the same table from each of Longshore's formats, in turn, and print time and memory.

    python formats.py --bin target/release/longshore [--runs 5] [WORKLOAD...]

Longshore writes the IXF and the EBCDIC records, and DuckDB the Parquet file, which it also loads.
A load whose check query disagrees with that of the CSV file is an error, not a figure. The last line
converts the first rows from IXF to Parquet, with Longshore and with the package db2ixf.
"""

from __future__ import annotations

import os
import re
import shutil
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from exports import in_duckdb
from options import options
from peers import check, generated, run_child, synced
from workloads import CACHE, WORKLOADS, Workload

# db2ixf would take many minutes for a whole workload.
CONVERTED_ROWS = 200_000


def timed(command: list[str | Path]) -> tuple[float, float]:
    """Returns the seconds until the command's output is on disk, and its peak memory in MB."""
    os.sync()
    start = time.perf_counter()
    _, memory = run_child(command)
    return synced(start), memory


def cached(file: Path) -> Path:
    with file.open("rb", buffering=0) as stream:
        while stream.read(1 << 20):
            pass
    return file


def with_db2ixf(source: Path, target: Path) -> float:
    from db2ixf import IXFParser

    start = time.perf_counter()
    IXFParser(source).to_parquet(target)
    return synced(start)


def compare(w: Workload, runs: int, binary: str) -> None:
    csv = generated(w, 1)
    with tempfile.TemporaryDirectory(dir=CACHE) as name, ProcessPoolExecutor(1) as peer:
        scratch = Path(name)
        db, ixf, zos, parquet = (scratch / name for name in ("db", "t.ixf", "t.zos", "t.parquet"))

        def duckdb(warm_up: str, statement: str) -> tuple[float, list[object]]:
            (scratch / "t.duckdb").unlink(missing_ok=True)
            return peer.submit(in_duckdb, scratch / "t.duckdb", warm_up, statement).result()

        def load(file: Path, *flags: str | Path, ddl: str = w.ddl(keyed=False)) -> tuple[float, float]:
            shutil.rmtree(db, ignore_errors=True)
            run_child([binary, "sql", "--db", db, ddl])
            return timed([binary, "load", cached(file), "--db", db, "--into", "t", *flags])

        load(csv, "--header")
        expected = check(binary, db, w)
        # No single-byte code page has all the scripts of tickets.
        page = "1208" if w.name == "tickets" else "37"
        run_child([binary, "export", "t", ixf, "--db", db])
        run_child([binary, "export", "t", zos, "--db", db, "--codepage", page])
        duckdb(f"{w.ddl(keyed=False)}; COPY t FROM '{csv}' (HEADER)", f"COPY t TO '{parquet}'")
        inputs: dict[str, tuple[Path, list[str | Path]]] = {
            "CSV": (csv, ["--header"]),
            "IXF": (ixf, []),
            f"z/OS {page}": (zos, ["--control", f"{zos}.ctl"]),
            "Parquet": (parquet, []),
        }
        rounds: dict[str, list[tuple[float, float]]] = {label: [] for label in inputs}
        peer_seconds = []
        for _ in range(runs):
            for label, (file, flags) in inputs.items():
                rounds[label].append(load(file, *flags))
                if check(binary, db, w) != expected:
                    sys.exit(f"{w.name}: the table from {label} differs")
            peer_seconds.append(duckdb(w.ddl(keyed=False), f"COPY t FROM '{parquet}'; CHECKPOINT")[0])
        print(f"{w.name}, median of {runs}")
        for label, measured in rounds.items():
            seconds, memory = map(statistics.median, zip(*measured, strict=True))
            rate = statistics.median(text[0] / own[0] for text, own in zip(rounds["CSV"], measured, strict=True))
            size = inputs[label][0].stat().st_size / 1e6
            print(f"  {label:10}{size:6.0f} MB{seconds:6.2f} s{rate:6.2f} times CSV's rows/s{memory:5.0f} MB peak")
        print(f"  Parquet into DuckDB {statistics.median(peer_seconds):.2f} s")
        seconds, memory = timed([binary, "load", cached(ixf), "--into", scratch / "whole.parquet"])
        print(f"  IXF to Parquet {seconds:.2f} s, {memory:.0f} MB peak")

        head, ours, theirs = (scratch / name for name in ("head.csv", "ours.parquet", "theirs.parquet"))
        run_child([binary, "export", "--query", f"SELECT * FROM t LIMIT {CONVERTED_ROWS}", head, "--db", db])
        # db2ixf reads a DECIMAL through a float, and then fails to write it.
        load(head, "--header", ddl=re.sub(r"DECIMAL\(.*?\)", "DOUBLE", w.ddl(keyed=False)))
        run_child([binary, "export", "t", ixf, "--db", db])
        seconds, _ = timed([binary, "load", ixf, "--into", ours])
        theirs_seconds = peer.submit(with_db2ixf, ixf, theirs).result()
        rows = [duckdb("", f"SELECT count(*) FROM '{file}'")[1] for file in (ours, theirs)]
        print(f"  IXF to Parquet, first rows: longshore {seconds:.3f} s, db2ixf {theirs_seconds:.1f} s, rows {rows}")


def main() -> None:
    parser = options(__doc__, runs=5)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=", ".join(w.name for w in WORKLOADS))
    args = parser.parse_args()
    for w in WORKLOADS:
        if not args.names or w.name in args.names:
            compare(w, args.runs, args.bin)


if __name__ == "__main__":
    main()
