"""Run the same queries on Longshore and its peers, in turn, and print their times.

    python queries.py --bin target/release/longshore [--runs 5] [--scale 1] [--keep FOLDER] [scans] [tpch]

Longshore and DuckDB read their own storage, and DataFusion reads Parquet files that DuckDB wrote. Each
engine uses all cores, runs a query once to warm up and is then timed inside its process, from the text
to the last row. An answer of Longshore's that differs from DuckDB's is an error, not a figure.
"""

from __future__ import annotations

import json
import math
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

import tpch
from options import options
from peers import generated, run_child
from workloads import CACHE, WORKLOADS, Workload

SCANS = [
    "SELECT sum(l_extendedprice * l_discount) FROM lineitem WHERE l_shipdate BETWEEN '1995-01-01' AND '1995-12-31'"
    " AND l_discount BETWEEN 0.02 AND 0.04 AND l_quantity < 20",
    "SELECT l_shipmode, count(*), avg(l_quantity), max(l_extendedprice) FROM lineitem WHERE l_returnflag = 'R'"
    " GROUP BY l_shipmode ORDER BY 1",
    "SELECT count(*), sum(l_tax) FROM lineitem WHERE l_receiptdate > l_commitdate AND l_shipmode IN ('RAIL', 'FOB')",
    "SELECT count(*), min(l_shipdate) FROM lineitem WHERE l_comment LIKE '%express%' AND l_linenumber > 2",
    "SELECT currency, sum(amount), count(settled) FROM ods WHERE booked >= '2021-01-01' AND status <> 'C'"
    " GROUP BY currency ORDER BY 1",
    "SELECT count(*), sum(quantity) FROM ods WHERE changed BETWEEN '2020-03-01 00:00:00' AND '2020-03-08 12:00:00'",
    "SELECT branch, sum(amount * quantity) AS s FROM ods WHERE channel = 'POS' AND settled IS NULL"
    " GROUP BY branch ORDER BY s DESC LIMIT 10",
    "SELECT year(booked), count(*), count(DISTINCT clerk) FROM ods WHERE product LIKE 'P001%' GROUP BY 1 ORDER BY 1",
    "SELECT count(*), max(amount) FROM ods WHERE account IN (1000000, 1007919, 1121939, 1555555, 1799999)",
    "SELECT city, count(*) AS n, avg(score) FROM tickets WHERE score > 90 GROUP BY city ORDER BY n DESC, 1 LIMIT 10",
    "SELECT count(*), min(opened) FROM tickets WHERE url LIKE '%/shop/cart/1%' AND lower(city) LIKE 'köln%'",
    "SELECT count(*), sum(length(body)) FROM tickets WHERE body LIKE '%refund%parcel%' AND opened < '2024-03-01'",
]

Rows = list[tuple[Any, ...]]


def load(tables: list[Workload], scale: float, binary: str, folder: Path, parquet: bool) -> Any:
    """Loads the tables that the folder lacks into both engines, and returns the connection to DuckDB."""
    import duckdb

    files = [generated(w, scale) for w in tables]
    db = duckdb.connect(str(folder / "t.duckdb"), config={"storage_compatibility_version": "latest"})
    db.execute("SET enable_progress_bar = false")
    for w, file in zip(tables, files, strict=True):
        ddl = w.ddl(keyed=False).replace(" t ", f" {w.name} ", 1)
        if (w.name,) not in db.execute("SHOW TABLES").fetchall():
            db.execute(f"{ddl}; COPY {w.name} FROM '{file}' (HEADER); CHECKPOINT")
            run_child([binary, "sql", "--db", folder / "db", ddl])
            run_child([binary, "load", file, "--db", folder / "db", "--into", w.name, "--header"])
        if parquet and not (folder / f"{w.name}.parquet").exists():
            db.execute(f"COPY {w.name} TO '{folder / w.name}.parquet'")
    return db


def in_process(run: Callable[[str], object], query: str, runs: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        run(query)
        return time.perf_counter() - start

    return statistics.median([once() for _ in range(runs + 1)][1:])


def in_longshore(binary: str, folder: Path, query: str, runs: int) -> tuple[float, Rows]:
    command = [binary, "sql", "--db", str(folder / "db"), "--format", "json", "--timing"]
    done = subprocess.run(command, input=f"{query};" * (runs + 1), capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{query}\n{done.stderr}")
    decoder = json.JSONDecoder(parse_float=Decimal, object_pairs_hook=lambda pairs: tuple(v for _, v in pairs))
    times = [float(ms) / 1000 for ms in re.findall(r"Time: ([\d.]+) ms", done.stderr)]
    return statistics.median(times[1:]), decoder.raw_decode(done.stdout)[0]


def agree(ours: Any, theirs: Any) -> bool:
    """DuckDB divides decimals as doubles, where Longshore cuts the quotient after its last place."""
    if isinstance(theirs, list | tuple):
        return len(ours) == len(theirs) and all(map(agree, ours, theirs))
    if isinstance(theirs, float):
        last_place = int(Decimal(ours).as_tuple().exponent)
        return math.isclose(ours, theirs, rel_tol=1e-12, abs_tol=10.0 ** min(last_place, -6))
    return bool(ours == theirs or str(ours).removesuffix(".000000") == str(theirs))


def compare(name: str, scale: float, runs: int, binary: str, folder: Path) -> None:
    tables, queries = (tpch.TABLES, tpch.QUERIES) if name == "tpch" else (WORKLOADS[:3], SCANS)
    db = load(tables, scale, binary, folder, parquet=name == "tpch")
    peers: dict[str, Callable[[str], object]] = {"duckdb": lambda query: db.execute(query).fetchall()}
    if name == "tpch":
        from datafusion import SessionContext

        context = SessionContext()
        for w in tables:
            context.register_parquet(w.name, str(folder / f"{w.name}.parquet"))
        peers["datafusion"] = lambda query: context.sql(query).collect()
    print(f"{name}, ms, median of {runs}\n    " + "".join(f"{engine:>12}" for engine in ["longshore", *peers]))
    table = []
    for number, query in enumerate(queries, 1):
        seconds, rows = in_longshore(binary, folder, query, runs)
        if not agree(rows, expected := db.execute(query).fetchall()):
            sys.exit(f"query {number}: longshore answered {rows[:3]}, duckdb {expected[:3]}")
        table.append([seconds] + [in_process(run, query, runs) for run in peers.values()])
        print(f"{number:4}" + "".join(f"{seconds * 1000:12.1f}" for seconds in table[-1]))
    ours, *others = zip(*table, strict=True)
    print(" sum" + "".join(f"{sum(times) * 1000:12.1f}" for times in [ours, *others]))
    for engine, theirs in zip(peers, others, strict=True):
        mean = statistics.geometric_mean(theirs) / statistics.geometric_mean(ours)
        print(f"against {engine}: {sum(theirs) / sum(ours):.2f}x in the sum, {mean:.2f}x in the geometric mean")
    count: list[str | Path] = [binary, "sql", "--db", folder / "db", "SELECT count(*) FROM lineitem"]
    print(f"count(*) as a whole process: {in_process(lambda _: run_child(count), '', runs) * 1000:.1f} ms")


def main() -> None:
    parser = options(__doc__, runs=5, scale=True)
    parser.add_argument("names", nargs="*", metavar="SUITE", default=["scans", "tpch"])
    parser.add_argument("--keep", type=Path, help="a folder that keeps the loaded tables for the next run")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        (folder := args.keep or Path(scratch)).mkdir(exist_ok=True)
        for name in args.names:
            compare(name, args.scale, args.runs, args.bin, folder)


if __name__ == "__main__":
    main()
