"""Loads the public data sets for the recall benchmarks."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

TURN_ID_PATTERN = re.compile(r"D\d+:\d+")


@dataclass
class Turn:
    text: str
    prompted_by: str
    stated_at: datetime
    observations: list[str]  # those that were drawn from it


@dataclass
class Conversation:
    speakers: tuple[str, str]
    observations: list[dict[str, str]]  # as lines of an import
    questions: list[tuple[str, set[str]]]  # each with the observations that answer it
    turns: list[Turn]  # of the first speaker


def read_json_lines(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def load_locomo(directory: Path) -> Iterator[Conversation]:
    for sample in json.loads((directory / "locomo" / "conversations.json").read_bytes()):
        conversation, observations, evidence_ids, turns = sample["conversation"], [], [], []
        for name, by_speaker in sample["observation"].items():
            session = name.removesuffix("_observation")
            stated_at = datetime.strptime(
                f"{conversation[f'{session}_date_time']} Z", "%I:%M %p on %d %B, %Y %z"
            )
            for text, turn in chain.from_iterable(by_speaker.values()):
                observations.append({"content": text, "stated_at": stated_at.isoformat()})
                evidence_ids.append((text, set(TURN_ID_PATTERN.findall(str(turn)))))
            for previous, turn in pairwise([{"text": ""}, *conversation[session]]):
                if turn["speaker"] == conversation["speaker_a"]:
                    drawn = [text for text, ids in evidence_ids if turn["dia_id"] in ids]
                    turns.append(Turn(turn["text"], previous["text"], stated_at, drawn))
        questions = []
        for question in sample["qa"]:
            evidence = set(TURN_ID_PATTERN.findall(str(question["evidence"])))
            if question["category"] <= 4 and (
                answers := {text for text, ids in evidence_ids if ids & evidence}
            ):
                questions.append((question["question"], answers))
        yield Conversation(
            (conversation["speaker_a"], conversation["speaker_b"]), observations, questions, turns
        )


def load_impersonal_messages() -> list[str]:
    _, *lines = (Path(__file__).with_name("data") / "impersonal.txt").read_text("utf-8").splitlines()
    return lines
