"""Put public conversations through intake and distillation, and see what their speakers would get.

    python -m benchmarks.conversations DIRECTORY [--only locomo|longmemeval] [--part tuning|held-out] [--show]

DIRECTORY holds:

    locomo/conversations.json            github.com/snap-research/LoCoMo
    longmemeval/knowledge_update.jsonl   LongMemEval's knowledge updates,
                                         as {"question_id", "question", "evidence": [{"date", "turns"}]}

The ranking's constants were chosen on the first three LoCoMo conversations, which are the tuning part.
"""

import argparse
import io
import json
from collections import Counter
from pathlib import Path
from typing import Any

from dateutil.parser import parse
from django.core.management import call_command

import benchmarks.temporary_database  # noqa: F401
from benchmarks.excerpts import measure_impersonal_messages, measure_prompts
from benchmarks.public import TURN_ID_PATTERN, load_impersonal_messages
from conflicts.models import Conflict
from memories.conversations import ChatMessage, store_messages
from memories.models import Change, Memory, Statement
from owners.changes import ensure_owner
from owners.models import Owner
from retrieval.memories import search_memories
from truths.models import Truth

DATASETS = ("locomo", "longmemeval")
PARTS = {None: slice(None), "tuning": slice(3), "held-out": slice(3, None)}


def distill_owner(owner: Owner) -> None:
    call_command("distill_truths", "--json", "--owner", owner.name, stdout=io.StringIO())


def search_statements(owner: Owner, question: str, limit: int) -> list[Statement]:
    results = search_memories(owner, question, limit, count_access=False)
    return list(Statement.objects.filter(memory__in=[memory.id for memory in results]))


def store_conversation(owner: Owner, conversation: dict[str, Any]) -> None:
    """The other speaker's turns are stored as assistant messages."""
    for session, turns in conversation.items():
        if isinstance(turns, list):
            created_at = parse(conversation[f"{session}_date_time"])
            messages = [
                ChatMessage(
                    role="user" if turn["speaker"] == owner.name else "assistant",
                    content=turn["text"],
                    created_at=created_at,
                    id=turn["dia_id"],
                )
                for turn in turns
            ]
            store_messages(owner, session, messages)


def measure_locomo(directory: Path, show: bool, part: str | None = None) -> Counter[str]:
    counts: Counter[str] = Counter()
    for sample in json.loads((directory / "locomo" / "conversations.json").read_bytes())[PARTS[part]]:
        conversation = sample["conversation"]
        turns = [turn for session in conversation.values() if isinstance(session, list) for turn in session]
        for name in (conversation["speaker_a"], conversation["speaker_b"]):
            store_conversation(owner := ensure_owner(name), conversation)
            distill_owner(owner)
            own_turn_ids = {turn["dia_id"] for turn in turns if turn["speaker"] == name}
            observed = own_turn_ids & set(
                TURN_ID_PATTERN.findall(
                    str([by_speaker.get(name) for by_speaker in sample["observation"].values()])
                )
            )
            quoted = set(Statement.objects.filter(memory__owner=owner).values_list("message", flat=True))
            counts.update(
                {
                    "speakers": 1,
                    "turns": len(own_turn_ids),
                    "turns with an observation": len(observed),
                    "  of those, with a memory": len(observed & quoted),
                    "other turns with a memory": len(quoted - observed),
                }
            )
            questions = []
            for question in sample["qa"]:
                evidence = set(TURN_ID_PATTERN.findall(str(question["evidence"])))
                if question["category"] <= 4 and evidence and evidence <= own_turn_ids:
                    counts["questions"] += 1
                    questions.append((question["question"], evidence))
                    hits = evidence & {
                        statement.message for statement in search_statements(owner, question["question"], 10)
                    }
                    counts["  with a memory from their evidence in the top 10"] += bool(hits)
            counts.update(measure_prompts(owner, questions))
            counts.update(measure_impersonal_messages(owner, load_impersonal_messages()))
            counts.update(count_results(owner, show))
            Owner.objects.filter(pk=owner.pk).update(name=f"{name} {sample['sample_id']}")
    return counts


def measure_longmemeval(directory: Path, show: bool) -> Counter[str]:
    counts: Counter[str] = Counter()
    for line in (
        (directory / "longmemeval" / "knowledge_update.jsonl").read_text(encoding="utf-8").splitlines()
    ):
        if len((update := json.loads(line))["evidence"]) != 2:
            continue
        owner = ensure_owner(f"user {update['question_id']}")
        sessions = sorted(update["evidence"], key=lambda session: session["date"])
        for name, session in zip(("before", "after"), sessions, strict=True):
            created_at = parse(session["date"], fuzzy=True)
            store_messages(
                owner, name, [ChatMessage(**turn, created_at=created_at) for turn in session["turns"]]
            )
        distill_owner(owner)
        sources = set(Statement.objects.filter(memory__owner=owner).values_list("conversation", flat=True))
        best = {statement.conversation for statement in search_statements(owner, update["question"], 1)}
        counts.update(
            {
                "updates": 1,
                "  with a memory from both conversations": len(sources) == 2,
                "  with an earlier memory superseded": Memory.objects.filter(
                    owner=owner, status="superseded"
                ).exists(),
                "  whose question finds a later memory first": "after" in best,
                "  whose question finds a later memory at all": any(
                    statement.conversation == "after"
                    for statement in search_statements(owner, update["question"], 10)
                ),
            }
        )
        counts.update(count_results(owner, show))
    return counts


def count_results(owner: Owner, show: bool) -> dict[str, int]:
    supersessions = Change.objects.filter(owner=owner, kind=Change.Kind.SUPERSEDED)
    parts = {
        "memories": Memory.objects.active().filter(owner=owner).values_list("content"),
        "superseded": supersessions.values_list("memory__content", "cause__content"),
        "truths": Truth.objects.active().filter(owner=owner).values_list("content"),
        "open conflicts": Conflict.objects.open()
        .filter(owner=owner)
        .values_list("existing_content", "proposed_content"),
    }
    for name, rows in parts.items() if show else ():
        for row in rows:
            print(owner.name, name, *row, sep=" | ")
    return {name: len(rows) for name, rows in parts.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--only", choices=DATASETS)
    parser.add_argument("--part", choices=["tuning", "held-out"], help="of LoCoMo")
    parser.add_argument("--show", action="store_true", help="print what each speaker would get")
    options = parser.parse_args()
    for name in [options.only] if options.only else DATASETS:
        if name == "locomo":
            counts = measure_locomo(options.directory, options.show, options.part)
        else:
            counts = measure_longmemeval(options.directory, options.show)
        print(name, *(f"  {label}: {count:,}" for label, count in counts.items()), sep="\n")


if __name__ == "__main__":
    main()
