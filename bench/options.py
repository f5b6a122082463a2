"""The flags that the benchmarks share."""

from __future__ import annotations

import argparse

from workloads import CACHE


def options(manual: str | None, runs: int | None = None, scale: bool = False) -> argparse.ArgumentParser:
    """Returns a parser with --bin, and with --runs and --scale for a script that has a use for them."""
    CACHE.mkdir(parents=True, exist_ok=True)
    parser = argparse.ArgumentParser(description=manual, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--bin", required=True, help="the longshore binary")
    if runs:
        parser.add_argument("--runs", type=int, default=runs)
    if scale:
        parser.add_argument("--scale", type=float, default=1)
    return parser
