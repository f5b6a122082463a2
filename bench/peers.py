"""Load the same file into Longshore and its peers, in turn, and print time, size and memory.

    python3 -m venv V && V/bin/pip install -r requirements.txt
    V/bin/python peers.py [--bin target/release/longshore] [--keyed] [--scale 1] [WORKLOAD...]

Every engine uses all cores, starts from an empty database, reads the file from the page cache and
is timed until its data is on disk. Peers are timed inside their process, Longshore as a whole
process. A run whose check query disagrees with DuckDB's is an error, not a figure.
With --keyed the table has a primary key; only engines that enforce one take part.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from decimal import Decimal
from pathlib import Path
from typing import Any

from workloads import CACHE, WORKLOADS, Workload


def load_duckdb(w: Workload, file: Path, out: Path, keyed: bool) -> tuple[float, str]:
    import duckdb

    db = duckdb.connect(str(out / "t.duckdb"), config={"storage_compatibility_version": "latest"})
    db.execute("SET enable_progress_bar = false;" + w.ddl(keyed=False))
    start = time.perf_counter()
    db.execute(f"""COPY t FROM '{file}' (HEADER, AUTO_DETECT false, DELIMITER ',', QUOTE '"', ESCAPE '"')""")
    if keyed:  # adding the key after the load is DuckDB's faster way
        db.execute(f"ALTER TABLE t ADD PRIMARY KEY ({w.key})")
    db.execute("CHECKPOINT")
    return synced(start), ",".join(map(str, db.execute(f"SELECT {w.check} FROM t").fetchone()))


def load_clickhouse(w: Workload, file: Path, out: Path, keyed: bool) -> tuple[float, str]:
    from chdb import session

    def native(name: str, sql_type: str) -> str:
        plain = re.sub(r"(VAR)?CHAR\(\d+\)", "String", sql_type).replace("TIMESTAMP", "DateTime64(6)")
        return f"{name} Nullable({plain})" if f"count({name})" in w.check else f"{name} {plain}"

    db = session.Session(str(out))
    db.query("CREATE DATABASE d")
    columns = ", ".join(native(*c) for c in w.typed_columns())
    db.query(f"CREATE TABLE d.t ({columns}) ENGINE = MergeTree ORDER BY tuple()")
    db.query("SYSTEM STOP MERGES")
    start = time.perf_counter()
    db.query(f"INSERT INTO d.t SELECT * FROM file('{file}', CSVWithNames, '{columns}')")
    return synced(start), str(db.query(f"SELECT {w.check} FROM d.t", "CSV")).strip().replace('"', "")


def load_polars(w: Workload, file: Path, out: Path, keyed: bool) -> tuple[float, str]:
    import duckdb
    import polars as pl

    def native(sql_type: str) -> pl.DataType:
        if digits := re.match(r"DECIMAL\((\d+),(\d+)\)", sql_type):
            return pl.Decimal(int(digits[1]), int(digits[2]))
        known = {"SMALLINT": pl.Int16, "INTEGER": pl.Int32, "BIGINT": pl.Int64, "DOUBLE": pl.Float64}
        return (known | {"DATE": pl.Date, "TIMESTAMP": pl.Datetime("us")}).get(sql_type, pl.String)

    start = time.perf_counter()
    pl.scan_csv(file, schema={n: native(t) for n, t in w.typed_columns()}).sink_parquet(out / "t.parquet")
    return synced(start), ",".join(map(str, duckdb.sql(f"SELECT {w.check} FROM '{out}/t.parquet'").fetchall()[0]))


PEERS = {"duckdb": load_duckdb, "clickhouse": load_clickhouse, "polars-parquet": load_polars}


def synced(start: float) -> float:
    os.sync()
    return time.perf_counter() - start


def run_child(command: list[str | Path]) -> tuple[str, float]:
    """Returns the command's output and its peak memory in MB."""
    with tempfile.TemporaryFile("w+") as messages:
        child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=messages, text=True)
        assert child.stdout
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            messages.seek(0)
            sys.exit(f"failed: {' '.join(map(str, command))[:300]}\n{output}{messages.read()}")
    return output, usage.ru_maxrss / 1024


