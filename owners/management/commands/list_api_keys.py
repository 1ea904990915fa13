from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand
from django.utils import timezone

from owners.changes import find_owner
from owners.models import ApiKey


class Command(BaseCommand):
    help = "List the active API keys: prefix, scope, owner, last use, label and creator, separated by tabs."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--owner", metavar="NAME", help="only this owner's keys")

    def handle(self, *args: str, **options: Any) -> None:
        keys = ApiKey.objects.active().select_related("owner").order_by("created_at")
        if options["owner"] is not None:
            keys = keys.filter(owner=find_owner(options["owner"]))
        for key in keys:
            last_used = (
                f"{timezone.localtime(key.last_used_at):%Y-%m-%d %H:%M}" if key.last_used_at else "never"
            )
            owner = key.owner.name if key.owner else "(all owners)"
            self.stdout.write(
                "\t".join([key.prefix, key.scope, owner, last_used, key.label, key.creator_name])
            )
