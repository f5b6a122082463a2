"""Load and join TPC-H's orders and lineitem in each distribution, in turn, and print time, size and memory.

python partitions.py --bin target/release/longshore [--runs 5]
"""

from __future__ import annotations

import json
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import tpch
from options import options
from peers import generated, run_child
from workloads import CACHE

# The number of partitions, and the clauses of orders and of lineitem.
COLLOCATED = ("DISTRIBUTE BY HASH (o_orderkey)", "DISTRIBUTE BY HASH (l_orderkey)")
LAYOUTS = {
    "undistributed": (4, ("", "")),
    "collocated": (4, COLLOCATED),
    "not collocated": (4, ("DISTRIBUTE BY HASH (o_custkey)", COLLOCATED[1])),
    "collocated, 32": (32, COLLOCATED),
    "collocated, 999": (999, COLLOCATED),
}
QUERIES = {
    "join": "SELECT o_orderpriority, count(*), sum(l_extendedprice) FROM orders JOIN lineitem"
    " ON o_orderkey = l_orderkey GROUP BY 1 ORDER BY 1",
    "grouping": "SELECT count(*) FROM (SELECT l_orderkey FROM lineitem GROUP BY 1 HAVING sum(l_quantity) > 250)",
}


def measure(binary: str, db: Path, partitions: int, clauses: tuple[str, str]) -> tuple[dict[str, float], str]:
    """Returns the figures, of which those of a load are lineitem's, and the answers."""
    run_child([binary, "sql", "--db", db, f"REDISTRIBUTE DATABASE PARTITIONS {partitions}"])
    figures, answers = {}, ""
    for name, clause in zip(["orders", "lineitem"], clauses, strict=True):
        w = next(w for w in tpch.TABLES if w.name == name)
        file = generated(w, 1)
        run_child([binary, "sql", "--db", db, f"{w.ddl(keyed=False).replace(' t ', f' {name} ', 1)} {clause}"])
        start = time.perf_counter()
        summary, peak = run_child([binary, "load", file, "--db", db, "--into", name, "--json"])
        seconds = time.perf_counter() - start
        figures = {"load, s": seconds, "size, MB": json.loads(summary)["stored_bytes"] / 1e6, "peak, MB": peak}
    for name, query in QUERIES.items():
        command: list[str | Path] = [binary, "sql", "--db", db, "--timing", f"{query};" * 5]
        done = subprocess.run(command, check=True, capture_output=True, text=True)
        figures[f"{name}, ms"] = statistics.median(map(float, re.findall(r"Time: ([\d.]+)", done.stderr)[2:]))
        answers += done.stdout
    return figures, answers


def main() -> None:
    args = options(__doc__, runs=5).parse_args()
    rounds: dict[str, list[tuple[dict[str, float], str]]] = {name: [] for name in LAYOUTS}
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        for name, layout in list(LAYOUTS.items()) * args.runs:
            rounds[name].append(measure(args.bin, Path(scratch) / "db", *layout))
            shutil.rmtree(Path(scratch) / "db")
    assert len({answers for runs in rounds.values() for _, answers in runs}) == 1
    for name, runs in rounds.items():
        medians = {figure: statistics.median(run[figure] for run, _ in runs) for figure in runs[0][0]}
        print(f"{name:16}" + "".join(f"{value:8.2f} {figure:13}" for figure, value in medians.items()))


if __name__ == "__main__":
    main()
