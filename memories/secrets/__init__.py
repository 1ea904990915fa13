"""Masking keys, tokens, passwords and card numbers, in time linear in the length of the text.

Every repetition in these patterns is bounded or possessive, and the number of passes is constant.
"""

from memories.secrets.formats import mask_known_formats
from memories.secrets.labels import mask_labeled_secrets
from memories.secrets.layouts import mask_following_lines, mask_table_cells
from memories.secrets.logins import mask_login_pairs
from memories.secrets.vocabulary import LABEL_PREFILTER, MASK

__all__ = ["MASK", "mask_secrets"]

# A mask changes the context of its neighbours, so a pass can expose another secret.
MAX_PASSES = 4


def mask_secrets(text: str) -> str:
    """Replace each secret with MASK. Idempotent, unless a chain of labels needs more than MAX_PASSES."""
    masked = normalized = text.replace("\xa0", " ")
    for _ in range(MAX_PASSES):
        previous, masked = masked, mask_once(masked)
        if masked == previous:
            break
    return text if masked == normalized else masked


def mask_once(text: str) -> str:
    text = mask_login_pairs(mask_known_formats(text))
    if LABEL_PREFILTER.search(text.lower()):
        text = mask_labeled_secrets(mask_following_lines(mask_table_cells(text)))
    return text
