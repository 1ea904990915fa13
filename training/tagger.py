"""Fit the span tagger."""

from collections.abc import Iterator
from dataclasses import replace
from random import Random

import torch

from inference.local.labels import (
    BOUNDARIES,
    BOUNDARY_COLUMNS,
    KEPT_LABELS,
    LABEL_COLUMNS,
    LABELS,
    LASTING_LABELS,
)
from inference.local.windows import MAX_TOKENS, Word, build_windows
from training.adapters import pad_sequences, train_model
from training.dataset import LabelledMessage, LabelledSpan, read_conversations, read_kept_spans
from training.encoder import AdaptedEncoder

IGNORED = -100
Conversation = list[LabelledMessage]
Target = tuple[int, int]  # label and boundary
SINGLE_STATEMENT_COUNT = 700
FACT_COUNT = 250
JOINED_SHARE = 0.35


def get_target(word: Word, message: LabelledMessage) -> Target:
    for span in message.spans:
        if word.start < span.end and span.start < word.end:
            if span.label not in KEPT_LABELS:
                return LABELS.index(span.label), IGNORED
            boundary = span.dependence if word.start <= span.start else "inside"
            return LABELS.index(span.label), BOUNDARIES.index(boundary)
    return LABELS.index("none"), IGNORED


def derive_fact_messages(random: Random) -> Iterator[list[LabelledMessage]]:
    """Generated facts are tagged too, to tell whether they last."""
    spans = [span for span in read_kept_spans() if len(span.facts) == 1 and span.label in LASTING_LABELS]
    for span in random.sample(spans, FACT_COUNT):
        [fact] = span.facts
        yield [LabelledMessage(fact, "", [LabelledSpan(0, len(fact), "", span.label, span.topic, [], fact)])]


def join_conversations(conversations: list[Conversation], random: Random) -> Iterator[Conversation]:
    """Join some sincere conversations, because people change the subject without starting a new one."""
    previous: Conversation = []
    for messages in random.sample(conversations, len(conversations)):
        sincere = all(span.label in KEPT_LABELS for message in messages for span in message.spans)
        if not sincere or len(messages) > 1 or random.random() > JOINED_SHARE:
            yield messages
        elif previous:
            yield [*previous, *messages]
            previous = []
        else:
            previous = messages


def load_examples(random: Random) -> list[tuple[list[int], list[Target]]]:
    conversations = [*read_conversations(), *derive_fact_messages(random)]
    # statements.txt has short, tidy sentences only, so each epoch takes a sample of it.
    statements = list(read_conversations("statements"))
    unused = {
        messages[0].text for messages in random.sample(statements, len(statements) - SINGLE_STATEMENT_COUNT)
    }
    examples = []
    for messages in join_conversations(
        [each for each in conversations if each[0].text not in unused], random
    ):
        if random.random() < 0.15 and all(len(each.text.lower()) == len(each.text) for each in messages):
            messages = [replace(message, text=message.text.lower()) for message in messages]
        for window in build_windows(
            [(each.text, each.prompted_by) for each in messages], range(len(messages))
        ):
            targets = [(IGNORED, IGNORED)] * len(window.token_ids)
            for index, word in window.words:
                targets[index] = get_target(word, messages[word.message_index])
            examples.append((window.token_ids, targets))
    return examples


def fit(epoch_count: int = 5) -> None:
    model = AdaptedEncoder(BOUNDARY_COLUMNS.stop, MAX_TOKENS, rank=16, pooled=False)

    def compute_loss(token_ids: torch.Tensor, targets: list[list[Target]]) -> torch.Tensor:
        logits = model.compute_logits(token_ids).flatten(0, 1)
        expected = pad_sequences(targets, IGNORED).flatten(0, 1)
        label_loss, boundary_loss = (
            torch.nn.functional.cross_entropy(logits[:, columns], expected[:, index], reduction="sum")
            for index, columns in enumerate((LABEL_COLUMNS, BOUNDARY_COLUMNS))
        )
        return (label_loss + 0.5 * boundary_loss) / (expected[:, 0] != IGNORED).sum()

    train_model(
        "tagger",
        model,
        load_examples,
        compute_loss,
        epoch_count=epoch_count,
        learning_rate=1.6e-3,
        batch_tokens=400,
    )
    model.export("tagger")
