"""The tags around recalled text in a prompt. Stored text cannot forge them, and intake strips them."""

import json
import re

OPENING_TAG, CLOSING_TAG = "<iris_memory>", "</iris_memory>"
BLOCK_PATTERN = re.compile(f"{OPENING_TAG}.*?(?:{CLOSING_TAG}|\\Z)", re.DOTALL)
# Control characters, and invisible characters that can reorder or hide text.
INVISIBLE_CHARACTERS = "\0-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e01ef"
SPECIAL_CHARACTER_PATTERN = re.compile(f'[{INVISIBLE_CHARACTERS}<>＜＞﹤﹥"\\\\\u2028\u2029]')
BRACKET_ESCAPES = str.maketrans(dict.fromkeys("<＜﹤", "&lt;") | dict.fromkeys(">＞﹥", "&gt;"))


def quote_text(text: str) -> str:
    """Return `text` as a one-line quoted string, with quotes and angle brackets escaped."""
    if not SPECIAL_CHARACTER_PATTERN.search(text):
        return f'"{text}"'
    visible = re.sub(f"[{INVISIBLE_CHARACTERS}]", "", " ".join(text.split()))
    return json.dumps(visible.translate(BRACKET_ESCAPES), ensure_ascii=False)


def strip_prompt_blocks(text: str) -> str:
    """Remove every complete or truncated `<iris_memory>` block from `text`."""
    return BLOCK_PATTERN.sub("", text)
