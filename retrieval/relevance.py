"""Whether a message is about anything that is stored, or is small talk or an impersonal task."""

import math
import re

import numpy as np
from django.conf import settings

from inference.impersonal import predict_impersonal
from inference.keywords import extract_keywords
from retrieval.query import Query

MIN_ITEM_SCORE = 0.1
MIN_SMALL_TALK = 0.4
# The threshold falls as `MessageFeatures.personal` rises, and is lowest for a message about the owner.
PERSONAL_LEVELS, THRESHOLDS, OWNER_THRESHOLD = (0.3, 0.8, 0.97), (0.7, 0.6, 0.25), 0.15
IMPERSONAL_LEVELS, IMPERSONAL_THRESHOLDS = (0.15, 0.4, 0.7), (0, 0.7, 1)
LOOKUP_THRESHOLD, MIN_TOPIC_PERSONAL = 0.4, 0.4
FIRST_PERSON_PATTERN = re.compile(
    r"\b(?:i|im|ive|my|mine|myself|(?<!do )we|our|(?<!tell )(?<!give )(?<!show )(?<!help )me)\b",
    re.IGNORECASE,
)


def get_match_threshold(query: Query, owner_name: str) -> float:
    """Return the score that the best memory or message must reach for any of them to be recalled."""
    small_talk, task = predict_impersonal(settings.IRIS_EMBEDDING_MODEL, query.features.vector)
    is_in_latin = not any(map(str.isalpha, query.text)) or re.search("[a-z]", query.text, re.IGNORECASE)
    if small_talk >= MIN_SMALL_TALK and is_in_latin:
        return math.inf  # it matches the person's earlier small talk closely, whatever the threshold
    first_name = owner_name.split()[0]
    names_owner = first_name.isalpha() and not query.keywords.isdisjoint(extract_keywords(first_name))
    if names_owner or query.is_period_over or FIRST_PERSON_PATTERN.search(query.text):
        return OWNER_THRESHOLD
    threshold = max(
        float(np.interp(query.features.personal, PERSONAL_LEVELS, THRESHOLDS)),
        float(np.interp(small_talk + task, IMPERSONAL_LEVELS, IMPERSONAL_THRESHOLDS)),
    )
    # The examples are English sentences, so they say little about a bare topic or another script.
    word_count = len(query.text.split())
    is_topic = word_count == 1 or (word_count == 2 and query.features.personal >= MIN_TOPIC_PERSONAL)
    return min(threshold, LOOKUP_THRESHOLD) if is_topic or not is_in_latin else threshold
