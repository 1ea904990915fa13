from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from inference.judge import Category
from owners.changes import ensure_owner
from owners.keys import create_key
from owners.models import ApiKey


class Command(BaseCommand):
    help = "Create an API key and print it. It is stored hashed, and cannot be shown again."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        owner_group = parser.add_mutually_exclusive_group(required=True)
        owner_group.add_argument("--owner", metavar="NAME", help="the key's owner; created if missing")
        owner_group.add_argument(
            "--all-owners", action="store_true", help="each request names its owner in X-Iris-Owner"
        )
        parser.add_argument("--manage", action="store_true", help="also list, review, export and erase")
        parser.add_argument(
            "--categories",
            nargs="+",
            choices=[category.value for category in Category],
            default=[],
            help="read only these",
        )
        parser.add_argument("--label", default="", help="a description of the key")

    def handle(self, *args: str, **options: Any) -> None:
        owner = None if options["all_owners"] else ensure_owner(options["owner"])
        scope = ApiKey.Scope.MANAGE if options["manage"] else ApiKey.Scope.TOOL
        _, token = create_key(owner, scope, options["label"], categories=options["categories"])
        self.stdout.write(token)
