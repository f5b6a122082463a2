"""Load TPC-H with all its keys and check it under --memory 1G, at several scales, and print time and memory.

python scale.py --bin target/release/longshore [SCALE...]
"""

from __future__ import annotations

import tempfile
import time
from pathlib import Path

import tpch
from options import options
from peers import generated, run_child
from workloads import CACHE


def measure(binary: str, scale: float, db: Path) -> None:
    def step(name: str, commands: list[list[str | Path]]) -> None:
        start = time.perf_counter()
        peak = max(run_child([binary, *command, "--db", db, "--memory", "1G"])[1] for command in commands)
        print(f"scale {scale:<4g}{name:10}{time.perf_counter() - start:8.2f} s{peak:7.0f} MB peak", flush=True)

    tables = [w.ddl(keyed=True).replace(" t ", f" {w.name} ", 1) for w in tpch.TABLES]
    run_child([binary, "sql", "--db", db, ";".join(tables + tpch.ADD_FOREIGN_KEYS)])
    files = [generated(w, scale) for w in tpch.TABLES]
    run_child(["cksum", *files])
    step("load", [["load", file, "--header", "--no-check"] for file in files])
    step("integrity", [["integrity"]])


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("scales", nargs="*", metavar="SCALE", type=float, default=[1, 10])
    args = parser.parse_args()
    for scale in args.scales:
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            measure(args.bin, scale, Path(scratch) / "db")


if __name__ == "__main__":
    main()
