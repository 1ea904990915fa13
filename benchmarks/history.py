"""Import and distil a generated chat history of three years, then check the final truths.

    python -m benchmarks.history [--turns 20000] [--seed 1] [--show]

A fact is correct when the truths about it contain its last value and no earlier one. If no truth is about
it, as with an age, the most recently stated memory about it must contain that value.
"""

import argparse
import io
import json
import random
import re
import time
import tomllib
from collections import defaultdict
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.core.management import call_command
from django.utils import timezone

import benchmarks.temporary_database  # noqa: F401
from conflicts.models import Conflict
from importexport.importing import import_files
from memories.models import Memory
from truths.models import Truth

PERSONA = tomllib.loads((Path(__file__).parent / "data" / "history.toml").read_text(encoding="utf-8"))
DAY_COUNT = 3 * 365
TURNS_PER_CHAT = 10
MENTION_COUNT_RANGE = (2, 8)  # per value, excluding the statement that announces it


def schedule_statements(
    rng: random.Random, chat_count: int
) -> tuple[dict[int, list[str]], dict[str, list[str]]]:
    """Return the statements by chat index, and each fact's values in chronological order."""
    statements, timelines = defaultdict(list), {}
    for name, fact in PERSONA["facts"].items():
        stages = fact.get("stages", 1)
        timelines[name] = fact["values"] if fact.get("ordered") else rng.sample(fact["values"], stages)
        starts = [
            0,
            *(int(chat_count * (n + rng.uniform(-0.3, 0.3)) / stages) for n in range(1, stages)),
            chat_count,
        ]
        for value, start, end in zip(timelines[name], starts, starts[1:], strict=False):
            if start:
                statements[start].append(rng.choice(fact["change"]).format(value))
            for chat in rng.sample(
                range(start + 1, end), rng.randint(*MENTION_COUNT_RANGE) * (1 if stages > 1 else 2)
            ):
                statements[chat].append(rng.choice(fact["now"]).format(value))
    return statements, timelines


def wrap_in_request(rng: random.Random, sentence: str) -> str:
    if (opening := rng.choice(PERSONA["openings"])) and not sentence.startswith(("I ", "I'")):
        sentence = sentence[0].lower() + sentence[1:]
    return f"{opening}{sentence} {rng.choice(['', *PERSONA['requests']])}".strip()


def generate_filler(rng: random.Random) -> str:
    return re.sub(
        r"\{(\w+)\}", lambda slot: rng.choice(PERSONA["words"][slot[1]]), rng.choice(PERSONA["filler"])
    )


def generate_history(
    rng: random.Random, turn_count: int
) -> tuple[list[dict[str, Any]], dict[str, list[str]]]:
    """Return a history in Claude's export format, newest first, and each fact's values."""
    chat_count = turn_count // TURNS_PER_CHAT
    statements, timelines = schedule_statements(rng, chat_count)
    export = []
    for chat in reversed(range(chat_count)):
        texts = [wrap_in_request(rng, sentence) for sentence in statements[chat]]
        texts += [generate_filler(rng) for _ in range(TURNS_PER_CHAT - len(texts))]
        rng.shuffle(texts)
        start = timezone.now() - timedelta(days=DAY_COUNT * (1 - chat / chat_count) + 1)
        messages = [
            {"sender": sender, "text": text, "created_at": (start + timedelta(minutes=minute)).isoformat()}
            for minute, turn in enumerate(texts)
            for sender, text in (("human", turn), ("assistant", rng.choice(PERSONA["replies"])))
        ]
        export.append({"uuid": f"chat-{chat}", "chat_messages": messages})
    return export, timelines


def filter_by_values(texts: list[str], values: list[str]) -> list[str]:
    return [text for text in texts if any(re.search(rf"\b{value}\b", text, re.I) for value in values)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=20_000, help="the number of user messages")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--show", action="store_true", help="print the truths, open conflicts and memories")
    options = parser.parse_args()
    export, timelines = generate_history(random.Random(options.seed), options.turns)

    started = time.monotonic()
    import_files([io.BytesIO(json.dumps(export).encode())], "sam")
    imported = time.monotonic()
    call_command("distill_truths", "--json", stdout=io.StringIO())
    print(f"Import {imported - started:.0f} s, distillation {time.monotonic() - imported:.0f} s")

    truths = list(Truth.objects.active().values_list("content", flat=True))
    memories = list(Memory.objects.recallable().order_by("stated_at").values_list("content", flat=True))
    conflicts = list(Conflict.objects.open().values_list("existing_content", "proposed_content"))
    correct_count, truth_count, outdated = 0, 0, []
    for name, (*earlier, last) in timelines.items():
        outdated += filter_by_values(memories, earlier)
        matching_texts = (
            filter_by_values(truths, [*earlier, last]) or filter_by_values(memories, [*earlier, last])[-1:]
        )
        is_correct = bool(matching_texts) and not filter_by_values(matching_texts, earlier)
        correct_count += is_correct
        truth_count += is_correct and matching_texts[0] in truths
        if not is_correct or matching_texts[0] not in truths:
            label = "Memories only" if is_correct else "Wrong"
            print(f"{label}: {name} went {[*earlier, last]}: {matching_texts}")
    unexpected_truths = set(truths) - set(
        filter_by_values(truths, [value for values in timelines.values() for value in values])
    )
    print(f"{correct_count} of {len(timelines)} current facts right, {truth_count} of them as truths")
    print(f"{len(conflicts)} open conflicts")
    print(f"{len(truths)} truths, of which {len(unexpected_truths)} were not planted")
    print(f"{len(memories)} memories in recall, of which {len(outdated)} name an earlier value")
    if options.show:
        print(*sorted(truths), "", *conflicts, "", *sorted(memories), sep="\n")


if __name__ == "__main__":
    main()
