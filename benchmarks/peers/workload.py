"""The memories and questions of the benchmark: LoCoMo with substituted names, or generated sentences."""

import random
import re
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from benchmarks.public import Turn, load_locomo
from inference.situations import load_examples

NAMES = (
    "Ada Bruno Carla Dmitri Elif Farah Gus Hana Ivan Jade Kofi Lena Marco Nina Omar Paula Ravi Sara Tom Uma"
)
ACTIONS = "bought|repaired|is looking for|lent a neighbour|wrote about|gave away|is saving for|took photos of"
OBJECTS = (
    "a canoe|an old piano|a road bike|a telescope|a sewing machine|a tent|a camera|a greenhouse|a chess set"
)
LOCATIONS = (
    "in Porto|at the market|near the office|on holiday|at a wedding|by the lake|online|in the old town"
)
REASONS = "to relax|for the children|after a hard week|with a colleague|despite the cost|for a birthday"
QUESTION_TEMPLATES = (
    "When was it that {0} {1} {2}?|Remind me why {0} {1} {2} {3}|Is it true that {0} {1} {2}?"
)

Question = tuple[str, set[str]]  # the text, and the memories that answer it if known


class Workload:
    def __init__(self, data_directory: Path | None) -> None:
        self.conversations = list(load_locomo(data_directory)) if data_directory else []
        self.speakers = sorted(
            {name for conversation in self.conversations for name in conversation.speakers}
        )
        self.speaker_pattern = re.compile(rf"\b({'|'.join(self.speakers)})\b")
        self.truth_texts = load_examples("kinds.txt")[0]

    def substitute_names(self, text: str, seed: str) -> str:
        """Replace speaker names, so that no two owners have identical vectors."""
        names = dict(zip(self.speakers, random.Random(seed).sample(NAMES.split(), 20) * 5, strict=False))
        return self.speaker_pattern.sub(lambda match: names[match[0]], text)

    def choose_phrases(self, rng: random.Random) -> list[str]:
        choices = [NAMES.split(), *(phrases.split("|") for phrases in (ACTIONS, OBJECTS, LOCATIONS, REASONS))]
        return [rng.choice(phrases) for phrases in choices]

    def generate_memories(self, owner: str, count: int) -> list[dict[str, str]]:
        rng, copy_index = random.Random(owner), 0
        records: dict[str, dict[str, str]] = {}
        while len(records) < count:
            observations = [
                {**record, "content": self.substitute_names(record["content"], f"{owner} {copy_index}")}
                for conversation in self.conversations
                for record in conversation.observations
            ] or [
                {
                    "content": " ".join(self.choose_phrases(rng)),
                    "stated_at": f"2025-01-{copy_index % 28 + 1:02}",
                }
            ]
            records |= {record["content"]: record for record in observations}
            copy_index += 1
        return list(records.values())[:count]

    def generate_turns(self, owner: str, count: int) -> list[Turn]:
        """Return the messages that the owner's first memories were drawn from, and those around them."""
        if not self.conversations:
            texts = [record["content"] for record in self.generate_memories(owner, count)]
            stated_at = datetime(2025, 1, 1, tzinfo=UTC)
            return [Turn(f"Guess what. {text}", "", stated_at, [text]) for text in texts]
        substitute = partial(self.substitute_names, seed=f"{owner} 0")
        turns = [turn for conversation in self.conversations for turn in conversation.turns][:count]
        return [
            Turn(
                substitute(turn.text), turn.prompted_by, turn.stated_at, [*map(substitute, turn.observations)]
            )
            for turn in turns
        ]

    def generate_truths(self, owner: str, count: int) -> list[dict[str, str]]:
        return [
            {"kind": "truth", "content": text}
            for text in random.Random(owner).sample(self.truth_texts, count)
        ]

    def generate_question(self, owner: str, rng: random.Random) -> Question:
        if not self.conversations:
            return rng.choice(QUESTION_TEMPLATES.split("|")).format(*self.choose_phrases(rng)), set()
        text, answers = rng.choice(rng.choice(self.conversations[:-1]).questions)  # the last may be truncated
        return self.substitute_names(text, f"{owner} 0"), {
            self.substitute_names(answer, f"{owner} 0") for answer in answers
        }
