"""Distil LoCoMo's observations after searching them, and check that recall does not get worse.

    python -m benchmarks.distillation DIRECTORY [--show]

DIRECTORY holds locomo/conversations.json, from github.com/snap-research/LoCoMo. Each conversation is one
owner, and each of its questions is searched as a conversation of its own.
"""

import argparse
import io
import json
import time
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import Any

from dateutil.parser import parse
from django.core.management import call_command

import benchmarks.temporary_database  # noqa: F401
from benchmarks.public import TURN_ID_PATTERN
from importexport.importing import import_files
from memories.models import Change, Memory
from owners.changes import find_owner
from owners.models import Owner
from retrieval.memories import search_memories
from truths.models import Revision

REPORTED_COUNTS = (
    "candidates",
    "promoted",
    "declined",
    "refined",
    "superseded",
    "conflicts_opened",
    "merged",
)


def import_sample(sample: dict[str, Any]) -> tuple[Owner, dict[str, set[str]]]:
    """Import the observations. Return the owner, and the ids of the source turns of each observation."""
    turn_ids: dict[str, set[str]] = {}
    lines = []
    for name, speakers in sample["observation"].items():
        session = name.removesuffix("_observation")
        stated_at = parse(sample["conversation"][f"{session}_date_time"]).isoformat()
        for text, source in chain.from_iterable(speakers.values()):
            turn_ids.setdefault(text.strip(), set()).update(TURN_ID_PATTERN.findall(str(source)))
            lines.append(json.dumps({"content": text, "stated_at": stated_at, "conversation_id": session}))
    import_files([io.BytesIO("\n".join(lines).encode())], sample["sample_id"])
    return find_owner(sample["sample_id"]), turn_ids


def compute_hits(
    owner: Owner, sample: dict[str, Any], turn_ids: dict[str, set[str]], count_access: bool
) -> list[bool]:
    observed_turn_ids, hits = set().union(*turn_ids.values()), []
    for index, question in enumerate(sample["qa"]):
        evidence = set(TURN_ID_PATTERN.findall(str(question["evidence"])))
        memories = search_memories(
            owner, question["question"], conversation_id=f"q{index}", count_access=count_access
        )
        if question["category"] < 5 and evidence & observed_turn_ids:
            hits.append(any(evidence & turn_ids[memory.content] for memory in memories))
    return hits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--show", action="store_true", help="print every change")
    options = parser.parse_args()
    before, after, counts, seconds = [], [], Counter[str](), 0.0
    for sample in json.loads((options.directory / "locomo/conversations.json").read_text("utf-8")):
        owner, turn_ids = import_sample(sample)
        before += compute_hits(owner, sample, turn_ids, count_access=True)
        started, stdout = time.perf_counter(), io.StringIO()
        call_command("distill_truths", "--json", "--owner", owner.name, stdout=stdout)
        seconds += time.perf_counter() - started
        counts.update(
            {name: count for name, count in json.loads(stdout.getvalue()).items() if isinstance(count, int)}
        )
        after += compute_hits(owner, sample, turn_ids, count_access=False)
    if options.show:
        for revision in Revision.objects.all():
            evidence = [memory.content for memory in revision.evidence.all()]
            print(f"{revision.cause}: {revision.after} ← {evidence}")
        for change in Change.objects.all():
            causes = [change.cause] if change.cause else change.memory.inputs.all()
            print(f"{change.kind}: {change.memory.content} ← {[memory.content for memory in causes]}")
    print(", ".join(f"{name} {counts[name]}" for name in REPORTED_COUNTS))
    print(f"memories superseded {Memory.objects.filter(status='superseded').count()}")
    print(f"{counts['weighed']} memories, {counts['weighed'] / seconds:.0f} a second")
    print(f"hit@10 on {len(before)} questions: {sum(before)} before, {sum(after)} after")


if __name__ == "__main__":
    main()
