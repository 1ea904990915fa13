from argparse import ArgumentParser
from itertools import chain
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand
from django.db.models import QuerySet
from tqdm import tqdm

from memories.indexing import filter_outdated, get_embedder_id, reembed
from memories.messages import reembed_messages
from memories.models import Memory, Message
from owners.changes import find_owner
from retrieval.recall import update_snapshots
from truths.models import Truth


class Command(BaseCommand):
    help = "Embed again whatever another model embedded. If it is stopped, run it again to carry on."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--owner", metavar="NAME", help="only this owner")

    def handle(self, *args: str, **options: Any) -> None:
        owner_filter = {} if options["owner"] is None else {"owner": find_owner(options["owner"])}
        tables = [
            filter_outdated(Truth.objects.filter(**owner_filter)),
            filter_outdated(Memory.objects.filter(**owner_filter)),
        ]
        messages = Message.objects.filter(**owner_filter).exclude(embedded_with=get_embedder_id())
        all_tables: list[QuerySet[Any]] = [*tables, messages]
        owners = {owner for rows in all_tables for owner in rows.values_list("owner", flat=True).distinct()}
        row_count = 0
        with tqdm(
            total=sum(rows.count() for rows in all_tables), unit=" texts", disable=None, leave=False
        ) as bar:
            for owner_id in sorted(owners):  # recall resumes for each owner in turn
                batches = [reembed(rows, owner_id) for rows in tables]
                for count in chain(*batches, reembed_messages(messages, owner_id)):
                    row_count += count
                    bar.update(count)
                update_snapshots(owner_id)
        model = settings.IRIS_EMBEDDING_MODEL
        self.stdout.write(
            f"Embedded {row_count:,} texts with {model}." if row_count else f"All is embedded with {model}."
        )
