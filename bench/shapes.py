"""Load inputs of unusual shapes into Longshore and DuckDB, in turn, and print their times.

    python shapes.py --bin target/release/longshore [--runs 3] [SHAPE...]

Both start from an empty declared table, and are timed until the rows are on disk: Longshore as whole
processes, and DuckDB inside one. A count that differs between them is an error, not a figure.
"""

from __future__ import annotations

import random
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from options import options
from server import timed
from workloads import CACHE

PAIR = "id BIGINT, note VARCHAR(40)"
KEYED = "id BIGINT PRIMARY KEY, note VARCHAR(40)"
WORDS = ["harbour", "crane", "freight", "pallet", "berth", "tide", "manifest", "cargo"]


@dataclass
class Shape:
    columns: str
    rows: int
    line: Callable[[int], str]
    files: int = 1
    # Whether each file is a load of its own, and whether the database is opened anew for each.
    appends: bool = False
    reopens: bool = False
    # Whether the rows are in the table beforehand.
    repeats: bool = False
    flags: tuple[str, ...] = ()

    def write(self, folder: Path) -> list[Path]:
        paths = [folder / f"{number}.csv" for number in range(self.files)]
        for number, path in enumerate(paths):
            with path.open("w") as file:
                file.writelines(self.line(number * self.rows + row) + "\n" for row in range(self.rows))
        return paths


def pair(row: int) -> str:
    return f"{row},{random.choice(WORDS)} {random.randrange(10**6)}"


def integers(count: int) -> str:
    return ", ".join(f"c{column} INTEGER" for column in range(count))


NUMBERS = [str(number * number) for number in range(1000)]
SHAPES = {
    "1,000 rows": Shape(PAIR, 1000, pair),
    "1,000 columns": Shape(integers(1000), 30_000, lambda _: ",".join(random.choices(NUMBERS, k=1000))),
    "one column": Shape(integers(1), 20_000_000, lambda row: str(row * 7919 % 1_000_003)),
    "megabyte values": Shape(
        "id BIGINT, note VARCHAR(2000000)", 150, lambda row: f"{row},{' '.join(random.choices(WORDS, k=150_000))}"
    ),
    "mostly NULL": Shape(integers(50), 2_000_000, lambda row: "," * (row % 50) + str(row) + "," * (49 - row % 50)),
    "all quoted": Shape(PAIR, 5_000_000, lambda row: '"' + pair(row).replace(",", '","""') + '"'),
    "10% rejects": Shape(PAIR, 5_000_000, lambda row: ("x" if row % 10 == 3 else "") + pair(row)),
    "all duplicates": Shape(KEYED, 3_000_000, pair, repeats=True),
    "unwanted copies": Shape(KEYED, 3_000_000, pair, repeats=True, flags=("--rejects", "/dev/null")),
    "10,000 files": Shape(PAIR, 100, pair, files=10_000),
    "1,000 appends": Shape(KEYED, 100, pair, files=1000, appends=True),
    "1,000 commands": Shape(KEYED, 100, pair, files=1000, appends=True, reopens=True),
}


def ours(binary: str, shape: Shape, lots: list[list[Path]], out: Path) -> tuple[float, int]:
    def run(*words: str | Path) -> str:
        done = subprocess.run([binary, "--db", out / "db", *words], capture_output=True, text=True)
        assert done.returncode in (0, 2), done.stderr
        return done.stdout

    def load() -> None:
        if shape.appends and not shape.reopens:
            run("sql", ";".join(f"LOAD FROM '{file}' OF DEL INSERT INTO t" for [file] in lots))
            return
        for files in lots:
            run("load", *files, "--into", "t", "--no-header", *shape.flags)

    run("sql", f"CREATE TABLE t ({shape.columns.replace('VARCHAR(2000000)', 'CLOB(2M)')})")
    if shape.repeats:
        load()
    return timed(load), int(run("sql", "-x", "SELECT count(*) FROM t"))


def theirs(shape: Shape, lots: list[list[Path]], out: Path) -> tuple[float, int]:
    import duckdb

    connect = partial(duckdb.connect, str(out / "t.duckdb"), config={"storage_compatibility_version": "latest"})
    db = connect()
    db.execute(f"SET enable_progress_bar = false; CREATE TABLE t ({shape.columns})")
    columns = {name: ty for name, ty, *_ in db.execute("DESCRIBE t").fetchall()}
    # It keeps its rejects too, though not its duplicates.
    keeps = ", store_rejects = true" if shape is SHAPES["10% rejects"] else ""
    reader = f"read_csv(?, columns = {columns}, header = false, auto_detect = false, escape = '\"'{keeps})"

    def load() -> None:
        nonlocal db
        for files in lots:
            if shape.reopens:
                db.close()
                db = connect()
            db.execute(f"INSERT {'OR IGNORE ' * shape.repeats}INTO t FROM {reader}", [list(map(str, files))])
        db.execute("CHECKPOINT")

    if shape.repeats:
        load()
    return timed(load), db.execute("SELECT count(*) FROM t").fetchall()[0][0]


def main() -> None:
    parser = options(__doc__, runs=3)
    parser.add_argument("names", nargs="*", metavar="SHAPE", default=list(SHAPES))
    args = parser.parse_args()
    print(f"{'':18}{'longshore':>10}{'duckdb':>10}")
    for name in args.names:
        shape = SHAPES[name]
        random.seed(name)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            files = shape.write(Path(scratch))
            lots = [[file] for file in files] if shape.appends else [files]
            engines = [partial(ours, args.bin, shape, lots), partial(theirs, shape, lots)]
            rounds = []
            for _ in range(args.runs):
                with tempfile.TemporaryDirectory(dir=scratch) as out:
                    rounds.append([engine(Path(out)) for engine in engines])
        assert len({count for one in rounds for _, count in one}) == 1, rounds
        own, peer = (statistics.median(one[at][0] for one in rounds) for at in range(2))
        print(f"{name:18}{own:8.3f} s{peer:8.3f} s{peer / own:7.1f}x", flush=True)


if __name__ == "__main__":
    main()
