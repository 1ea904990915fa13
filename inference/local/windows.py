"""Splitting a conversation into token windows for the span tagger."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from inference.local.runtime import ENCODER

MAX_TOKENS = 256  # a window with a single long chunk and full context can exceed it slightly
CHUNK_TOKENS = 150  # a longer message is tagged in several windows
MAX_CHUNK_COUNT = 12  # per message; the middle of a longer one is not tagged
MAX_WORD_TOKENS = 6
PROMPT_TOKENS = 20  # of the assistant's message
CONTEXT_TOKENS = 32  # of a user message that is in a window only as context
WORD = re.compile(r"\S+|\s*\n\s*")
LINE_BREAK = "¶"


@dataclass(frozen=True)
class Word:
    message_index: int
    start: int
    end: int
    token_ids: list[int]


@dataclass(frozen=True)
class Chunk:
    """Consecutive words of one user message. `prefix` holds the role markers and the assistant's message."""

    prefix: list[int]
    words: list[Word]

    @property
    def token_count(self) -> int:
        return len(self.prefix) + sum(len(word.token_ids) for word in self.words)

    def abbreviate(self, from_end: bool = False) -> list[int]:
        token_ids = [token_id for word in self.words for token_id in word.token_ids]
        return self.prefix[-2:] + (token_ids[-CONTEXT_TOKENS:] if from_end else token_ids[:CONTEXT_TOKENS])


@dataclass
class Window:
    token_ids: list[int]
    # The words to tag, each with the index of its first token.
    words: list[tuple[int, Word]] = field(default_factory=list)

    def add_chunk(self, chunk: Chunk) -> None:
        self.token_ids += chunk.prefix
        for word in chunk.words:
            self.words.append((len(self.token_ids), word))
            self.token_ids += word.token_ids


@cache
def load_tokenizer() -> Any:
    return ENCODER.load_tokenizer()


def tokenize(text: str) -> list[int]:
    token_ids: list[int] = load_tokenizer().encode(text, add_special_tokens=False).ids
    return token_ids


def split_chunks(message_index: int, text: str, prompted_by: str) -> list[Chunk]:
    prompt = tokenize(prompted_by)[-PROMPT_TOKENS:]
    chunks = [Chunk((tokenize("[SEP] A") + prompt if prompt else []) + tokenize("[SEP] U"), [])]
    token_count = 0
    for match in WORD.finditer(text):
        token_ids = tokenize(LINE_BREAK if match[0].isspace() else match[0][:100])[
            -1 if match[0].isspace() else 0 :
        ]
        token_ids = token_ids[:MAX_WORD_TOKENS]
        if token_count + len(token_ids) > CHUNK_TOKENS:
            chunks.append(Chunk([], []))
            token_count = 0
        if token_ids:
            chunks[-1].words.append(Word(message_index, *match.span(), token_ids))
            token_count += len(token_ids)
    half = MAX_CHUNK_COUNT // 2
    return chunks if len(chunks) <= MAX_CHUNK_COUNT else chunks[:half] + chunks[-half:]


def build_windows(messages: Sequence[tuple[str, str]], indexes: Collection[int]) -> Iterator[Window]:
    """Cover the `(text, prompted_by)` messages at `indexes`.

    A window starts with the conversation's opening, where a game or a paste is usually announced, and the
    chunks just before its own. It ends with the next chunk, which may retract what it says.
    """
    chunks = [chunk for index, message in enumerate(messages) for chunk in split_chunks(index, *message)]
    chunks = [chunk for chunk in chunks if chunk.words]
    message_indexes = [chunk.words[0].message_index for chunk in chunks]
    position = 0
    while position < len(chunks):
        if message_indexes[position] not in indexes:
            position += 1
            continue
        window = Window(tokenize("[CLS]"))
        message_start = message_indexes.index(message_indexes[position])
        earlier = min(message_start, position - 2)
        for index in sorted({0, earlier, position - 1}):
            if 0 <= index < position:
                window.token_ids += chunks[index].abbreviate(
                    from_end=index == position - 1 > message_start - 1
                )
        while position < len(chunks) and message_indexes[position] in indexes:
            if (
                window.words
                and len(window.token_ids) + chunks[position].token_count > MAX_TOKENS - CONTEXT_TOKENS
            ):
                break
            window.add_chunk(chunks[position])
            position += 1
        if position < len(chunks):
            window.token_ids += chunks[position].abbreviate()
        window.token_ids += tokenize("[SEP]")
        yield window
