"""Run random queries on Longshore and on DuckDB, and print those whose rows differ or that Longshore refuses.

    python answers.py --bin target/release/longshore [--queries 3000] [--seed 1] [--cluster URL]

The tables are small, have NULLs, and share the names of their columns. The queries nest joins of every kind,
subqueries, set operations, groupings, windows and limits. The exit code is 1 if any rows differ.
"""

from __future__ import annotations

import argparse
import itertools
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from random import choice, random, randrange, sample, seed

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
ALIASES = (f"t{number}" for number in itertools.count())


def column(scope: list[str]) -> str:
    return f"{choice(scope)}.{choice('nkkv')}"


def value(scope: list[str]) -> str:
    one, other = column(scope), column(scope)
    case = f"CASE WHEN {comparison(scope)} THEN {one} ELSE {other} END"
    return choice([one] * 6 + [f"{one} + {other}", f"coalesce({one}, 3)", f"-{one}", f"abs({one} - 9)", "7 + 0", case])


def maybe(text: str) -> str:
    return choice(["", text])


def comparison(scope: list[str]) -> str:
    one, table = column(scope), choice(scope)
    simple = f"{one} {choice(['<', '>', '<>', '=', '>='])} {choice([column(scope), randrange(30)])}"
    others = [
        f"{one} IS {maybe('NOT')} NULL",
        f"{one} {maybe('NOT')} IN (1, 2, {randrange(9)}, 7{maybe(', NULL')})",
        f"{one} BETWEEN 2 AND {randrange(40)}",
        f"{table}.s {choice(['LIKE', 'NOT LIKE', '>', '='])} 'w1{maybe('%')}'",
        f"{table}.s = {choice(scope)}.s",
    ]
    return choice([simple] * 3 + others)


def condition(scope: list[str], depth: int) -> str:
    if depth <= 0 or random() < 0.4:
        return comparison(scope)
    if random() < 0.35:
        return f"{maybe('NOT')} ({condition(scope, depth - 1)} {choice(['OR', 'AND'])} {condition(scope, depth - 1)})"
    inner, one = [next(ALIASES)], column(scope)
    rows, link = f"FROM {relation(depth - 1)} {inner[0]} WHERE", f"{column(inner)} = {column(scope)}"
    return choice(
        [
            f"{maybe('NOT')} EXISTS (SELECT 1 {rows} {link} {maybe('AND ' + comparison(inner + scope))})",
            f"{one} {maybe('NOT')} IN (SELECT {column(inner)} {rows} {choice([comparison(inner), link])})",
            f"{one} {choice('<=>')} {choice(['ALL', 'ANY'])} (SELECT {column(inner)} {rows} {comparison(inner)})",
            f"{one} {choice('<=>')} (SELECT {choice(['max', 'count'])}({column(inner)}) {rows} {link})",
        ]
    )


def source(depth: int) -> tuple[list[str], str]:
    """Returns the names of some joined relations, and their FROM and WHERE."""
    scope = [next(ALIASES)]
    text = f"FROM {relation(depth)} {scope[0]}"
    for alias in itertools.islice(ALIASES, choice([0, 0, 1, 1, 2, 3])):
        on = choice([f"{alias}.n = {column(scope)}", f"{alias}.k = {choice(scope)}.{choice('kn')}"])
        scope.append(alias)
        kind = choice(["", "", "", "LEFT", "LEFT", "RIGHT", "FULL"])
        text += f" {kind} JOIN {relation(depth - 1)} {alias} ON {on} {maybe('AND ' + comparison(scope))}"
    return scope, f"{text} {maybe('WHERE ' + condition(scope, depth + 1))}"


def relation(depth: int) -> str:
    if depth <= 0 or random() < 0.4:
        return choice("aabbccddeff")
    scope, rows = source(depth - 1)
    key, text = column(scope), f"{choice(scope)}.s"
    rest = f"{value(scope)} k, {value(scope)} v, {text} {rows}"
    plain, window = f"SELECT {value(scope)} n, {rest}", choice(["rank()", "count(*)", f"max({key})"])
    keys = choice([key, key, f"ROLLUP ({key})"])
    query = choice(
        [
            plain,
            f"SELECT DISTINCT {key} n, {rest}",
            f"SELECT count(*) n, {key} k, max({value(scope)}) v, min({text}) s {rows} GROUP BY {keys}",
            f"SELECT * FROM ({plain}) q ORDER BY {', '.join(sample('1234', 4))} LIMIT {randrange(1, 60)}",
            f"SELECT CAST({window} OVER ({maybe('PARTITION BY ' + key)} ORDER BY {column(scope)}) AS INT) n, {rest}",
            f"{plain} {choice(['UNION', 'UNION ALL', 'EXCEPT', 'INTERSECT'])} SELECT k, v, n, s FROM {choice('abcdf')}",
        ]
    )
    return f"({query})"


def query() -> str:
    scope, rows = source(choice([0, 1, 1, 2, 3]))
    key, order = column(scope), choice(["1, 2, 3", "3 DESC, 1, 2", "2 DESC, 3, 1"])
    return choice(
        [
            f"SELECT count(*), sum({value(scope)}), count(DISTINCT {key}) {rows}",
            f"SELECT max({key}) p, min({column(scope)}) q {rows}",
            f"SELECT {key}, count(*), sum({value(scope)}) {rows} GROUP BY {key} ORDER BY 2, 1",
            f"SELECT {key} p, {value(scope)} q, {choice(scope)}.s r {rows} ORDER BY {order} {maybe('LIMIT 7')}",
        ]
    )


def main() -> None:
    import duckdb

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--bin", required=True, help="the longshore binary")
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
            table, file = f"CREATE TABLE {name} (n INT NOT NULL, k {kind}, v INT, s VARCHAR(9))", Path(scratch) / "in"
            cells = ([randrange(60), randrange(9), f"w{randrange(20)}"] for _ in range(count))
            lines = (",".join(str(cell) * (random() < 0.9) for cell in row) for row in cells)
            file.write_text("n,k,v,s\n" + "".join(f"{n},{line}\n" for n, line in enumerate(lines)))
            peer.execute(f"{table}; COPY {name} FROM '{file}' (HEADER)")
            run("sql", f"{table} {distribution}").check_returncode()
            run("load", file, "--into", name, "--chunk-size", "2K").check_returncode()
        for text in (query() for _ in range(args.queries)):
            try:
                rows = peer.execute(text).fetchall()
            except duckdb.Error:
                outcomes["refused by DuckDB"] += 1
                continue
            expected = "".join(",".join("" if cell is None else str(cell) for cell in row) + "\n" for row in rows)
            done = run("sql", "--format", "csv", "-x", text)
            outcome = "refused" if done.returncode else "equal" if done.stdout == expected else "different"
            outcomes[outcome] += 1
            if outcome != "equal":
                print(
                    f"{outcome}: {' '.join(text.split())}\n  {done.stderr or done.stdout!r:.200}\n  {expected!r:.200}"
                )
    print(dict(outcomes))
    sys.exit(outcomes["different"] > 0)


if __name__ == "__main__":
    main()
