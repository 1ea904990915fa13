import uuid
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.utils import timezone

from curation.erasure_report import ErasureReport, format_counts, preview_erasure
from importexport.models import Import
from importexport.undo import undo_import
from owners.changes import find_owner


def format_erased_counts(report: ErasureReport) -> str:
    return ", ".join(format_counts(report.counts)) or "no memories"


class Command(BaseCommand):
    help = "Erase what an import added and revert what it caused. Without ID, list the imports."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("id", nargs="?", type=uuid.UUID, metavar="ID", help="the import to undo")
        parser.add_argument("--owner", metavar="NAME", help="only this owner's imports")
        parser.add_argument("--yes", action="store_true", help="undo it; without this, only preview")

    def handle(self, *args: str, **options: Any) -> None:
        records = Import.objects.all()
        if options["owner"] is not None:
            records = records.filter(owner=find_owner(options["owner"]))
        if options["id"] is None:
            if options["yes"]:
                raise CommandError("--yes requires ID. Run undo_import without arguments to list the ids.")
            for row in records.for_listing():
                created_at = f"{timezone.localtime(row.created_at):%Y-%m-%d %H:%M}"
                self.stdout.write("\t".join([str(row.pk), created_at, row.owner.name, row.summary]))
            return
        if not (record := records.filter(pk=options["id"]).first()):
            raise CommandError(f"No import has the id {options['id']}. Leave out ID to list the imports.")
        if options["yes"]:
            erased = format_erased_counts(undo_import(record))
            self.stdout.write(f"Undid the import for {record.owner.name}: erased {erased}.")
            return
        report = preview_erasure(lambda: undo_import(record))
        lines = [
            f"This would erase {format_erased_counts(report)} of {record.owner.name}. Add --yes to go ahead."
        ]
        lines += [f"  {truth.effect}: {truth.content!r}" for truth in report.affected_truths]
        if report.unlisted_truth_count:
            lines.append(f"  and {report.unlisted_truth_count:,} more truths")
        raise CommandError("\n".join(lines))
