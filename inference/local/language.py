"""Detecting English, the only language that the local models read."""

import re

from cachetools import cached

from inference.keywords import STOP_WORDS
from inference.local.caching import create_cache, lock

SAMPLE_LENGTH = 2000
# The log-likelihood by which another language must lead. A name or a drug alone gives a small lead.
FOREIGN_MARGIN = 12
# A text with this share of common English words is English, whatever it quotes.
COMMON_WORD_SHARE = 0.3


@cached(create_cache(4096), lock=lock)
def is_english(text: str) -> bool:
    import py3langid

    words = re.findall(r"[^\W\d_]+", text[:SAMPLE_LENGTH].lower())
    if sum(word in STOP_WORDS and len(word) > 1 for word in words) >= COMMON_WORD_SHARE * len(words):
        return True
    scores = dict(py3langid.rank(text[:SAMPLE_LENGTH].encode(errors="ignore")))
    return bool(max(scores.values()) - scores["en"] < FOREIGN_MARGIN)
