"""Loading the demo's conversations, as an assistant would have sent them over a year."""

import tomllib
from datetime import timedelta
from pathlib import Path

from django.utils import timezone

from memories.conversations import ChatMessage, store_messages
from owners.changes import lock_owner, record_receipts
from owners.models import Owner

DATA_DIRECTORY = Path(__file__).parent / "data"
RECENT_DAYS = 14


def load_conversations(owner: Owner, recent: bool) -> int:
    """Store the last `RECENT_DAYS` days or the time before, once. Return the number of conversations."""
    # The dates are relative to today, so on another day intake would not recognize a repeat.
    fingerprint = owner.compute_fingerprint("demo", "recent" if recent else "earlier")
    if owner.receipts.filter(fingerprint=fingerprint).exists():
        return 0
    conversations = {
        int(days_ago): texts
        for days_ago, texts in tomllib.loads(
            (DATA_DIRECTORY / "conversations.toml").read_text("utf-8")
        ).items()
        if (int(days_ago) <= RECENT_DAYS) == recent
    }
    for days_ago, texts in conversations.items():
        start = timezone.now() - timedelta(days=days_ago)
        messages = [
            ChatMessage(
                role=("user", "assistant")[index % 2],
                content=text,
                created_at=start + timedelta(minutes=index),
            )
            for index, text in enumerate(texts)
        ]
        store_messages(owner, f"chat-{366 - days_ago}", messages)
    with lock_owner(owner.pk):
        record_receipts(owner, [fingerprint])
    return len(conversations)
