"""The span tagger: which words of a message are sincere, worth keeping, pasted, fictional or private."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from inference.local.caching import cache_batch
from inference.local.labels import (
    BOUNDARIES,
    BOUNDARY_COLUMNS,
    KEPT_LABELS,
    LABEL_COLUMNS,
    LABELS,
    LASTING_LABELS,
    TOPICS,
)
from inference.local.runtime import ENCODER, FloatArray, Session, compute_softmax
from inference.local.windows import Word, build_windows
from inference.topics import predict_topics

Conversation = Sequence[tuple[str, str]]

KEPT = "kept"
STATES = (KEPT, *LABELS[len(KEPT_LABELS) :])
CLAUSE_ENDINGS = '.,;:!?)]>}"”\n '  # a word that ends in a space is a line break
# Added to each state's log-probability: a missed fact costs more than a trivial memory.
STATE_BIASES = np.array([1.5, 0, 0.7, 1.0, 0.3])
# A missed allergy, condition or medicine costs more than any other missed fact.
HEALTH_BIAS = 2.7
VITAL_TOPIC_INDEXES = [TOPICS.index(name) for name in ("allergy", "condition", "medication")]
# A false fact costs most, so a kept span with this probability of being insincere is treated as fiction.
MAX_INSINCERITY, MAX_INSINCERITY_NEAR_FICTION = 0.33, 0.1
# The cost of a change of state, and the probability needed to start a new span, between and within clauses.
CLAUSE_SWITCH_PENALTY, WORD_SWITCH_PENALTY = 1.0, 5.0
CLAUSE_START_PROBABILITY, WORD_START_PROBABILITY = 0.7, 0.85
MIN_SPAN_WORDS = 3  # a shorter part is not split from the kept words next to it
MAX_GAP_LENGTH = 100  # characters between two words of a span; the untagged middle of a message is longer


@dataclass(frozen=True)
class Span:
    start: int
    end: int
    state: str
    dependence: str
    labels: dict[str, float]

    @property
    def label(self) -> str:
        """The likeliest kept label. Lasting labels are summed first, because they overlap."""
        passing = {name: self.labels[name] for name in KEPT_LABELS if name not in LASTING_LABELS}
        names = LASTING_LABELS if self.lasting_probability > sum(passing.values()) else tuple(passing)
        return max(names, key=self.labels.__getitem__)

    @property
    def lasting_probability(self) -> float:
        return sum(self.labels[name] for name in LASTING_LABELS)

    @property
    def insincerity(self) -> float:
        return self.labels["foreign"] + self.labels["fiction"] + self.labels["private"]


@cache
def load_session() -> Session:
    return Session("tagger", ENCODER)


def find_best_path(emissions: FloatArray, switch_penalties: NDArray[np.float64]) -> list[int]:
    """Viterbi decoding. `switch_penalties[i]` applies to a change of state before word `i`."""
    switches = 1 - np.eye(len(STATES))
    scores, backpointers = emissions[0], []
    for emission, penalty in zip(emissions[1:], switch_penalties[1:], strict=True):
        candidates = scores - penalty * switches
        backpointers.append(candidates.argmax(axis=1))
        scores = candidates.max(axis=1) + emission
    path = [int(scores.argmax())]
    for pointers in reversed(backpointers):
        path.append(int(pointers[path[-1]]))
    return path[::-1]


def compute_emissions(probabilities: FloatArray) -> FloatArray:
    kept_count = len(KEPT_LABELS)
    merged = np.column_stack([probabilities[:, :kept_count].sum(axis=1), probabilities[:, kept_count:]])
    emissions: FloatArray = np.log(merged + 1e-6) + STATE_BIASES
    return emissions


def compute_health_biases(
    text: str, words: Sequence[Word], starts_clause: Sequence[bool]
) -> NDArray[np.float64]:
    """Return a bias toward keeping each word, by the probability that its clause is about health."""
    bounds = list(pairwise([*np.flatnonzero(starts_clause), len(words)]))
    topics = predict_topics([text[words[start].start : words[end - 1].end] for start, end in bounds])
    biases = [HEALTH_BIAS * row[VITAL_TOPIC_INDEXES].sum() for row in topics]
    return np.repeat(biases, [end - start for start, end in bounds])


def decode_spans(text: str, words: Sequence[Word], logits: FloatArray) -> Iterator[Span]:
    """Partition `words` into spans of one state each."""
    starts_clause = [True, *(text[word.end - 1] in CLAUSE_ENDINGS for word in words[:-1])]
    labels = compute_softmax(logits[:, LABEL_COLUMNS])
    penalties = np.where(starts_clause, CLAUSE_SWITCH_PENALTY, WORD_SWITCH_PENALTY)
    emissions = compute_emissions(labels)
    emissions[:, STATES.index("none")] -= compute_health_biases(text, words, starts_clause)
    states = [STATES[index] for index in find_best_path(emissions, penalties)]
    thresholds = np.where(starts_clause, CLAUSE_START_PROBABILITY, WORD_START_PROBABILITY)
    starts_span = compute_softmax(logits[:, BOUNDARY_COLUMNS])[:, BOUNDARIES.index("")] > thresholds
    starts = [0]
    for index in range(1, len(words)):
        has_gap = words[index].start - words[index - 1].end > MAX_GAP_LENGTH
        is_long_enough = (
            index - starts[-1] >= MIN_SPAN_WORDS
            and states[index : index + MIN_SPAN_WORDS] == [KEPT] * MIN_SPAN_WORDS
        )
        if has_gap or states[index] != states[index - 1] or (starts_span[index] and is_long_enough):
            starts.append(index)
    for start, end in pairwise([*starts, len(words)]):
        dependence = BOUNDARIES[1 + int(logits[start, BOUNDARY_COLUMNS][1:].argmax())]
        mean_labels = dict(zip(LABELS, labels[start:end].mean(axis=0).tolist(), strict=True))
        yield Span(words[start].start, words[end - 1].end, states[start], dependence, mean_labels)


def reject_doubtful_spans(messages: dict[int, list[Span]]) -> dict[int, list[Span]]:
    """Treat a kept span as fiction if it may be insincere. Fiction in the conversation lowers the limit."""
    has_fiction = any(span.state == "fiction" for spans in messages.values() for span in spans)
    limit = MAX_INSINCERITY_NEAR_FICTION if has_fiction else MAX_INSINCERITY
    return {
        index: [
            replace(span, state="fiction") if span.state == KEPT and span.insincerity > limit else span
            for span in spans
        ]
        for index, spans in messages.items()
    }


def compute_word_logits(
    conversations: Sequence[tuple[Conversation, Collection[int]]],
) -> list[dict[int, tuple[list[Word], FloatArray]]]:
    """For each conversation, map the requested message indexes to their words and logits."""
    windows = [(index, window) for index, each in enumerate(conversations) for window in build_windows(*each)]
    outputs = load_session().encode([window.token_ids for _, window in windows])
    tagged: list[dict[int, list[tuple[Word, FloatArray]]]] = [defaultdict(list) for _ in conversations]
    for (index, window), logits in zip(windows, outputs, strict=True):
        for token_index, word in window.words:
            tagged[index][word.message_index].append((word, logits[token_index]))
    return [
        {
            index: ([word for word, _ in rows], np.array([row for _, row in rows]))
            for index, rows in each.items()
        }
        for each in tagged
    ]


def tag_conversations(
    conversations: Sequence[tuple[Conversation, Collection[int]]],
) -> list[dict[int, list[Span]]]:
    """For each `(messages, indexes)`, map those indexes to their spans."""
    return [
        reject_doubtful_spans(
            {index: list(decode_spans(messages[index][0], *words)) for index, words in tagged.items()}
        )
        for (messages, _), tagged in zip(conversations, compute_word_logits(conversations), strict=True)
    ]


@cache_batch
def tag_statements(texts: Sequence[str]) -> list[list[Span]]:
    """Tag memories or truths, each as a conversation of one message."""
    return [each.get(0, []) for each in tag_conversations([([(text, "")], [0]) for text in texts])]
