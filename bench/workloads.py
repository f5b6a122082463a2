"""The tables that peers.py loads. Each is generated once, deterministically, into a cache folder."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

CACHE = Path(os.environ.get("BENCH_DATA", Path(tempfile.gettempdir()) / "longshore-bench"))

# u(k): uniform in [0, 1), independent per k. skew(k, n): 0..n-1, small values far more frequent.
MACROS = """
CREATE MACRO u(i, k) AS (hash(hash(i), hash(k * 7919 + 13) >> 1) % 1000000007) / 1000000007.0;
CREATE MACRO skew(i, k, n) AS (floor(pow(n + 1, pow(u(i, k), 2))) - 1)::BIGINT;
"""


@dataclass(frozen=True)
class Workload:
    name: str
    columns: str  # "name TYPE; name TYPE; ..."
    key: str  # primary key for the keyed run
    check: str  # aggregate whose answer must agree between all engines
    rows: int = 0  # at scale 1
    select: str = ""  # DuckDB expressions over the row number i; empty for TPC-H

    def typed_columns(self) -> list[tuple[str, str]]:
        return [(name, sql_type) for name, sql_type in (c.split(maxsplit=1) for c in self.columns.split(";"))]

    def ddl(self, keyed: bool) -> str:
        keys = self.key.split(", ") if keyed else []
        parts = [f"{n} {t}" + (" NOT NULL" if n in keys else "") for n, t in self.typed_columns()]
        return f"CREATE TABLE t ({', '.join(parts + [f'PRIMARY KEY ({self.key})'] * keyed)})"

    def file(self, scale: float) -> Path:
        """A comma-separated file with one header line."""
        path = CACHE / f"sf{scale:g}" / f"{self.name}.csv"
        if path.exists():
            return path
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            draft = Path(scratch) / path.name
            if self.select:
                import duckdb

                db = duckdb.connect()
                db.execute("SET enable_progress_bar = false;" + MACROS)
                names = ", ".join(n for n, _ in self.typed_columns())
                rows = f"SELECT {self.select} FROM range({int(self.rows * scale)}) r(i)"
                db.execute(f"COPY (FROM ({rows}) q({names})) TO '{draft}' (HEADER)")
            else:
                tpchgen = Path(sys.executable).with_name("tpchgen-cli")
                subprocess.run([tpchgen, "csv", f"-s{scale}", f"-T{self.name}", f"-o{scratch}"], check=True)
            draft.rename(path)
        return path


WORKLOADS = [
    Workload(
        "lineitem",
        "l_orderkey BIGINT; l_partkey INTEGER; l_suppkey INTEGER; l_linenumber INTEGER;"
        "l_quantity DECIMAL(15,2); l_extendedprice DECIMAL(15,2); l_discount DECIMAL(15,2);"
        "l_tax DECIMAL(15,2); l_returnflag CHAR(1); l_linestatus CHAR(1); l_shipdate DATE;"
        "l_commitdate DATE; l_receiptdate DATE; l_shipinstruct VARCHAR(25); l_shipmode VARCHAR(10);"
        "l_comment VARCHAR(44)",
        key="l_orderkey, l_linenumber",
        check="count(*), sum(l_partkey), sum(l_extendedprice), max(l_receiptdate), sum(length(l_comment))",
    ),
    # An operational data store's fact table: skewed codes, dates, timestamps, an unsorted key.
    Workload(
        "ods",
        "txn_id BIGINT; account INTEGER; branch CHAR(6); product CHAR(8); channel CHAR(3);"
        "status CHAR(1); currency CHAR(3); amount DECIMAL(13,2); quantity INTEGER; booked DATE;"
        "settled DATE; changed TIMESTAMP; clerk CHAR(8)",
        key="txn_id",
        check="count(*), sum(account), sum(amount), count(settled), max(booked), count(DISTINCT product)",
        rows=6_000_000,
        select="""(i * 2654435761) % 4294967311, 1000000 + (skew(i,1,800000) * 7919) % 800011,
            'BR' || lpad(skew(i,2,900)::TEXT, 4, '0'), 'P' || lpad(((skew(i,3,20000) * 613) % 99991)::TEXT, 7, '0'),
            ['WEB','POS','ATM','TEL','API'][1 + skew(i,4,5)], ['C','P','R','X'][1 + skew(i,5,4)],
            ['EUR','USD','GBP','CHF','JPY','SEK','PLN','NOK'][1 + skew(i,6,8)],
            ((99 + skew(i,7,500000) * 25) / 100)::DECIMAL(13,2), 1 + skew(i,8,200),
            DATE '2019-01-01' + (i // 4000)::INT,
            CASE WHEN u(i,9) < 0.8 THEN DATE '2019-01-01' + (i // 4000 + skew(i,10,30))::INT END,
            TIMESTAMP '2019-01-01' + to_microseconds(i * 21600000 + (u(i,11) * 21600000)::BIGINT),
            'U' || lpad(skew(i,12,3000)::TEXT, 7, '0')""",
    ),
    # Text: quotes, commas and line breaks inside values, several scripts, doubles.
    Workload(
        "tickets",
        "id BIGINT; token VARCHAR(32); opened TIMESTAMP; city VARCHAR(40); url VARCHAR(200);"
        "score DOUBLE; body VARCHAR(1000)",
        key="token",
        check="count(*), sum(id), count(DISTINCT city), sum(length(url)), count(body)",
        rows=1_500_000,
        select="""i, md5(i::TEXT), TIMESTAMP '2024-01-01' + to_seconds(i * 7 + skew(i,1,900)),
            ['Köln','São Paulo','東京','Kraków','Αθήνα','Lyon','Austin'][1 + skew(i,2,7)] || ' ' || skew(i,3,300),
            'https://example.org/' || ['help','shop/cart','account/orders','search'][1 + skew(i,4,4)]
                || '/' || skew(i,5,900000) || '?ref=' || left(md5((i + 1)::TEXT), 8),
            round(u(i,6) * 100, 3),
            CASE WHEN u(i,7) < 0.95 THEN array_to_string(list_transform(range(5 + (u(i,8) * 50)::INT), lambda k:
                ['the','order','was','not','delivered,','please','refund','invoice','"urgent"',
                 'größe','thanks.' || chr(10),
                 'account','password','reset','since','Monday','parcel','tracking','number','again','broken','naïve',
                 'customer','called','about','missing','item','warehouse','confirmed',
                 'shipping','label','#' || (u(i,k) * 99999)::INT]
                [1 + (u(i, 100 + k) * 32)::BIGINT % 32]), ' ') END""",
    ),
]

# A survey or customer table: 120 columns of five kinds, most of them mostly NULL.
WIDE_KINDS = [
    ("INTEGER", "skew(i,{k},100000)"),
    ("DOUBLE", "round(u(i,{k}) * 1000, 2)"),
    ("VARCHAR(20)", "['yes','no','unknown','declined','not applicable'][1 + skew(i,{k},5)]"),
    ("DATE", "DATE '2000-01-01' + (u(i,{k}) * 9000)::INT"),
    ("DECIMAL(11,2)", "(skew(i,{k},10000000) / 100)::DECIMAL(11,2)"),
]
WIDE = [(f"c{k}", *WIDE_KINDS[k % 5], (0.02, 0.1, 0.5, 0.95)[k % 4]) for k in range(120)]

# The load was not tuned on these; they show what the general path does.
WORKLOADS += [
    Workload(
        "wide",
        "; ".join(["id BIGINT"] + [f"{name} {sql_type}" for name, sql_type, _, _ in WIDE]),
        key="id",
        check="count(*), sum(c0), sum(c4), max(c3), " + ", ".join(f"count({name})" for name, *_ in WIDE),
        rows=1_200_000,
        select=", ".join(
            ["i"]
            + [
                f"CASE WHEN u(i,{500 + k}) < {filled} THEN {value.format(k=k)} END"
                for k, (_, _, value, filled) in enumerate(WIDE)
            ]
        ),
    ),
    # Measurements: doubles with all their digits, and some with exponents.
    Workload(
        "sensors",
        "id BIGINT; taken TIMESTAMP; device INTEGER; x DOUBLE; y DOUBLE; z DOUBLE; lat DOUBLE; lon DOUBLE; dose DOUBLE",
        key="id",
        check="count(*), sum(device), max(x), min(y), max(lat), max(dose)",
        rows=3_000_000,
        select="""i, TIMESTAMP '2025-01-01' + to_milliseconds(i * 250), skew(i,1,5000), u(i,2), u(i,3) * 20 - 10,
            ln(u(i,4) + 1e-9), round(47 + u(i,5) * 8, 6), round(6 + u(i,6) * 9, 6), exp(-30 * u(i,7))""",
    ),
]
