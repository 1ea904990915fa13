"""Fits passages and their conversation context into an extraction request."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import pairwise

from inference.judge import Passage
from inference.llm.tokens import estimate_json_tokens

# An assistant message can be pages long; the question that the person answers is at its end.
MAX_PROMPTED_BY_LENGTH = 600
# A context message keeps its start and end, which is where a request frames pasted text.
MAX_CONTEXT_LENGTH = 800
SHORT_CONTEXT_LENGTH = 200

Conversation = tuple[Passage, ...]
Entry = dict[str, object]


def get_conversation(passage: Passage) -> Conversation:
    return (*passage.before, Passage(passage.text, passage.prompted_by), *passage.after)


def remove_context(passage: Passage, texts: Collection[str]) -> Passage:
    """Return `passage` without the context messages whose text is in `texts`."""
    return replace(
        passage,
        before=tuple(message for message in passage.before if message.text not in texts),
        after=tuple(message for message in passage.after if message.text not in texts),
    )


def split_passage(passage: Passage, max_tokens: int) -> list[Passage]:
    """Split a passage longer than `max_tokens` into chunks. The rest of its text is each chunk's context."""
    text = passage.text
    chunks = []
    for start, end in pairwise([0, *_find_chunk_ends(text, 0, len(text), max_tokens)]):
        head = (Passage(text[:start], passage.prompted_by),) if start else ()
        tail = (Passage(text[end:]),) if end < len(text) else ()
        prompted_by = "" if start else passage.prompted_by
        chunks.append(Passage(text[start:end], prompted_by, passage.before + head, tail + passage.after))
    return chunks


def _find_chunk_ends(text: str, start: int, end: int, max_tokens: int) -> list[int]:
    if estimate_json_tokens(text[start:end]) <= max_tokens:
        return [end]
    quarter = (end - start) // 4
    boundaries = (text.find(separator, start + quarter, end - quarter) + 1 for separator in ("\n", ". ", " "))
    middle = next(filter(None, boundaries), (start + end) // 2)
    return _find_chunk_ends(text, start, middle, max_tokens) + _find_chunk_ends(text, middle, end, max_tokens)


def serialize_conversations(passages: Mapping[int, Passage], max_tokens: int) -> list[list[Entry]]:
    """List each conversation once: its passages with their ids, and as much context as fits `max_tokens`."""
    entries: dict[Conversation, dict[int, Entry]] = {}
    for passage_id, passage in passages.items():
        entry = {"id": passage_id, "text": passage.text}
        entries.setdefault(get_conversation(passage), {})[len(passage.before)] = entry

    # (priority, message, the entries of its conversation, its index there)
    additions = [
        (_get_priority(index, targets.keys()), message, targets, index)
        for conversation, targets in entries.items()
        for index, message in enumerate(conversation)
    ]
    additions.sort(key=lambda addition: addition[0])
    available_tokens = max_tokens - estimate_json_tokens(
        [[*targets.values()] for targets in entries.values()]
    )
    # Every message gets a short entry before any gets a long one.
    for max_length in (SHORT_CONTEXT_LENGTH, MAX_CONTEXT_LENGTH):
        for _, message, targets, index in additions:
            previous = targets.get(index, {})
            entry = _serialize_message(message, previous.get("id"), max_length)
            added_tokens = estimate_json_tokens(entry) - estimate_json_tokens(previous) + 3
            if entry != previous and added_tokens <= available_tokens:
                targets[index] = entry
                available_tokens -= added_tokens
    return [[targets[index] for index in sorted(targets)] for targets in entries.values()]


def _get_priority(index: int, passage_indexes: Collection[int]) -> int:
    """Return the distance to the nearest passage. The opening, which can set up a game, is adjacent."""
    distance = min(abs(index - passage_index) for passage_index in passage_indexes)
    return distance if index else min(distance, 1)


def _serialize_message(message: Passage, passage_id: object, max_length: int) -> Entry:
    text = message.text
    if passage_id is None and len(text) > max_length:
        text = f"{text[: max_length // 2]} […] {text[-max_length // 2 :]}"
    prompted_by = message.prompted_by[-min(max_length, MAX_PROMPTED_BY_LENGTH) :]
    entry = {"id": passage_id, "prompted_by": prompted_by or None, "text": text}
    return {key: value for key, value in entry.items() if value is not None}
