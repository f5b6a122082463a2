"""Run random queries on Longshore and on DuckDB, and print those whose rows differ or that Longshore refuses.

    python answers.py --bin target/release/longshore [--queries 3000] [--seed 1] [--cluster URL]

The tables are small, have NULLs and deleted rows, and share the names of their columns. The queries, from
questions.py, nest joins of every kind, subqueries, set operations, groupings, windows and limits over values of seven
types. The exit code is 1 if any rows differ.
"""

from __future__ import annotations

import csv
import io
import re
import subprocess
import sys
import tempfile
from collections import Counter
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from random import random, randrange, seed

from options import options
from questions import cell, query

# The rows of each, the type of its column k, and its distribution.
BY_K = "DISTRIBUTE BY HASH (k)"
TABLES = {
    "a": (400, "INT", ""),
    "b": (150, "BIGINT", BY_K),
    "c": (200, "SMALLINT", BY_K),
    "d": (12, "INT", ""),
    "e": (0, "INT", ""),
    "f": (60, "DECIMAL(7,0)", "DISTRIBUTE BY RANDOM"),
}
OTHERS = "v INT, s VARCHAR(9), m DECIMAL(9,2), x DOUBLE, d DATE, t TIMESTAMP, b BOOLEAN"


def line(number: int) -> str:
    others = map(cell, ["text", "decimal", "double", "date", "timestamp", "boolean"])
    cells = [str(randrange(60)), str(randrange(9)), *(f'"{text}"' for text in others)]
    return ",".join([str(number), *(text * (random() < 0.9) for text in cells)]) + "\n"


def is_same(ours: str, theirs: object) -> bool:
    if theirs is None or ours == "" or isinstance(theirs, str):
        return ours == ("" if theirs is None else theirs)
    if isinstance(theirs, bool):
        return ours == str(theirs).lower()
    if isinstance(theirs, date):
        return datetime.fromisoformat(ours) == datetime.fromisoformat(str(theirs))
    return Decimal(ours) == Decimal(str(theirs))


def difference(ours: str, theirs: list[tuple[object, ...]]) -> str | None:
    rows = [row or [""] for row in csv.reader(io.StringIO(ours))]
    for number, (one, other) in enumerate(zip(rows, theirs, strict=False)):
        if not all(map(is_same, one, other)):
            return f"row {number} is {one}, and not {[str(value) for value in other]}"
    return None if len(rows) == len(theirs) else f"{len(rows)} rows, and not {len(theirs)}"


def main() -> None:
    import duckdb

    parser = options(__doc__)
    parser.add_argument("--queries", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cluster", default="")
    args = parser.parse_args()
    seed(args.seed)
    peer, outcomes = duckdb.connect(config={"default_null_order": "NULLS_LAST_ON_ASC_FIRST_ON_DESC"}), Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:

        def run(*words: str | Path) -> subprocess.CompletedProcess[str]:
            command = [args.bin, "--db", f"{scratch}/db", "--cluster", args.cluster, *words]
            return subprocess.run(command, capture_output=True, text=True, timeout=60)

        for name, (count, kind, distribution) in TABLES.items():
            table, file = f"CREATE TABLE {name} (n INT NOT NULL, k {kind}, {OTHERS})", Path(scratch) / "in"
            file.write_text("n,k,v,s,m,x,d,t,b\n" + "".join(map(line, range(count))))
            removal = f"DELETE FROM {name} WHERE n % 11 = 4"
            peer.execute(f"{table}; COPY {name} FROM '{file}' (HEADER); {removal}")
            run("sql", f"{table} {distribution}").check_returncode()
            run("load", file, "--into", name, "--chunk-size", "8K").check_returncode()
            run("sql", removal)
        for text in (re.sub("  +", " ", query()) for _ in range(args.queries)):
            try:
                rows = peer.execute(text).fetchall()
            except duckdb.Error:
                outcomes["refused by DuckDB"] += 1
                continue
            done = run("sql", "--format", "csv", "-x", text)
            problem = done.stderr.partition("\n")[0] if done.returncode else difference(done.stdout, rows)
            outcome = "refused" if done.returncode else "different" if problem else "equal"
            outcomes[outcome] += 1
            if problem:
                print(f"{outcome}: {text}\n  {problem:.300}", flush=True)
    print(dict(outcomes))
    sys.exit(outcomes["different"] > 0)


if __name__ == "__main__":
    main()
