"""Building a ChatGPT export of any size from public chat data. See `benchmarks.first_import`."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import groupby, islice, pairwise
from pathlib import Path
from random import Random
from typing import Any

from django.utils import timezone

from memories.passages import SENTENCE_PATTERN

HISTORY_DURATION = timedelta(days=3 * 365)
QUESTIONS_PER_CONVERSATION = 5
WORD_PATTERN = re.compile(r"[A-Za-z']+")
REPLACED_WORD_SHARE = 0.2


@dataclass(frozen=True)
class Turn:
    text: str
    prompted_by: str = ""


Conversation = list[Turn]


def read_json_lines(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def read_chat(messages: list[dict[str, str]]) -> Conversation:
    return [
        Turn(message["content"], previous.get("content", "") if previous.get("role") != "user" else "")
        for previous, message in pairwise([{}, *messages])
        if message["role"] == "user"
    ]


def read_locomo(path: Path) -> Iterator[Conversation]:
    """Each session gives one conversation per speaker. The questions serve as requests with no fact."""
    for sample in json.loads(path.read_bytes()):
        for session in sample["conversation"].values():
            if isinstance(session, list):
                texts = ["", *(turn["text"] for turn in session)]
                turns = [Turn(text, previous) for previous, text in pairwise(texts)]
                yield from (turns[::2], turns[1::2])
        questions = [Turn(item["question"]) for item in sample["qa"]]
        for start in range(0, len(questions), QUESTIONS_PER_CONVERSATION):
            yield questions[start : start + QUESTIONS_PER_CONVERSATION]


def read_conversations(directory: Path) -> Iterator[Conversation]:
    yield from read_locomo(directory / "locomo/conversations.json")
    for item in read_json_lines(directory / "longmemeval/knowledge_update.jsonl"):
        yield from (read_chat(session["turns"]) for session in item["evidence"])
    for item in read_json_lines(directory / "prefeval/pairs.jsonl"):
        yield [Turn(item["preference"]), Turn(item["question"])]
    for path in sorted(directory.glob("histories/*.json")):
        yield from (read_chat(chat["messages"]) for chat in json.loads(path.read_bytes())["conversations"])
    for path in directory.glob("sentences/labelled.tsv"):
        rows = [line.split("\t") for line in path.read_text("utf-8").splitlines()]
        for _, chat_rows in groupby(rows, key=lambda row: row[0]):
            messages = groupby(chat_rows, key=lambda row: (row[1], row[2] == "assistant"))
            yield read_chat(
                [
                    {
                        "role": "assistant" if is_reply else "user",
                        "content": " ".join(row[3] for row in group),
                    }
                    for (_, is_reply), group in messages
                ]
            )


class Rewriter:
    """Changes every sentence of a reused message, so that no cache or exact-duplicate check matches it."""

    def __init__(self, conversations: list[Conversation], rng: Random) -> None:
        self.rng = rng
        self.word_counts: Counter[str] = Counter()
        self.successors: defaultdict[str, list[str]] = defaultdict(list)
        for conversation in conversations:
            for turn in conversation:
                words = WORD_PATTERN.findall(turn.text)
                self.word_counts.update(words)
                for previous, word in pairwise(["", *words]):
                    self.successors[previous.lower()].append(word)
        self.vocabulary = list(self.word_counts)

    def rewrite_sentence(self, sentence: str) -> str:
        """Replace the rarest words, each with one that follows the same word elsewhere in the data."""
        words = WORD_PATTERN.findall(sentence)
        by_rarity = sorted(pairwise(["", *words]), key=lambda pair: self.word_counts[pair[1]])
        replacements = {}
        for previous, word in by_rarity[: max(1, round(REPLACED_WORD_SHARE * len(words)))]:
            successors = self.successors[previous.lower()] or self.vocabulary
            choices = [other for other in self.rng.choices(successors, k=4) if other != word]
            replacements[word] = min(
                choices or [self.rng.choice(self.vocabulary)], key=self.word_counts.__getitem__
            )
        return WORD_PATTERN.sub(lambda match: replacements.get(match[0], match[0]), sentence)

    def rewrite_turn(self, turn: Turn) -> Turn:
        return replace(
            turn, text=SENTENCE_PATTERN.sub(lambda match: self.rewrite_sentence(match[0]), turn.text)
        )


def sample_conversations(directory: Path, message_count: int, seed: int) -> tuple[list[Conversation], int]:
    """Return conversations with `message_count` turns in all, and the number of turns that are unchanged."""
    rng, sources = Random(seed), [chat for chat in read_conversations(directory) if chat]
    rewriter = Rewriter(sources, rng)
    original_count = min(message_count, sum(map(len, sources)))
    conversations: list[Conversation] = []
    remaining = message_count
    while remaining:
        is_reused = bool(conversations)
        for source in rng.sample(sources, len(sources)):
            if turns := list(islice(map(rewriter.rewrite_turn, source) if is_reused else source, remaining)):
                conversations.append(turns)
                remaining -= len(turns)
    rng.shuffle(conversations)
    return conversations, original_count


def build_export(conversations: list[Conversation]) -> list[dict[str, Any]]:
    """Spread `conversations` over HISTORY_DURATION, in the layout of ChatGPT's conversations.json."""
    export, now = [], timezone.now()
    for index, conversation in enumerate(conversations):
        start = (now - timedelta(days=1) - HISTORY_DURATION * (1 - index / len(conversations))).timestamp()
        texts = [
            (role, text)
            for turn in conversation
            for role, text in (("assistant", turn.prompted_by), ("user", turn.text))
            if text
        ]
        mapping = {
            f"{index}-{position}": {
                "parent": f"{index}-{position - 1}" if position else None,
                "message": {
                    "id": f"{index}-{position}",
                    "author": {"role": role},
                    "create_time": start + 10 * position,
                    "content": {"content_type": "text", "parts": [text]},
                },
            }
            for position, (role, text) in enumerate(texts)
        }
        export.append({"id": f"chat-{index}", "create_time": start, "mapping": mapping})
    return export
