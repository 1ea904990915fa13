"""The result of an import."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from django.conf import settings

from importexport.options import substitute_option_labels
from inference.judge import Usage
from memories.secrets import mask_secrets
from memories.text import strip_unstorable

MAX_LISTED_VALUES = 10
MAX_LISTED_FILES = 200  # per reason


@dataclass
class Report:
    dry_run: bool = False
    owners: list[str] = field(default_factory=list)
    added: Counter[str] = field(default_factory=Counter)  # by kind
    skipped: Counter[str] = field(default_factory=Counter)  # by reason
    skipped_files: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by reason
    notes: dict[str, None] = field(default_factory=dict)  # an ordered set
    unknown_fields: set[str] = field(default_factory=set)
    estimate: Usage = field(default_factory=Usage)  # of judging the new rows with Claude; dry runs only

    def add_note(self, text: str) -> None:
        self.notes[text] = None

    def add_unknown_fields(self, names: Iterable[str]) -> None:
        self.unknown_fields.update(name[:30] for name in names if len(self.unknown_fields) < 100)

    def format_lines(self, option_labels: Mapping[str, str] | None = None) -> list[str]:
        counts = [format_count(count, kind) for kind, count in (+self.added).items() if kind != "receipt"]
        owners = self.owners[0] if len(self.owners) == 1 else format_count(len(self.owners), "owner")
        verb = "Would import" if self.dry_run else "Imported"
        lines = [f"{verb} {', '.join(counts)} for {owners}." if counts else "Nothing new to import."]
        lines += [f"Skipped {count:,}: {reason}." for reason, count in (+self.skipped).most_common()]
        for reason, names in self.skipped_files.items():
            listing = format_list(names, MAX_LISTED_FILES)
            lines.append(f"Skipped {format_count(len(names), 'file')} ({reason}): {listing}.")
        lines += [substitute_option_labels(note, option_labels or {}) for note in self.notes]
        if self.unknown_fields:
            lines.append(f"Fields that were not used: {format_list(sorted(self.unknown_fields))}.")
        if self.estimate.calls:
            prefix = "The local judge uses no tokens. " if settings.IRIS_JUDGE == "local" else ""
            lines.append(
                f"{prefix}Claude would take about {format_count(self.estimate.calls, 'judge call')}, "
                f"{self.estimate.input_tokens:,} input tokens "
                f"and {self.estimate.output_tokens:,} output tokens."
            )
        return [*lines, "This was a dry run: nothing was written."] if self.dry_run else lines


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else 'memories' if noun == 'memory' else f'{noun}s'}"


def format_list(items: list[str], limit: int = MAX_LISTED_VALUES) -> str:
    return ", ".join(items[:limit]) + (f" and {len(items) - limit:,} more" if len(items) > limit else "")


def quote_value(value: object) -> str:
    """Quote input for a message, truncated and with secrets masked."""
    text = mask_secrets(strip_unstorable(str(value)[:200]))
    return repr(text if len(text) <= 40 else f"{text[:40]}…")
