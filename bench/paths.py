"""Time Longshore's other ways to load a file against its plain one, in turn, and print time and memory.

    python paths.py --bin target/release/longshore [--scale 1] [--runs 5] [--only PATH...] [WORKLOAD...]

Each run starts from an empty database and is timed as a whole process, until its data is on disk.
A run whose check query disagrees with the plain load's is an error, not a figure.
"""

from __future__ import annotations

import os
import shlex
import statistics
import sys
import tempfile
import time
from pathlib import Path

from options import options
from peers import check, generated, run_child, synced
from workloads import CACHE, WORKLOADS, Workload

# Shell commands. The first is the one that the others are compared with.
PATHS = {
    "file": "{load} {file}",
    "one-thread": "{load} {file} --parallel 1",
    "pipe": "cat {file} | {load} -",
    "inferred": "{load} {file}",
    "inferred-pipe": "cat {file} | {load} -",
    "avx2": "LONGSHORE_SIMD=avx2 {load} {file}",
    "portable": "LONGSHORE_SIMD=portable {load} {file}",
}


def measure(path: str, w: Workload, file: Path, binary: str) -> tuple[float, float, list[object]]:
    """Returns the seconds, the peak memory in MB, and the check query's answer."""
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        db = Path(scratch) / "db"
        if not path.startswith("inferred"):
            run_child([binary, "sql", "--db", db, w.ddl(keyed=False)])
        load = shlex.join([binary, "load", "--db", str(db), "--into", "t", "--header"])
        os.sync()
        start = time.perf_counter()
        _, memory = run_child(["sh", "-c", PATHS[path].format(load=load, file=shlex.quote(str(file)))])
        return synced(start), memory, check(binary, db, w)


def compare(w: Workload, scale: float, paths: list[str], runs: int, binary: str) -> None:
    file = generated(w, scale)
    rounds = [{path: measure(path, w, file, binary) for path in ["file", *paths]} for _ in range(runs)]
    print(f"{w.name}: {file.stat().st_size / 1e6:.0f} MB, median of {runs}")
    for path in rounds[0]:
        if any(r[path][2] != r["file"][2] for r in rounds):
            sys.exit(f"{path} answered {rounds[0][path][2]}, file {rounds[0]['file'][2]}")
        seconds = statistics.median(r[path][0] for r in rounds)
        memory = statistics.median(r[path][1] for r in rounds)
        ratio = statistics.median(r[path][0] / r["file"][0] for r in rounds)
        print(f"  {path:15}{seconds:7.2f} s{ratio:7.2f} times as long{memory:7.0f} MB peak")


def main() -> None:
    parser = options(__doc__, runs=5, scale=True)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=", ".join(w.name for w in WORKLOADS))
    parser.add_argument("--only", nargs="*", choices=list(PATHS)[1:], default=list(PATHS)[1:])
    args = parser.parse_args()
    for w in WORKLOADS:
        if not args.names or w.name in args.names:
            compare(w, args.scale, args.only, args.runs, args.bin)


if __name__ == "__main__":
    main()
