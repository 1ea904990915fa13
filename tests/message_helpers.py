"""Sending chat messages, and scripting what the judge finds in them."""

from inference.judge import Extraction, PassageAnalysis
from memories.conversations import ChatMessage, store_messages
from memories.models import Message
from retrieval.messages import search_messages
from retrieval.recall import recall
from tests.factories import get_past_time


def send_messages(owner, conversation, *texts, days_ago=None, reply="Go on."):
    """Store each of `texts` as a user message that follows the assistant's `reply`."""
    created_at = None if days_ago is None else get_past_time(days_ago)
    messages = [
        ChatMessage(role=role, content=content, created_at=created_at)
        for text in texts
        for role, content in (("assistant", reply), ("user", text))
    ]
    return store_messages(owner, conversation, messages)


def script_analysis(judge, text, *quotes, excluded=(), private=(), **fields):
    """Each of `quotes` becomes a verbatim memory."""
    memories = [Extraction(quote, quote, **fields) for quote in quotes]
    judge.extractions[text] = PassageAnalysis(memories, list(excluded), list(private))


def get_message_texts():
    return list(Message.objects.order_by("stated_at", "pk").values_list("text", flat=True))


def search_excerpts(owner, query, **options):
    return [message.content for message in search_messages(owner, query, **options)]


def recall_excerpts(owner, message, **options):
    return [excerpt.content for excerpt in recall(owner, message, count_access=False, **options).messages]
