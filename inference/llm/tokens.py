"""Token counts without the model's tokenizer, which a server does not expose in a portable way."""

import json
import re

# Tokenizers merge a few lower-case letters, but often give each digit and punctuation mark its own token.
TOKEN_PATTERN = re.compile(r"[A-Za-z][a-z]{0,3}|[!-~]|\s{2,4}")


def serialize_json(value: object) -> str:
    """As JSON strings, stored texts cannot close their own block."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def estimate_tokens(text: str) -> int:
    """Overestimate the token count. A non-ASCII character counts once per UTF-8 continuation byte."""
    return len(TOKEN_PATTERN.findall(text)) + len(text.encode(errors="replace")) - len(text)


def estimate_json_tokens(value: object) -> int:
    return estimate_tokens(serialize_json(value))
