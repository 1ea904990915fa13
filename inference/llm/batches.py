"""Splits items into batches, and bisects a failing batch to isolate the item that causes the failure."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar, cast

from inference.judge import Claim, Failure, Pair, Passage
from inference.llm.tokens import estimate_json_tokens
from inference.llm.transport import InvalidResponseError

Item = TypeVar("Item", bound=Pair | Claim | Passage)
Answer = TypeVar("Answer")

MAX_ITEMS = 60  # memories or messages
MAX_COMPARISON_ITEMS = 250  # most comparisons find nothing, so their answers are short
ENTRY_TOKENS = 35  # the keys, id and category around a text
PAIR_TOKENS = 4  # one id in `existing_ids`
# Calls per batch: enough to isolate several bad items among MAX_ITEMS.
MAX_CALLS = 32


@dataclass(frozen=True)
class BatchLimits:
    max_items: int
    max_tokens: int


def run_batches(
    items: Sequence[Item], request_answers: Callable[[list[Item]], Mapping[Item, Answer]], limits: BatchLimits
) -> list[Answer | Failure]:
    """Return one result per item. `request_answers` makes one call and returns only its valid answers."""
    results: dict[Item, Answer | Failure] = {}
    for batch in _split_batches(items, limits):
        results.update(_run_with_bisection(batch, request_answers))
    return [results[item] for item in items]


def _get_texts(item: Item) -> set[str]:
    return {item.existing.text, item.new.text} if isinstance(item, Pair) else {item.text}


def _split_batches(items: Iterable[Item], limits: BatchLimits) -> Iterator[list[Item]]:
    # The pairs of one new claim are adjacent, and count as one item.
    groups: dict[object, list[Item]] = {}
    for item in dict.fromkeys(items):
        groups.setdefault(item.new if isinstance(item, Pair) else item, []).append(item)

    batch: list[Item] = []
    batch_keys: set[object] = set()
    listed: set[object] = set()
    token_count = 0
    for key, group in groups.items():
        for item in group:
            entries = (item.existing, item.new) if isinstance(item, Pair) else (item,)
            is_full = key not in batch_keys and len(batch_keys) == limits.max_items
            if batch and (is_full or token_count + _estimate_new_tokens(entries, listed) > limits.max_tokens):
                yield batch
                batch, batch_keys, listed, token_count = [], set(), set(), 0
            token_count += _estimate_new_tokens(entries, listed)
            batch.append(item)
            batch_keys.add(key)
            listed.update(entries)
    if batch:
        yield batch


def _estimate_new_tokens(entries: Iterable[Claim | Passage], listed: set[object]) -> int:
    """A request lists each claim once, however many pairs it is in."""
    new_entries = (entry for entry in entries if entry not in listed)
    return PAIR_TOKENS + sum(ENTRY_TOKENS + estimate_json_tokens(entry.text) for entry in new_entries)


def _run_with_bisection(
    batch: list[Item], request_answers: Callable[[list[Item]], Mapping[Item, Answer]]
) -> dict[Item, Answer | Failure]:
    """Bisect a failing request until the failing text is isolated, then request the rest without it.

    A failure is attributed to a text rather than an item, because one text can be in hundreds of pairs.
    """
    answers: dict[Item, Answer] = {}
    answered_texts: set[str] = set()
    failing_texts: set[str] = set()
    reason = "The model's answer was missing or invalid."
    stack = [batch]
    call_count = 0
    while stack and call_count < MAX_CALLS:
        if not (items := [item for item in stack.pop() if not _get_texts(item) & failing_texts]):
            continue
        call_count += 1
        try:
            valid_answers = request_answers(items)
        except InvalidResponseError as error:
            reason, valid_answers = str(error), {}
        answers.update(valid_answers)
        answered_texts.update(text for item in valid_answers for text in _get_texts(item))
        remaining = [item for item in items if item not in valid_answers]
        unanswered_texts = {text for item in remaining for text in _get_texts(item)} - answered_texts
        if valid_answers:
            stack.append(remaining)
        elif len(unanswered_texts) == 1:
            failing_texts |= unanswered_texts
            stack.append(remaining)
        elif len(remaining) > 1:
            stack += [remaining[len(remaining) // 2 :], remaining[: len(remaining) // 2]]
        elif unanswered_texts and isinstance(pair := remaining[0], Pair):
            # Either side can be the cause. A request with only one side shows which.
            stack += [remaining, [cast(Item, Pair(pair.existing, pair.existing))]]
    return {
        item: answers.get(item, Failure(reason, _find_failing_claim(item, failing_texts))) for item in batch
    }


def _find_failing_claim(item: Item, failing_texts: set[str]) -> Claim | None:
    claims = (item.new, item.existing) if isinstance(item, Pair) else ()
    return next((claim for claim in claims if claim.text in failing_texts), None)
