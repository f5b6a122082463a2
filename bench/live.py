"""Read and write a PostgreSQL with Longshore and with its peers, in turn, and print time and memory.

    python live.py --bin target/release/longshore [--runs 3] [--scale 1] [read] [write] [odbc] [move] [small]

It needs PostgreSQL with its ODBC driver, pgcopydb and odbc2parquet. The server runs on this machine, and so
shares its cores. Every program is timed as a whole process, but ConnectorX inside its own.
"""

from __future__ import annotations

import os
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tpch
from options import options
from peers import generated, run_child
from server import Postgres, postgres, timed
from workloads import CACHE, WORKLOADS

LINEITEM = WORKLOADS[0]
CORES = os.cpu_count() or 1
CONNECTORX = """
import sys, time, connectorx, pyarrow.parquet
start = time.perf_counter()
rows = connectorx.read_sql(sys.argv[1], "SELECT * FROM lineitem", return_type="arrow",
                           partition_on="l_orderkey", partition_num=int(sys.argv[3]))
pyarrow.parquet.write_table(rows, sys.argv[2])
print(time.perf_counter() - start)
"""

# Seconds and peak MB.
Figures = tuple[float, float]


def process(*command: str | Path) -> Figures:
    peaks = []
    return timed(lambda: peaks.append(run_child(list(command))[1])), peaks[0]


class Cases:
    def __init__(self, binary: str, server: Postgres, out: Path, scale: float) -> None:
        self.binary, self.server, self.out, self.scale = binary, server, out, scale

    def same(self, source: str, target: str | Path) -> Figures:
        """Fails unless the copy is right."""
        return process(
            self.binary, "verify", source, target, *(["--table", "lineitem"] if target == self.out / "one" else [])
        )

    def read(self) -> dict[str, Figures]:
        server, url = self.server, self.server.url()
        ours = process(self.binary, "load", "--from", url, "--into", "lineitem", "--db", self.out / "one")
        self.same(url, self.out / "one")
        step = int(server.sql("SELECT pg_relation_size('lineitem') / 8192")) // CORES + 1
        copies = [
            f"\\copy (SELECT * FROM lineitem WHERE ctid >= '({n * step},0)' AND ctid < '({(n + 1) * step},0)')"
            " TO /dev/null (FORMAT binary)"
            for n in range(CORES)
        ]
        bare = timed(lambda: list(ThreadPoolExecutor(CORES).map(server.sql, copies)))
        seconds, memory = run_child([sys.executable, "-c", CONNECTORX, url, self.out / "x.parquet", str(CORES)])
        return {"longshore": ours, "bare COPY TO": (bare, 0), "connectorx": (float(seconds), memory)}

    def write(self) -> dict[str, Figures]:
        server, file = self.server, generated(LINEITEM, self.scale)
        ours = process(self.binary, "load", file, "--into", "t", "--db", server.empty("target"))
        answer = server.sql(f"SELECT {LINEITEM.check} FROM t", "target")
        server.empty("target")
        server.sql(LINEITEM.ddl(keyed=False), "target")
        theirs = process(*server.psql(f"\\copy t FROM '{file}' CSV HEADER", "target"))
        assert answer == server.sql(f"SELECT {LINEITEM.check} FROM t", "target")
        return {"longshore": ours, "psql": theirs}

    def odbc(self) -> dict[str, Figures]:
        connection = f"Driver={{PostgreSQL Unicode}};Server=127.0.0.1;Port={self.server.port};Database=postgres;UID=me"
        (self.out / "one").mkdir()
        ours = process(
            self.binary, "export", "--db", f"odbc:{connection}", "lineitem", self.out / "one/lineitem.parquet"
        )
        self.same(self.server.url(), self.out / "one")
        # It gets the option that Longshore sets by itself, without which the driver holds all rows in memory.
        connection += ";UseDeclareFetch=1;Fetch=8192"
        theirs = process("odbc2parquet", "query", "-c", connection, self.out / "o.parquet", "SELECT * FROM lineitem")
        return {"longshore": ours, "odbc2parquet": theirs}

    def move(self, database: str = "postgres") -> dict[str, Figures]:
        server, source, jobs = self.server, self.server.url(database), str(CORES)
        figures = {"longshore": process(self.binary, "move", source, server.empty("target"), "--no-verify")}
        figures["verifying that"] = self.same(source, server.url("target"))
        figures["longshore to its store"] = process(self.binary, "move", source, self.out / "all", "--no-verify")
        figures["verifying the store"] = self.same(source, self.out / "all")
        clone = ["pgcopydb", "clone", "--source", source, "--target", server.empty("target"), "--table-jobs", jobs]
        return figures | {"pgcopydb": process(*clone, "--index-jobs", jobs, "--dir", self.out / "work")}

    def small(self) -> dict[str, Figures]:
        self.server.empty("small")
        create = (
            "DO $$ BEGIN FOR n IN 0..999 LOOP EXECUTE format('"
            "CREATE TABLE t%s (id int PRIMARY KEY, up int REFERENCES t%s, note text);"
            " INSERT INTO t%1$s SELECT i, i / 2, md5(i::text) FROM generate_series(0, 99) i', n, n / 2);"
            " COMMIT; END LOOP; END $$"
        )
        self.server.sql(create, "small")
        return self.move("small")


def main() -> None:
    parser = options(__doc__, runs=3, scale=True)
    parser.add_argument("names", nargs="*", metavar="CASE", default=["read", "write", "odbc", "move", "small"])
    args = parser.parse_args()
    with postgres() as server, tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        server.fill(tpch.TABLES, args.scale, keyed=True)
        server.sql(";".join(tpch.ADD_FOREIGN_KEYS))
        out = Path(scratch) / "out"
        for name in args.names:
            case: Callable[[], dict[str, Figures]] = getattr(Cases(args.bin, server, out, args.scale), name)
            rounds = []
            for _ in range(args.runs):
                out.mkdir()
                server.sql("CHECKPOINT")
                rounds.append(case())
                shutil.rmtree(out)
            print(f"{name}, median of {args.runs}", flush=True)
            for engine in rounds[0]:
                seconds, memory = (statistics.median(one[engine][at] for one in rounds) for at in range(2))
                print(f"  {engine:24}{seconds:8.2f} s{memory:8.0f} MB", flush=True)


if __name__ == "__main__":
    main()
