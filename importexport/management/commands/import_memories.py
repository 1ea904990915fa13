import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from tqdm import tqdm

from importexport.importing import Progress, import_files
from importexport.options import DATE_ORDERS, ImportOptions, substitute_option_labels
from owners.command_line import format_command_line
from owners.errors import InvalidRequestError

OPTION_NAMES = ("encoding", "dates", "me", "account")
FLAGS = {name: f"--{name}" for name in ("owner", *OPTION_NAMES)}


class Command(BaseCommand):
    help = "Import assistants' exports, tables, notes or chats. The format is detected from the content."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("files", nargs="+", metavar="FILE", help="a file, a directory, or - for stdin")
        parser.add_argument("--owner", metavar="NAME", help="overrides the owner that the files name")
        parser.add_argument("--dry-run", action="store_true", help="report and estimate, and write nothing")
        parser.add_argument("--dates", choices=DATE_ORDERS, default="", help="how to read 01-02-03")
        parser.add_argument("--encoding", default="", help="for example cp1250")
        parser.add_argument("--me", default="", metavar="NAME", help="the owner's name in the files")
        parser.add_argument("--account", default="", help="the account to read from a Claude export")

    def handle(self, *args: str, **options: Any) -> None:
        files = [sys.stdin.buffer if name == "-" else Path(name) for name in options["files"]]
        import_options = ImportOptions(**{name: options[name] for name in OPTION_NAMES})
        with tqdm(desc="Reading", unit=" items", disable=None, leave=False) as bar:

            def show_progress(progress: Progress) -> None:
                if not bar.disable and bar.desc != progress.step:
                    bar.desc = progress.step
                    bar.reset(progress.total)
                bar.update(progress.done - bar.n)

            try:
                report = import_files(
                    files,
                    options["owner"],
                    dry_run=options["dry_run"],
                    options=import_options,
                    on_progress=show_progress,
                )
            except (InvalidRequestError, OSError) as error:
                message = substitute_option_labels(str(error), FLAGS).rstrip(".")
                raise CommandError(f"{message}. Nothing was imported.") from None
        self.stdout.write("\n".join(report.format_lines(FLAGS)))
        if +report.added and not report.dry_run:
            command = format_command_line("distill_truths")
            self.stdout.write(f"The next distillation judges it. To start now: {command}")
            self.stdout.write(f"To undo it, find its id with: {format_command_line('undo_import')}")
