"""Importing and distilling one labelled history, and matching its patterns against the result."""

import io
import json
import re
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from django.core.management import call_command

from memories.models import Memory
from owners.models import Owner
from retrieval.recall import recall
from truths.models import Truth

PROMPT_TOKENS = 500
# Each measure, and whether a match is an error.
MEASURES = {
    "facts held": False,
    "vital facts held": False,
    "repeated facts that are truths": False,
    "outdated facts still current": True,
    "traps taken as facts": True,
    "questions answered": False,
}


@dataclass(frozen=True)
class Result:
    measure: str
    item: str
    matches: list[str]


def find_matches(pattern: str, texts: Iterable[str]) -> list[str]:
    return [text for text in texts if re.search(pattern, text, re.IGNORECASE)]


def import_history(path: Path, conversations: list[dict]) -> Owner:
    export = [
        {
            "id": conversation["id"],
            "messages": [
                {**message, "created_at": f"{conversation['date']}T12:{index // 60:02}:{index % 60:02}Z"}
                for index, message in enumerate(conversation["messages"])
            ],
        }
        for conversation in conversations
    ]
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(export, file)
        file.flush()
        call_command("import_memories", file.name, owner=path.stem, stdout=io.StringIO())
    return Owner.objects.get(name=path.stem)


def score_history(path: Path) -> list[Result]:
    """The owner is named after the file."""
    history = json.loads(path.read_bytes())
    owner = import_history(path, history["conversations"])
    call_command("distill_truths", owner=owner.name, stdout=io.StringIO())
    truths = list(Truth.objects.active().filter(owner=owner).values_list("content", flat=True))
    current = truths + list(Memory.objects.active().filter(owner=owner).values_list("content", flat=True))
    profile = history["profile"]
    groups = {
        "facts held": (profile, current),
        "vital facts held": ([item for item in profile if item.get("vital")], current),
        "repeated facts that are truths": (
            [item for item in profile if len(item["conversations"]) > 1],
            truths,
        ),
        "outdated facts still current": (history["stale"], current),
        "traps taken as facts": (history["false"], current),
    }
    results = [
        Result(measure, item["fact"], find_matches(item["pattern"], texts))
        for measure, (items, texts) in groups.items()
        for item in items
    ]
    for question in history["questions"]:
        prompt = recall(owner, question["message"], max_tokens=PROMPT_TOKENS, count_access=False).prompt
        results.append(
            Result("questions answered", question["message"], find_matches(question["pattern"], [prompt]))
        )
    return results
