"""Cheap filters that spare the relation classifier the pairs that are clearly unrelated."""

import numpy as np

from inference.judge import Pair
from inference.keywords import extract_keywords
from inference.local.embeddings import embed_texts
from inference.local.labels import TOPICS
from inference.topics import get_topics, predict_topics
from inference.verification import get_names, split_words

MIN_COSINE_SIMILARITY = 0.22
TOPIC_WEIGHT, KEYWORD_WEIGHT = 0.35, 0.15
MIN_RELATEDNESS = 0.45
IS_SPECIFIC_TOPIC = np.array([topic != "other" for topic in TOPICS])


def compute_relatedness(existing: str, new: str) -> float:
    """The cosine similarity, plus bonuses for the overlap of the topics and for a shared keyword."""
    existing_vector, new_vector = embed_texts([existing, new])
    topic_overlap = np.sqrt(np.multiply(*predict_topics([existing, new]))) @ IS_SPECIFIC_TOPIC
    shares_keyword = bool(extract_keywords(existing) & extract_keywords(new))
    return float(
        existing_vector @ new_vector + TOPIC_WEIGHT * topic_overlap + KEYWORD_WEIGHT * shares_keyword
    )


def has_shared_name(existing: str, new: str) -> bool:
    return any(
        get_names(first) & set(split_words(second.lower()))
        for first, second in ((existing, new), (new, existing))
    )


def is_comparable(pair: Pair) -> bool:
    """A missed change to a truth costs most, so a shared topic or keyword, or a low similarity, suffices."""
    existing, new = pair.existing.text, pair.new.text
    if not pair.existing.is_truth or pair.new.is_truth or pair.agreement_only:
        return compute_relatedness(existing, new) >= MIN_RELATEDNESS or has_shared_name(existing, new)
    existing_topics, new_topics = get_topics([existing, new])
    existing_vector, new_vector = embed_texts([existing, new])
    return bool(
        set(existing_topics) & set(new_topics)
        or extract_keywords(existing) & extract_keywords(new)
        or existing_vector @ new_vector >= MIN_COSINE_SIMILARITY
    )
