from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from iris_truths.database.backups import restore_backup
from owners.models import Owner


class Command(BaseCommand):
    help = "Replaces the embedded database with a file that `backup` wrote."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument(
            "--replace", action="store_true", help="Go ahead although the database has owners."
        )

    def handle(self, *args: Any, file: Path, replace: bool, **options: Any) -> None:
        if not replace and Owner.objects.exists():
            raise CommandError(
                "The database has owners, whose memories would be lost. To go ahead, add --replace."
            )
        try:
            restore_backup(file)
        except OSError as error:
            raise CommandError(f"Cannot read {file}: {error.strerror}.") from None
        self.stdout.write(f"Restored {file}.")