def cells(answer: str) -> list[object]:
    """A line of CSV, with numbers as values so that their spelling does not count."""
    return [Decimal(c) if re.fullmatch(r"-?[\d.]+", c) else c for c in answer.strip().split(",")]


def check(binary: str, db: Path, w: Workload) -> list[object]:
    """Longshore's answer to the check query."""
    return cells(run_child([binary, "sql", "--db", db, "--format", "csv", "-x", f"SELECT {w.check} FROM t"])[0])


def generated(w: Workload, scale: float) -> Path:
    with ProcessPoolExecutor(1) as generator:  # children inherit this process's peak memory, so keep it small
        return generator.submit(w.file, scale).result()


def measure(engine: str, w: Workload, file: Path, keyed: bool, binary: str | None) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        out = Path(scratch)
        os.sync()
        if engine == "longshore" and binary:
            run_child([binary, "sql", "--db", out / "db", w.ddl(keyed)])
            start = time.perf_counter()
            _, memory = run_child([binary, "load", file, "--db", out / "db", "--into", "t", "--header"])
            seconds = synced(start)
            answer = check(binary, out / "db", w)
        else:
            job = json.dumps([engine, vars(w), str(file), scratch, keyed])
            output, memory = run_child([sys.executable, __file__, "--child", job])
            seconds, line = json.loads(output.splitlines()[-1])
            answer = cells(line)
        size = sum(f.stat().st_size for f in out.rglob("*") if f.is_file()) / 1e6
    return {"seconds": seconds, "size": size, "memory": memory, "answer": answer}


def compare(w: Workload, scale: float, keyed: bool, runs: int, binary: str | None) -> dict[str, dict[str, float]]:
    """Prints one workload's table and returns each engine's medians."""
    file = generated(w, scale)
    engines = (["duckdb"] if keyed else list(PEERS)) + ["longshore"] * bool(binary)
    rounds = [{e: measure(e, w, file, keyed, binary) for e in engines} for _ in range(runs)]
    print(f"{w.name}{' keyed' * keyed}: {file.stat().st_size / 1e6:.0f} MB, median of {runs}")
    medians = {}
    for e in engines:
        for r in rounds:
            if r[e]["answer"] != r["duckdb"]["answer"]:
                sys.exit(f"{e} answered {r[e]['answer']}, duckdb {r['duckdb']['answer']}")
        m = medians[e] = {k: statistics.median(r[e][k] for r in rounds) for k in ("seconds", "size", "memory")}
        print(f"  {e:15}{m['seconds']:7.2f} s{m['size']:8.1f} MB on disk{m['memory']:7.0f} MB peak")
    if binary:
        speed, size = lead(medians, "seconds"), lead(medians, "size")
        print(f"  longshore against the best peer: speed {speed:.2f}x, size {size:.2f}x")
    return medians


def lead(medians: dict[str, dict[str, float]], figure: str) -> float:
    """Above 1 where Longshore is ahead of every peer."""
    return min(m[figure] for e, m in medians.items() if e != "longshore") / medians["longshore"][figure]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=", ".join(w.name for w in WORKLOADS))
    parser.add_argument("--bin", help="the longshore binary; without it only the peers run")
    parser.add_argument("--keyed", action="store_true")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--child", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        engine, w, file, out, keyed = json.loads(args.child)
        print(json.dumps(PEERS[engine](Workload(**w), Path(file), Path(out), keyed)))
        return
    for w in WORKLOADS:
        if not args.names or w.name in args.names:
            compare(w, args.scale, args.keyed, args.runs, args.bin)


if __name__ == "__main__":
    main()
