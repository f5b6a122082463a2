"""TPC-H's eight tables, and its queries."""

from __future__ import annotations

from pathlib import Path

from workloads import WORKLOADS, Workload


def table(name: str, key: str, columns: str) -> Workload:
    return Workload(name, columns.replace("MONEY", "DECIMAL(15,2)"), key, check="count(*)")


# Parents come before their children.
TABLES = [
    table("region", "r_regionkey", "r_regionkey INTEGER; r_name CHAR(25); r_comment VARCHAR(152)"),
    table("nation", "n_nationkey", "n_nationkey INTEGER; n_name CHAR(25); n_regionkey INTEGER; n_comment VARCHAR(152)"),
    table(
        "part",
        "p_partkey",
        "p_partkey INTEGER; p_name VARCHAR(55); p_mfgr CHAR(25); p_brand CHAR(10); p_type VARCHAR(25); p_size INTEGER;"
        "p_container CHAR(10); p_retailprice MONEY; p_comment VARCHAR(23)",
    ),
    table(
        "supplier",
        "s_suppkey",
        "s_suppkey INTEGER; s_name CHAR(25); s_address VARCHAR(40); s_nationkey INTEGER; s_phone CHAR(15);"
        "s_acctbal MONEY; s_comment VARCHAR(101)",
    ),
    table(
        "partsupp",
        "ps_partkey, ps_suppkey",
        "ps_partkey INTEGER; ps_suppkey INTEGER; ps_availqty INTEGER; ps_supplycost MONEY; ps_comment VARCHAR(199)",
    ),
    table(
        "customer",
        "c_custkey",
        "c_custkey INTEGER; c_name VARCHAR(25); c_address VARCHAR(40); c_nationkey INTEGER; c_phone CHAR(15);"
        "c_acctbal MONEY; c_mktsegment CHAR(10); c_comment VARCHAR(117)",
    ),
    table(
        "orders",
        "o_orderkey",
        "o_orderkey BIGINT; o_custkey INTEGER; o_orderstatus CHAR(1); o_totalprice MONEY; o_orderdate DATE;"
        "o_orderpriority CHAR(15); o_clerk CHAR(15); o_shippriority INTEGER; o_comment VARCHAR(79)",
    ),
    WORKLOADS[0],
]

QUERIES = [query for query in Path(__file__).with_suffix(".sql").read_text().split(";") if query.strip()]

# The child, its columns and the parent.
FOREIGN_KEYS = [
    ("nation", "n_regionkey", "region"),
    ("supplier", "s_nationkey", "nation"),
    ("customer", "c_nationkey", "nation"),
    ("partsupp", "ps_partkey", "part"),
    ("partsupp", "ps_suppkey", "supplier"),
    ("orders", "o_custkey", "customer"),
    ("lineitem", "l_orderkey", "orders"),
    ("lineitem", "l_partkey, l_suppkey", "partsupp"),
]
ADD_FOREIGN_KEYS = ["ALTER TABLE {} ADD FOREIGN KEY ({}) REFERENCES {}".format(*key) for key in FOREIGN_KEYS]
