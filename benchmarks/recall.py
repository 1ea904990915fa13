"""Measure recall's hit rate for truths and memories.

    python -m benchmarks.recall [DIRECTORY] [--tuning]

Without DIRECTORY it uses only the test set that ships with the package. DIRECTORY holds:

    locomo/conversations.json   github.com/snap-research/LoCoMo
    prefeval/pairs.jsonl        github.com/amazon-science/PrefEval, as {"topic", "preference", "question"}

The ranking's constants were chosen on the first three conversations and on every other preference.
`--tuning` measures on those. By default it measures on the rest.
"""

import argparse
import io
import json
import random
import statistics
import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import benchmarks.temporary_database  # noqa: F401
import inference.evaluation
from benchmarks.public import load_impersonal_messages, load_locomo, read_json_lines
from importexport.importing import import_files
from owners.changes import find_owner
from owners.models import Owner
from retrieval.memories import search_memories
from retrieval.recall import recall

ROUND_COUNT = 5


def create_owner(lines: Iterable[dict[str, Any]]) -> Owner:
    name = uuid.uuid4().hex
    import_files([io.BytesIO("\n".join(map(json.dumps, lines)).encode())], name)
    return find_owner(name)


def create_owner_with_truths(truths: Iterable[str]) -> Owner:
    return create_owner({"kind": "truth", "content": text} for text in truths)


def recall_truths(owner: Owner, message: str) -> list[str]:
    return [truth.content for truth in recall(owner, message, count_access=False).truths]


def format_hit_rate(hits: Sequence[bool]) -> str:
    return f"{statistics.mean(hits):.3f} of {len(hits):,}"


def measure_short_truths() -> None:
    lines = read_json_lines(Path(inference.evaluation.__file__).with_name("data") / "relevance.jsonl")
    pairs = [line for line in lines if line["truth"]]
    for size in (30, 60):
        hits, off_topic_counts = [], []
        for seed in range(ROUND_COUNT):
            shuffled = random.Random(seed).sample(pairs, len(pairs))
            for sample in (shuffled[start : start + size] for start in range(0, len(shuffled), size)):
                owner = create_owner_with_truths(pair["truth"] for pair in sample)
                hits += [pair["truth"] in recall_truths(owner, pair["message"]) for pair in sample]
                off_topic_counts += [
                    len(recall_truths(owner, line["message"])) for line in lines if not line["truth"]
                ]
        few_results = format_hit_rate([count <= 4 for count in off_topic_counts])
        print(
            f"Short truths, {size} to an owner: recalled {format_hit_rate(hits)}. An off-topic message "
            f"brings {statistics.mean(off_topic_counts):.1f} on average, and 4 or fewer in {few_results}."
        )


def measure_preferences(pairs: Sequence[dict[str, str]]) -> None:
    topics, hits = defaultdict(list), []
    for pair in pairs:
        topics[pair["topic"]].append(pair)
    rng = random.Random(1)
    for _ in range(ROUND_COUNT * len(pairs) // 60):
        sample = [pair for topic_pairs in topics.values() for pair in rng.sample(topic_pairs, 3)]
        owner = create_owner_with_truths(pair["preference"] for pair in sample)
        hits += [pair["preference"] in recall_truths(owner, pair["question"]) for pair in sample]
    print(f"PrefEval hit@7: {format_hit_rate(hits)}, drawn from {len(pairs)} pairs")


def measure_observations(directory: Path, tuning: bool) -> None:
    for dated in (True, False):
        search_hits, context_hits, empty_results = [], [], []
        for conversation in list(load_locomo(directory))[slice(3) if tuning else slice(3, None)]:
            owner = create_owner(
                record if dated else {"content": record["content"]} for record in conversation.observations
            )
            for question, answers in conversation.questions:
                for hits, memories in (
                    (search_hits, search_memories(owner, question, count_access=False)),
                    (context_hits, recall(owner, question, count_access=False).memories),
                ):
                    hits.append(any(memory.content in answers for memory in memories))
            for message in load_impersonal_messages():
                empty_results.append(not recall(owner, message, count_access=False).memories)
        print(
            f"LoCoMo hit@10, {'with' if dated else 'without'} dates: {format_hit_rate(search_hits)}; "
            f"through recall, {format_hit_rate(context_hits)}. "
            f"Impersonal messages with no memory: {format_hit_rate(empty_results)}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", nargs="?", type=Path)
    parser.add_argument("--tuning", action="store_true")
    options = parser.parse_args()
    if not options.tuning:
        measure_short_truths()
    if options.directory:
        measure_preferences(
            read_json_lines(options.directory / "prefeval" / "pairs.jsonl")[0 if options.tuning else 1 :: 2]
        )
        measure_observations(options.directory, options.tuning)


if __name__ == "__main__":
    main()
