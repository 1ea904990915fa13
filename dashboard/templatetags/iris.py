"""Filters for the admin's templates. They return plain values, so the templates escape all of it."""

import re
from dataclasses import asdict
from datetime import datetime
from difflib import SequenceMatcher

from django import template
from django.conf import settings
from django.utils import timezone
from django.utils.dateformat import format as format_date
from django.utils.timesince import timesince

from dashboard.scope import OwnerScope
from dashboard.statuses import InactiveStatus, get_memory_status, get_truth_status
from distillation.models import Run
from importexport.report import format_count
from memories.local_time import to_local_time
from memories.models import Memory, Message
from memories.score import MAX_SCORE, Score
from owners.command_line import format_command_line
from truths.models import Truth

register = template.Library()

# Scripts that are written without spaces are compared a character at a time.
WORD_PATTERN = re.compile(
    r"(?<!\s)\s*+(?:[\u3040-\u30ff\u3400-\u9fff]|[^\s.,;:!?\u3040-\u30ff\u3400-\u9fff]+|\S)"
)
# Below this ratio, common words are coincidental and a word diff is harder to read than both texts.
MIN_DIFF_SIMILARITY = 0.45
OUTCOME_LABELS = {
    "extracted": "extracted",
    "weighed": "weighed",
    "promoted": "promoted",
    "declined": "declined",
    "refined": "refined",
    "superseded": "replaced",
    "memories_superseded": "superseded",
    "merged": "merged",
    "conflicts_opened": "sent to review",
    "auto_resolved": "auto-resolved",
    "abstained": "not read",
}


@register.filter
def diff_words(before: str, after: str) -> list[tuple[str, str]]:
    """Return (kind, text) segments, where kind is "same", "del" or "ins"."""
    old, new = WORD_PATTERN.findall(before), WORD_PATTERN.findall(after)
    matcher = SequenceMatcher(None, [word.strip() for word in old], [word.strip() for word in new])
    if matcher.ratio() < MIN_DIFF_SIMILARITY:
        return [segment for segment in [("del", before), ("ins", after)] if segment[1]]
    segments = []
    for change, old_from, old_to, new_from, new_to in matcher.get_opcodes():
        deleted, inserted = "".join(old[old_from:old_to]), "".join(new[new_from:new_to])
        if change == "equal":
            segments.append(("same", inserted))
        else:
            space = " " * (inserted or deleted)[:1].isspace()
            segments += [("same", space), ("del", deleted.lstrip()), ("ins", inserted.lstrip())]
    return [segment for segment in segments if segment[1]]


@register.filter
def format_relative_time(timestamp: datetime) -> str:
    seconds = (timezone.now() - timestamp).total_seconds()
    if seconds > 14 * 24 * 3600:
        return format_date(timezone.localtime(timestamp), "j M Y")
    return "just now" if seconds < 60 else f"{timesince(timestamp, depth=1)} ago"


@register.filter
def to_stated_time(timestamp: datetime, utc_offset: int | None = None) -> datetime:
    """Return the person's local time. It is naive, so that the `date` filter does not convert it again."""
    return to_local_time(timestamp, utc_offset, timezone.get_current_timezone()).replace(tzinfo=None)


@register.filter
def list_score_parts(score: Score | dict[str, int]) -> list[tuple[str, int, int]]:
    """Return (name, points, maximum) for each part of `score`."""
    points = asdict(score) if isinstance(score, Score) else score
    return [(name, points[name], maximum) for name, maximum in asdict(MAX_SCORE).items() if name in points]


@register.filter
def list_outcomes(run: Run) -> list[tuple[int, str]]:
    return [(count, label) for name, label in OUTCOME_LABELS.items() if (count := getattr(run, name))]


@register.filter
def get_inactive_status(row: Memory | Truth) -> InactiveStatus | None:
    return get_memory_status(row) if isinstance(row, Memory) else get_truth_status(row)


@register.simple_tag
def count_pending_messages(scope: OwnerScope) -> int:
    return scope.filter_for_stats(Message.objects.pending_for(settings.IRIS_JUDGE)).count()


@register.simple_tag
def format_command(*arguments: str) -> str:
    return format_command_line(*arguments)


@register.filter
def format_time_left(seconds: int) -> str:
    if seconds < 45:
        return "Under a minute left"
    if seconds < 90 * 60:
        return f"About {format_count(round(seconds / 60), 'minute')} left"
    return f"About {seconds / 3600:.1f} hours left"
