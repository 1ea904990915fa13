from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from owners.keys import PREFIX_LENGTH, revoke_key
from owners.models import ApiKey


class Command(BaseCommand):
    help = "Revoke an API key. The next request with it is refused."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("key", help="the key, or its prefix as list_api_keys shows it")

    def handle(self, *args: str, **options: Any) -> None:
        prefix = options["key"].strip()[:PREFIX_LENGTH]
        keys = list(ApiKey.objects.filter(prefix=prefix))
        if len(keys) != 1:
            raise CommandError(
                f"{len(keys)} keys have the prefix {prefix!r}. Revoke one of them in the admin."
                if keys
                else f"No key has the prefix {prefix!r}. Run list_api_keys to see the prefixes."
            )
        revoke_key(keys[0])
        self.stdout.write(f"Revoked {keys[0]}")
