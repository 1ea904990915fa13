from argparse import ArgumentParser
from contextlib import suppress
from typing import Any

from django.core.management.base import BaseCommand

from importexport.exporting import FORMATS
from owners.changes import find_owner


class Command(BaseCommand):
    help = "Write memories, truths and their history to standard output."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--owner", metavar="NAME", help="only this owner")
        parser.add_argument(
            "--format",
            choices=FORMATS,
            default="jsonl",
            help="jsonl loses nothing; csv leaves out the history",
        )

    def handle(self, *args: str, **options: Any) -> None:
        owner = None if options["owner"] is None else find_owner(options["owner"])
        binary = getattr(self.stdout, "buffer", None)  # the file is UTF-8 whatever the terminal's encoding
        with suppress(BrokenPipeError):
            for chunk in FORMATS[options["format"]](owner):
                if binary:
                    binary.write(chunk)
                else:
                    self.stdout.write(chunk.decode(), ending="")
