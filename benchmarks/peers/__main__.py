"""Measure Iris Truths beside mem0 and the LangGraph store, then at ten times the size.

    python -m benchmarks.peers [--data DIRECTORY] [--owners 100] [--calls 2000] [--only PART ...]

DIRECTORY holds locomo/conversations.json, from github.com/snap-research/LoCoMo. Without it, the memories are
generated. At the default size the stores take about 10 GB and 25 minutes to fill. Set IRIS_BENCHMARK_DIR
to keep them for another run with the same --data and --owners.
"""

import argparse
from contextlib import ExitStack
from pathlib import Path

import benchmarks.temporary_database  # noqa: F401

# isort: split
from benchmarks.peers import comparisons, scaling, stores
from benchmarks.peers.harness import Harness
from benchmarks.peers.workload import Workload

PARTS = {
    "recall": comparisons.measure_recall,
    "clients": comparisons.measure_clients,
    "writes": comparisons.measure_writes,
    "interfaces": scaling.measure_interfaces,
    "after-write": scaling.measure_after_write,
    "load": scaling.measure_load,
    "growth": scaling.measure_growth,
    "night": scaling.measure_night,
    "footprint": scaling.measure_footprint,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, metavar="DIRECTORY")
    parser.add_argument("--owners", type=int, default=100)
    parser.add_argument("--calls", type=int, default=2000)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    workload = Workload(options.data)
    if {"recall", "clients", "writes"} & set(options.only):
        stores.require_vector_index()
    stores.populate_iris(workload, options.owners)
    if {"growth", "night"} & set(options.only):
        stores.populate_large_database(options.owners)
    with ExitStack() as exit_stack:
        harness = Harness(workload, options.owners, options.calls, exit_stack)
        for part in options.only:
            print(part.capitalize(), flush=True)
            PARTS[part](harness)


if __name__ == "__main__":
    main()
