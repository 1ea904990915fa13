from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from curation.erasure import erase_owner
from curation.erasure_report import ErasureReport, format_counts, preview_owner_erasure
from owners.changes import find_owner


def format_erasure(report: ErasureReport) -> str:
    return ", ".join(format_counts(report.counts)) or "no memories"


class Command(BaseCommand):
    help = "Erase an owner and everything kept about them. It cannot be undone."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", metavar="NAME")
        parser.add_argument("--yes", action="store_true", help="erase; without it, only say what would go")

    def handle(self, *args: str, **options: Any) -> None:
        owner = find_owner(options["name"])
        if not options["yes"]:
            report = preview_owner_erasure(owner.pk)
            lines = [f"This would erase {format_erasure(report)}. Add --yes to go ahead."]
            lines += [f"  {truth.content!r}" for truth in report.affected_truths]
            if report.unlisted_truth_count:
                lines.append(f"  and {report.unlisted_truth_count:,} more truths")
            raise CommandError("\n".join(lines))
        self.stdout.write(f"Erased {owner.name}: {format_erasure(erase_owner(owner))}.")
