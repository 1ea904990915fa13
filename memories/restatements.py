"""Recognizing an erased or deleted fact in other words, without a judge."""

from collections.abc import Sequence

import numpy as np
from django.conf import settings
from numpy.typing import NDArray

from inference.embedder import load_embedder
from inference.keywords import extract_keywords

KEYWORD_WEIGHT = 0.15
# Of the cosine similarity plus KEYWORD_WEIGHT times the share of the fact's keywords that the text has.
MIN_RESTATEMENT_SCORE = 0.5


def match_restatements(texts: Sequence[str], facts: Sequence[str]) -> NDArray[np.bool_]:
    """Return a matrix whose item [i, j] says whether `texts[i]` probably states `facts[j]`."""
    if not texts or not facts:
        return np.zeros((len(texts), len(facts)), np.bool_)
    vectors = load_embedder(settings.IRIS_EMBEDDING_MODEL)([*texts, *facts])
    fact_keywords = [extract_keywords(fact) for fact in facts]
    shares = np.array(
        [
            [len(keywords & text_keywords) / max(1, len(keywords)) for keywords in fact_keywords]
            for text_keywords in map(extract_keywords, texts)
        ]
    )
    scores = vectors[: len(texts)] @ vectors[len(texts) :].T + KEYWORD_WEIGHT * shares
    # An English embedder finds all texts in another script similar, so those must share half the keywords.
    is_other_script = np.array([sum(map(str.isascii, text)) < len(text) / 2 for text in texts])
    matches: NDArray[np.bool_] = (scores >= MIN_RESTATEMENT_SCORE) & (
        ~is_other_script[:, None] | (shares >= 0.5)
    )
    return matches
