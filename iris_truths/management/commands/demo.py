from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.core.management.base import BaseCommand

from distillation.report import sanitize_line
from iris_truths.demo.loader import load_conversations
from owners.changes import ensure_owner
from owners.command_line import format_command_line
from owners.models import Owner
from retrieval.recall import recall
from truths.models import Truth

QUESTION = "Find me somewhere for dinner"


class Command(BaseCommand):
    help = (
        "Load a year in the life of an invented person as the owner 'demo', distil it, and show the result."
    )

    def handle(self, *args: str, **options: Any) -> None:
        owner = ensure_owner("demo")
        self.stdout.write(f"Noor is an invented person. The judge is {settings.IRIS_JUDGE}.")
        for recent, title in [(False, "A year of chats"), (True, "The last two weeks")]:
            if count := load_conversations(owner, recent):
                self.print_heading(f"{title}: {count} conversations")
            elif recent:
                self.print_heading("All of it was loaded before")
            else:
                continue
            call_command("distill_truths", owner=owner.name, stdout=self.stdout)
        self.print_truths(owner)
        self.print_heading(f"What it is told before it answers “{QUESTION}”")
        self.stdout.write(recall(owner, QUESTION, max_tokens=200, count_access=False).prompt)
        self.stdout.write(
            f"\nTo review this in the admin: {format_command_line('serve')}"
            f"\nTo remove it: {format_command_line('erase_owner', owner.name, '--yes')}"
        )

    def print_heading(self, text: str) -> None:
        self.stdout.write(self.style.MIGRATE_HEADING(f"\n== {text} =="))

    def print_truths(self, owner: Owner) -> None:
        self.print_heading("What an assistant now knows")
        for truth in (
            Truth.objects.active().defer_embedding().filter(owner=owner).order_by("-pinned", "category", "id")
        ):
            labels = ["pinned"] * truth.pinned + ["refined"] * bool(truth.generation)
            labels += [
                f"disputed by “{sanitize_line(conflict.proposed_content)}”"
                for conflict in truth.conflicts.open()
            ]
            self.stdout.write(
                f"  {sanitize_line(truth.content)}" + (f"  [{'; '.join(labels)}]" if labels else "")
            )
