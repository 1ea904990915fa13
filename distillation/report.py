"""Formatting a run's events and counts for the terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence

from django.conf import settings
from django.db.models import Q

from distillation.job import Event
from memories.models import Memory
from owners.models import Owner

HEADINGS = {
    "promoted": "Promoted",
    "declined": "Declined",
    "refined": "Refined",
    "superseded": "Replaced",
    "auto_resolved": "Settled by repetition",
    "conflicts_opened": "Waiting for review",
    "duplicates": "Duplicate truths retired",
    "merged": "Merged",
    "memories_superseded": "Memories no longer true",
    "abstained": "Left for another judge",
}
MAX_EVENTS_SHOWN = 20


def sanitize_line(text: str) -> str:
    """Replace the control characters in `text`, and truncate it to 200 characters."""
    text = "".join(char if char.isprintable() else " " for char in text)
    return text if len(text) <= 200 else f"{text[:199]}…"


def format_events(events: Sequence[Event]) -> Iterator[str]:
    for kind, heading in HEADINGS.items():
        if matching_events := [event for event in events if event.kind == kind]:
            yield f"\n{heading} ({len(matching_events)})"
            for event in matching_events[:MAX_EVENTS_SHOWN]:
                yield f"  {sanitize_line(event.text)}" + (
                    f"  →  {sanitize_line(event.outcome)}" if event.outcome else ""
                )
                if event.reason:
                    yield f"      {sanitize_line(event.reason)}"
            if len(matching_events) > MAX_EVENTS_SHOWN:
                yield f"  … and {len(matching_events) - MAX_EVENTS_SHOWN} more"


def format_totals(counts: Counter[str]) -> str:
    names = ("extracted", "weighed", "candidates", "failed", "judge_calls", "input_tokens", "output_tokens")
    included_names = [name for name in names if counts[name] or name in ("weighed", "candidates")]
    return (
        ", ".join(f"{name.replace('_', ' ')}: {counts[name]:,}" for name in included_names).capitalize() + "."
    )


def describe_no_candidates(owner: Owner) -> str:
    memories = Memory.objects.active().filter(owner=owner)
    hint = f"A memory also qualifies once it is said in {settings.IRIS_MIN_STATEMENTS} conversations."
    if (total := memories.count()) < settings.IRIS_MIN_TOTAL_MEMORIES:
        return f"Too few memories to promote by use: {total} of {settings.IRIS_MIN_TOTAL_MEMORIES}. {hint}"
    if not memories.with_access_stats().filter(Q(access_count__gte=settings.IRIS_MIN_ACCESSES)).exists():
        return f"Too few accesses: no memory has had {settings.IRIS_MIN_ACCESSES}. {hint}"
    return "No new memory passes the gates; --dry-run lists the near misses."
