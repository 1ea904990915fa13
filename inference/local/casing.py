"""The generator's text encoding: lower-case ASCII words, with a marker token before each capitalized one.

A name then has the same tokens in the input and the output, however it was typed, so the model can copy it.
"""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from anyascii import anyascii

from inference.local.runtime import GENERATOR

TITLE_CASE_TOKEN = 32099
UPPER_CASE_TOKEN = 32098
END_TOKEN = 1
WORD = re.compile(r"[^\W_]+|[£€₹¥]")


@cache
def load_tokenizer() -> Any:
    return GENERATOR.load_tokenizer()


def encode_text(text: str) -> list[int]:
    token_ids = []
    for word in text.replace("\n", " ; ").split():
        word = "".join(character if character in "£€—" else anyascii(character) for character in word)
        if len(word) > 1 and word.isupper():
            token_ids.append(UPPER_CASE_TOKEN)
        elif word[:1].isupper():
            token_ids.append(TITLE_CASE_TOKEN)
        token_ids += load_tokenizer().encode(word.lower(), add_special_tokens=False).ids
    return token_ids


def decode_text(token_ids: Sequence[int], source: str) -> str:
    """Decode `token_ids`, restoring the accents and inner capitals that a word has in `source`."""
    pieces = {TITLE_CASE_TOKEN: "\1", UPPER_CASE_TOKEN: "\2"}
    text = "".join(pieces.get(each) or load_tokenizer().id_to_token(each) or "" for each in token_ids)
    text = re.sub(r"\x01▁?(\w?)", lambda match: f" {match[1].upper()}", text)
    text = re.sub(r"\x02▁?([^\W_]*)", lambda match: f" {match[1].upper()}", text)
    spellings = {
        anyascii(word).lower(): word
        for word in WORD.findall(source)
        if not word.isascii() or not (word[1:].islower() or word.isupper())
    }

    def restore_spelling(match: re.Match[str]) -> str:
        spelling: str = spellings.get(match[0].lower(), match[0])
        return spelling.title() if spelling.islower() and match[0].istitle() else spelling

    return WORD.sub(restore_spelling, " ".join(text.replace("▁", " ").split()))
