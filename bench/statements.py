"""Time the statements that load TPC-H's lineitem beside `longshore load`, in turn, and a trivial `db2` call.

python statements.py --bin target/release/longshore [--runs 5]
"""

from __future__ import annotations

import json
import statistics
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from options import options
from peers import generated
from server import timed
from workloads import CACHE, WORKLOADS

LINEITEM = WORKLOADS[0]
CALLS = 100


def main() -> None:
    args = options(__doc__, runs=5).parse_args()
    source = generated(LINEITEM, 1)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        file = Path(scratch) / "t.del"

        def run(*words: str | Path) -> str:
            command = [args.bin, "--db", Path(scratch) / "db", *words]
            return subprocess.run(command, check=True, capture_output=True, text=True).stdout

        run("sql", LINEITEM.ddl(keyed=False) + "; CREATE TABLE model LIKE t")
        run("load", source, "--into", "model")
        run("export", "model", file)
        answer = run("sql", "-x", f"SELECT {LINEITEM.check} FROM model")
        load, of_del = ["load", str(file), "--into", "t"], f"FROM {file} OF DEL"
        # Each has a key or none, and is timed on a table that has been loaded so many times.
        cases: dict[str, tuple[bool, int, list[str]]] = {
            "longshore load": (False, 0, load),
            "LOAD": (False, 0, ["db2", f"LOAD {of_del} INSERT INTO t"]),
            "LOAD, SAVECOUNT 1000": (False, 0, ["db2", f"LOAD {of_del} SAVECOUNT 1000 INSERT INTO t"]),
            "IMPORT": (False, 0, ["db2", f"IMPORT {of_del} INSERT INTO t"]),
            "LOAD of a cursor": (False, 0, ["db2", "LOAD FROM (SELECT * FROM model) OF CURSOR INSERT INTO t"]),
            "INSERT … SELECT": (False, 0, ["db2", "INSERT INTO t SELECT * FROM model"]),
            "keyed: longshore load": (True, 0, load),
            "keyed: IMPORT": (True, 0, ["db2", f"IMPORT {of_del} INSERT INTO t"]),
            "keyed: INSERT_UPDATE of all": (True, 1, ["db2", f"IMPORT {of_del} INSERT_UPDATE INTO t"]),
        }
        seconds: dict[str, list[float]] = {name: [] for name in cases}
        sizes = {}
        for name, (keyed, loads, words) in list(cases.items()) * args.runs:
            run("sql", "DROP TABLE t; " + LINEITEM.ddl(keyed=keyed))
            for _ in range(loads):
                run(*load)
            seconds[name].append(timed(partial(run, *words)))
            assert run("sql", "-x", f"SELECT {LINEITEM.check} FROM t") == answer, name
            sizes[name] = json.loads(run("describe", "t", "--json"))["bytes"]
        for name, times in seconds.items():
            print(f"{name:30}{statistics.median(times):6.2f} s{sizes[name] / 1e6:8.1f} MB")
        for statement in ["CONNECT", "VALUES 1", "SELECT count(*) FROM t"]:
            times = [timed(partial(run, "db2", statement)) for _ in range(CALLS)]
            print(f"db2 {statement:26}{statistics.median(times) * 1e3:6.1f} ms")


if __name__ == "__main__":
    main()
