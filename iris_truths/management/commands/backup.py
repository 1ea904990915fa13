from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from iris_truths.database.backups import create_backup


class Command(BaseCommand):
    help = "Writes the whole embedded database to a file of SQL. It can run beside `serve`."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        if file.exists() and not file.is_file():
            raise CommandError(f"{file} is not a regular file. Give a file name, such as iris.sql.")
        try:
            create_backup(file)
        except OSError as error:
            raise CommandError(f"Cannot write {file}: {error.strerror}.") from None
        self.stdout.write(f"Wrote {file}. It holds everyone's memories, unencrypted.")
