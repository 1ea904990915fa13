"""Fit the relation classifier."""

from collections import defaultdict
from collections.abc import Iterator
from random import Random

import torch

from inference.keywords import extract_keywords
from inference.local.relations import MAX_TOKENS, RelationScores, tokenize_pair
from training.adapters import train_model
from training.dataset import LabelledPair, read_kept_spans, read_pairs
from training.encoder import AdaptedEncoder

ENTAILMENT = "entailment"
# The classes that count as correct for each label. A derived pair may fix only a set of them.
ACCEPTED_CLASSES = {
    **{name: [name] for name in RelationScores._fields},
    ENTAILMENT: ["same", "confirms", "refines"],
    "no entailment": ["supersedes", "contradicts", "unrelated"],
}
SAMPLE_SIZE = 1500
LABEL_SMOOTHING = 0.02


def derive_span_pairs(random: Random) -> Iterator[LabelledPair]:
    """A span entails its own facts, and not the facts of another span on the same topic."""
    spans = [span for span in read_kept_spans() if span.facts]
    facts_by_topic = defaultdict(list)
    for span in spans:
        facts_by_topic[span.topic] += span.facts
    for span in random.sample(spans, min(SAMPLE_SIZE, len(spans))):
        fact = random.choice(span.facts).replace("Is now", "Is").removeprefix("Now ")
        yield LabelledPair(fact[0].upper() + fact[1:], span.statement, ENTAILMENT)
        known = extract_keywords(" ".join([span.statement, *span.facts]))
        candidates = [
            (extract_keywords(other), other) for other in random.choices(facts_by_topic[span.topic], k=6)
        ]
        # The hardest negative shares the most keywords while adding at least two of its own.
        candidates = [(len(words & known), other) for words, other in candidates if len(words - known) > 1]
        if candidates and random.random() < 0.6:
            yield LabelledPair(max(candidates)[1], span.statement, "no entailment")


def derive_revision_pairs(pairs: list[LabelledPair], random: Random) -> Iterator[LabelledPair]:
    """A statement entails its revised fact, and a refinement entails what it refines."""
    revised = [pair for pair in pairs if pair.revision]
    for pair in random.sample(revised, min(SAMPLE_SIZE // 2, len(revised))):
        if pair.relation == "refines":
            yield LabelledPair(pair.existing, pair.revision, "refines")
            yield LabelledPair(pair.revision, pair.existing, "confirms")
        else:
            yield LabelledPair(pair.revision, pair.new, ENTAILMENT)


def derive_random_pairs(pairs: list[LabelledPair], random: Random) -> Iterator[LabelledPair]:
    """An oblique statement confirms its own fact, and not an arbitrary one that shares no keyword with it."""
    spans = [span for span in read_kept_spans() if span.facts]
    statements = [span.statement for span in spans] + [
        pair.new for pair in pairs if pair.relation == "confirms"
    ]
    for span, statement in zip(
        random.sample(spans, SAMPLE_SIZE), random.sample(statements, SAMPLE_SIZE), strict=True
    ):
        if not extract_keywords(" ".join([span.statement, *span.facts])) & extract_keywords(statement):
            yield LabelledPair(random.choice([span.statement, *span.facts * 2]), statement, "unrelated")


def load_examples(random: Random) -> list[tuple[list[int], list[bool]]]:
    pairs = [*read_pairs(), *read_pairs("hard*")]  # the hard pairs count twice
    pairs += [
        *derive_span_pairs(random),
        *derive_revision_pairs(pairs, random),
        *derive_random_pairs(pairs, random),
    ]
    return [
        (
            tokenize_pair(pair.existing, pair.new),
            [name in ACCEPTED_CLASSES[pair.relation] for name in RelationScores._fields],
        )
        for pair in pairs
    ]


def fit(epoch_count: int = 4) -> None:
    model = AdaptedEncoder(len(RelationScores._fields), MAX_TOKENS, rank=12, pooled=True)

    def compute_loss(token_ids: torch.Tensor, targets: list[list[bool]]) -> torch.Tensor:
        log_probabilities = model.compute_logits(token_ids).log_softmax(dim=1)
        accepted = log_probabilities.masked_fill(~torch.tensor(targets), -torch.inf).logsumexp(dim=1)
        return -(accepted.mean() + LABEL_SMOOTHING * log_probabilities.mean())

    train_model(
        "relations",
        model,
        load_examples,
        compute_loss,
        epoch_count=epoch_count,
        learning_rate=1.5e-3,
        batch_tokens=512,
    )
    model.export("relations")
