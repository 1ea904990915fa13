"""Parsers for the example files. examples/README.md defines the formats."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from inference.local.labels import KEPT_LABELS, LABELS, TOPIC_CATEGORIES
from inference.local.quotes import get_last_sentence, join_context
from inference.local.relations import RelationScores

EXAMPLES_DIRECTORY = Path(__file__).parent / "examples"
SPAN = re.compile(r"<<([?^]?)(\w+)(?: (\w+))?: ?(.*?)(?: => (.*?))?>>(?!>)", re.DOTALL)
ROLE = re.compile(r"^([UA]): ?", re.MULTILINE)


@dataclass(frozen=True)
class LabelledSpan:
    start: int
    end: int
    dependence: str
    label: str
    topic: str | None
    facts: list[str]
    statement: str  # the span's text, after the context that it depends on


@dataclass
class LabelledMessage:
    text: str
    prompted_by: str
    spans: list[LabelledSpan] = field(default_factory=list)


@dataclass(frozen=True)
class LabelledPair:
    existing: str
    new: str
    relation: str
    revision: str = ""


def parse_conversation(source: str) -> list[LabelledMessage]:
    messages: list[LabelledMessage] = []
    prompted_by = antecedent = ""
    _, *parts = ROLE.split(source)
    for role, body in zip(parts[::2], map(str.strip, parts[1::2]), strict=True):
        if role == "A":
            prompted_by = body
            continue
        message, position = LabelledMessage("", prompted_by), 0
        for match in SPAN.finditer(body):
            dependence, label, topic, quote, facts = match.groups()
            if label not in LABELS or (topic and topic not in TOPIC_CATEGORIES):
                raise ValueError(f"Unknown label or topic in {match[0]!r}.")
            message.text += body[position : match.start()] + quote
            position = match.end()
            context = {"?": get_last_sentence(prompted_by), "^": antecedent}.get(dependence, "")
            message.spans.append(
                LabelledSpan(
                    len(message.text) - len(quote),
                    len(message.text),
                    dependence,
                    label,
                    topic,
                    facts.split("; ") if facts else [],
                    join_context(context, quote),
                )
            )
            if label in KEPT_LABELS and dependence != "^":
                antecedent = message.spans[-1].statement
        message.text += body[position:]
        messages.append(message)
        prompted_by = ""
    return messages


def read_conversations(pattern: str = "*") -> Iterator[list[LabelledMessage]]:
    for path in sorted(EXAMPLES_DIRECTORY.glob(f"conversations/{pattern}.txt")):
        for source in re.split(r"^#$", path.read_text("utf-8"), flags=re.MULTILINE):
            if messages := parse_conversation(source):
                yield messages


def read_kept_spans() -> list[LabelledSpan]:
    """Return the kept spans that are labelled with a topic, and therefore with their facts."""
    messages = (message for conversation in read_conversations() for message in conversation)
    return [
        span for message in messages for span in message.spans if span.label in KEPT_LABELS and span.topic
    ]


def read_pairs(pattern: str = "*") -> Iterator[LabelledPair]:
    for path in sorted(EXAMPLES_DIRECTORY.glob(f"pairs/{pattern}.txt")):
        existing = ""
        for line in filter(None, path.read_text("utf-8").splitlines()):
            if line.startswith("= "):
                existing = line[2:]
                continue
            relation, _, rest = line.partition(": ")
            if relation not in RelationScores._fields:
                raise ValueError(f"Unknown relation in {path.name}: {line!r}.")
            new, _, revision = rest.partition(" => ")
            yield LabelledPair(existing, new, relation, revision)
