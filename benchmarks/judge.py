"""Measure the local judge on public data that it was not fitted to.

    python -m benchmarks.judge DIRECTORY [--limit N] [--show]

DIRECTORY holds:

    sitent/episodes.jsonl                first-person events from github.com/annefried/sitent, as {"text"}
    prefeval/pairs.jsonl                 github.com/amazon-science/PrefEval, as {"preference", ...}
    locomo/personas.jsonl                MSC personas, github.com/snap-research/LoCoMo, as {"facts": [...]}
    convai2/paraphrase_pairs.jsonl       ConvAI2's revised personas, as {"original", "revised"}
    longmemeval/knowledge_update.jsonl   LongMemEval's knowledge updates, as {"evidence": [{"turns": [...]}]}
"""

import argparse
from collections.abc import Callable, Iterable
from itertools import combinations, product
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.public import read_json_lines
from inference.judge import (
    Appraisal,
    Claim,
    Comparison,
    JudgeContext,
    Pair,
    Passage,
    PassageAnalysis,
    Relation,
)
from inference.local.judge import LocalJudge

CHANGE_RELATIONS = (Relation.SUPERSEDES, Relation.CONTRADICTS)


def find_truths(text: str) -> list[str]:
    [appraisal] = LocalJudge().appraise([Claim(text)], JudgeContext())
    return [f"{text} => {appraisal.truths}"] if isinstance(appraisal, Appraisal) and appraisal.lasting else []


def find_changes(texts: Iterable[tuple[str, str]]) -> list[str]:
    pairs = [Pair(Claim(existing, is_truth=True), Claim(new)) for existing, new in texts]
    return [
        f"{verdict.relation}{'' if verdict.sure else '?'}: {pair.existing.text} | {pair.new.text}"
        for pair, verdict in zip(pairs, LocalJudge().compare(pairs, JudgeContext()), strict=True)
        if isinstance(verdict, Comparison) and verdict.relation in CHANGE_RELATIONS
    ]


def extract_contents(session: dict[str, Any]) -> list[str]:
    passages = [Passage(turn["content"]) for turn in session["turns"] if turn["role"] == "user"]
    analyses = LocalJudge().extract(passages, JudgeContext())
    return [
        memory.content
        for analysis in analyses
        if isinstance(analysis, PassageAnalysis)
        for memory in analysis.memories
    ]


def find_updates(record: dict[str, Any]) -> list[str]:
    """An update is noticed if a memory from the last session changes one from the first."""
    first, last = record["evidence"][0], record["evidence"][-1]
    return find_changes(product(extract_contents(first), extract_contents(last))) if first is not last else []


# Each measure counts the records of a file for which a function finds something.
MEASURES: dict[str, tuple[str, Callable[[Any], list[str]]]] = {
    "one-off events promoted": ("sitent/episodes.jsonl", lambda record: find_truths(record["text"])),
    "lasting preferences promoted": (
        "prefeval/pairs.jsonl",
        lambda record: find_truths(record["preference"]),
    ),
    "personas with a false alarm": (
        "locomo/personas.jsonl",
        lambda record: find_changes(combinations(record["facts"], 2)),
    ),
    "rewordings with a false alarm": (
        "convai2/paraphrase_pairs.jsonl",
        lambda record: find_changes([(record["original"], record["revised"])]),
    ),
    "updates noticed": ("longmemeval/knowledge_update.jsonl", find_updates),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--limit", type=int, default=200, help="the size of each file's seeded sample")
    parser.add_argument("--show", action="store_true", help="print what was found")
    options = parser.parse_args()
    for name, (filename, find) in MEASURES.items():
        records = read_json_lines(options.directory / filename)
        results = [find(record) for record in Random(0).sample(records, min(options.limit, len(records)))]
        print(f"{name}: {sum(map(bool, results))} of {len(results)}", flush=True)
        if options.show:
            print(*(f"    {line}" for lines in results for line in lines), sep="\n")


if __name__ == "__main__":
    main()
