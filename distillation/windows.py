"""Grouping pending messages by conversation, each group with the context that the judge reads it in."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from django.db.models import Q

from inference.judge import Passage
from memories.models import Message

MAX_PRECEDING_MESSAGES = 8
MAX_INTERVENING_MESSAGES = 50


@dataclass(frozen=True)
class Target:
    """A message for the judge to read."""

    message: Message
    passage: Passage
    # It was read before its successor arrived. It is not pending, and is read again with that successor.
    is_predecessor: bool


def build_targets(batch: Sequence[Message]) -> list[Target]:
    """`batch` is in chronological order. The targets of one conversation are consecutive."""
    by_conversation = defaultdict(list)
    for message in batch:
        by_conversation[message.conversation].append(message)
    return [target for messages in by_conversation.values() for target in build_window(messages)]


def build_window(messages: Sequence[Message]) -> list[Target]:
    """Give `messages` one excerpt: the opening, the preceding messages, themselves and the next one."""
    first, last = messages[0], messages[-1]
    stored = Message.objects.filter(deleted_at=None).defer("embedding")
    context = list(stored.preceding(first)[:MAX_PRECEDING_MESSAGES])
    if len(context) == MAX_PRECEDING_MESSAGES:
        context += stored.preceding(first).reverse()[:1]
    if len(messages) > 1:
        not_intervening = Q(pk__in=[message.pk for message in messages]) | Q(stated_at__gt=last.stated_at)
        context += stored.following(first).exclude(not_intervening)[:MAX_INTERVENING_MESSAGES]
    context += stored.following(last)[:1]
    unique = {message.pk: message for message in (*context, *messages)}
    window = sorted(unique.values(), key=lambda message: (message.stated_at, message.pk))
    passages = tuple(Passage(message.text, message.prompted_by) for message in window)
    targets, batch = [], set(messages)
    for index, (message, successor) in enumerate(zip(window, [*window[1:], None], strict=True)):
        is_predecessor = message not in batch and successor in batch and was_read_before(message, successor)
        if is_predecessor or message in batch:
            passage = replace(passages[index], before=passages[:index], after=passages[index + 1 :])
            targets.append(Target(message, passage, is_predecessor))
    return targets


def was_read_before(message: Message, successor: Message | None) -> bool:
    """Whether the judge may have read `message` without seeing `successor`.

    `successor` can arrive while the judge is reading, which `read_at` allows for by being the start time.
    """
    return bool(
        successor and not successor.read_at and message.read_at and message.read_at <= successor.created_at
    )
