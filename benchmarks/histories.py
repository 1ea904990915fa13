"""Measure the whole path (import, distill_truths, recall) on labelled chat histories.

    python -m benchmarks.histories DIRECTORY [--show]

Each JSON file in DIRECTORY is one person's history. docs/local-judge.md defines the format.
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import benchmarks.temporary_database  # noqa: F401
from benchmarks.history_scoring import MEASURES, score_history
from memories.models import Memory
from truths.models import Truth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--show", action="store_true", help="print the errors, truths and memories")
    options = parser.parse_args()
    if not (paths := sorted(options.directory.glob("*.json"))):
        parser.error(f"{options.directory} has no .json file.")

    counts, totals = Counter[str](), Counter[str]()
    for path in paths:
        start_time = time.process_time()
        results = score_history(path)
        truths = Truth.objects.active().filter(owner__name=path.stem).order_by("category", "content")
        memories = Memory.objects.filter(owner__name=path.stem).order_by("stated_at")
        print(
            f"{path.stem}: {truths.count()} truths, {memories.active().count()} memories, "
            f"{time.process_time() - start_time:.0f} s of CPU time"
        )
        for result in results:
            counts[result.measure] += bool(result.matches)
            totals[result.measure] += 1
            if options.show and bool(result.matches) == MEASURES[result.measure]:
                print(f"  {result.measure}: {result.item} {result.matches or 'is missing'}")
        if options.show:
            print(*(f"  truth: {truth.content}" for truth in truths), sep="\n")
            print(*(f"  {memory.status} {memory.type}: {memory.content}" for memory in memories), sep="\n")
    for measure in filter(totals.get, MEASURES):
        print(f"{measure}: {counts[measure]} of {totals[measure]} ({counts[measure] / totals[measure]:.0%})")


if __name__ == "__main__":
    main()
