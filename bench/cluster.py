"""Load TPC-H's lineitem on one and on two executors of one core each, and run the 22 queries on a cluster.

    python cluster.py --bin target/release/longshore [--runs 5] [--scale 1]

`longshore-cluster` must be beside that binary. Each executor is held to a core of its own, and the scheduler and the
command run where they can. A table or an answer that differs from one machine's is an error, not a figure.
"""

from __future__ import annotations

import json
import os
import resource
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import tpch
from options import options
from peers import generated, run_child
from queries import in_longshore
from server import timed
from workloads import CACHE, WORKLOADS, Workload

LINEITEM = WORKLOADS[0]


@contextmanager
def cluster(binary: str, executors: int) -> Iterator[tuple[str, list[int]]]:
    """Gives the scheduler's address, and the process of each node, the scheduler first."""
    with ExitStack() as stack:
        nodes = []

        def start(*command: str) -> str:
            node = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
            stack.callback(node.terminate)
            nodes.append(node.pid)
            assert node.stdout
            return node.stdout.readline().decode().split()[-1]

        address = start(f"{binary}-cluster", "scheduler", "--listen", "127.0.0.1:0")
        for core in sorted(os.sched_getaffinity(0))[:executors]:
            start("taskset", "-c", str(core), f"{binary}-cluster", "executor", "--scheduler", address)
        yield address, nodes


def processor_seconds(process: int) -> float:
    user, system = Path(f"/proc/{process}/stat").read_text().split()[13:15]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def create(binary: str, db: Path, w: Workload, keyed: bool = False) -> None:
    run_child([binary, "sql", "--db", db, w.ddl(keyed).replace(" t ", f" {w.name} ", 1)])


def digest(binary: str, db: Path) -> str:
    return run_child(["sh", "-c", '"$0" export lineitem - --db "$1" | cksum', binary, db])[0]


def load(binary: str, db: Path, file: Path, executors: int, keyed: bool) -> dict[str, float]:
    shutil.rmtree(db, ignore_errors=True)
    create(binary, db, LINEITEM, keyed)
    with cluster(binary, executors) as (address, nodes):
        command: list[str | Path] = [binary, "load", file, "--db", db, "--json", "--into", "lineitem"]
        command += ["--cluster", address] if executors else []
        os.sync()
        before, own = list(map(processor_seconds, nodes)), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        summaries = []
        seconds = timed(lambda: summaries.append(json.loads(run_child(command)[0])))
        scheduler, *others = (processor_seconds(node) - start for node, start in zip(nodes, before, strict=True))
        return {
            "s": seconds,
            "s of the command": sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - own,
            "s of the scheduler": scheduler,
            "s of executors": sum(others),
            "MB stored": summaries[0]["stored_bytes"] / 1e6,
        }


def compare_loads(binary: str, folder: Path, scale: float, runs: int) -> None:
    file, db, digests = generated(LINEITEM, scale), folder / "load", set()
    cases = [(0, False), (1, False), (2, False), (2, True)]
    rounds: dict[tuple[int, bool], list[dict[str, float]]] = {case: [] for case in cases}
    for number, case in enumerate(cases * runs):
        rounds[case].append(load(binary, db, file, *case))
        digests |= {digest(binary, db)} if number < len(cases) else set()
    assert len(digests) == 1, digests
    for (executors, keyed), figures in rounds.items():
        medians = "".join(f"{statistics.median(run[name] for run in figures):8.2f} {name}" for name in figures[0])
        print(f"{executors} executors{', keyed' * keyed:8}{medians}", flush=True)
    pairs = zip(rounds[1, False], rounds[2, False], strict=True)
    print(f"two against one: {statistics.median(one['s'] / two['s'] for one, two in pairs):.2f}x")


def compare_queries(binary: str, folder: Path, scale: float, runs: int) -> None:
    totals = [0.0, 0.0]
    with cluster(binary, 2) as (address, _):
        for w in tpch.TABLES:
            create(binary, folder / "db", w)
            run_child([binary, "load", generated(w, scale), "--db", folder / "db", "--header", "--cluster", address])
        for number, query in enumerate(tpch.QUERIES, 1):
            run, outcomes = partial(in_longshore, binary, folder, query, runs), []
            for place in ["", address]:
                os.environ["LONGSHORE_CLUSTER"] = place
                outcomes.append(run())
            assert outcomes[0][1] == outcomes[1][1], f"query {number}"
            totals = [total + seconds for total, (seconds, _) in zip(totals, outcomes, strict=True)]
            print(f"{number:4}" + "".join(f"{seconds * 1000:10.1f}" for seconds, _ in outcomes), flush=True)
    print(f"TPC-H takes {totals[0]:.2f} s on one machine and {totals[1]:.2f} s on the cluster, with equal rows")


def main() -> None:
    parser = options(__doc__, runs=5, scale=True)
    parser.add_argument("names", nargs="*", metavar="SUITE", default=["loads", "queries"])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        for name in args.names:
            {"loads": compare_loads, "queries": compare_queries}[name](args.bin, Path(scratch), args.scale, args.runs)


if __name__ == "__main__":
    main()
