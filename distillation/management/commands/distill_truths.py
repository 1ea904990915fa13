import json
from argparse import ArgumentParser
from collections import Counter
from contextlib import nullcontext
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError
from django.utils import timezone
from tqdm import tqdm

from curation.erasure import erase_expired
from distillation import report
from distillation.background import lower_cpu_priority
from distillation.candidates import find_near_misses
from distillation.dry_run import use_temporary_tables
from distillation.job import Event, Job
from distillation.models import COUNTER_FIELDS, Run
from distillation.runs import ALL_STEPS, RunStoppedError, finish_run, get_changed_owners, run_steps
from memories.models import Memory, Message
from owners.changes import find_owner
from owners.models import Owner

# After this many owners in a row find the judge or a model unavailable, the rest are left pending.
MAX_CONSECUTIVE_OUTAGES = 3


class Command(BaseCommand):
    help = "Weigh new memories, merge duplicates, and promote those that last into truths."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--owner", metavar="NAME", help="only this owner")
        parser.add_argument(
            "--dry-run", action="store_true", help="report, with near misses, and write nothing"
        )
        parser.add_argument(
            "--reextract", action="store_true", help="read the kept messages again, for a better judge"
        )
        parser.add_argument("--json", action="store_true", help="print one JSON object of counts")

    def handle(self, *args: str, **options: Any) -> None:
        self.dry_run, self.quiet = options["dry_run"], options["json"]
        self.reextract = options["reextract"]
        self.counts: Counter[str] = Counter()
        self.problems: dict[str, None] = {}
        self.notes: list[dict[str, object]] = []
        self.near_misses: list[dict[str, object]] = []
        if not self.dry_run:
            erase_expired()
        if options["owner"] is not None:
            owners = [find_owner(options["owner"])]
        else:
            owners = list(Owner.objects.all() if self.dry_run or self.reextract else get_changed_owners())
        # After the first query, or an embedded database would inherit the priority.
        if self._called_from_command_line:  # type: ignore[attr-defined]
            lower_cpu_priority()
        self.distill_owners(owners)
        if not owners:
            self.report_no_work()
        if self.dry_run:
            self.write_line("\nThis was a dry run: nothing was written.")
        if self.quiet:
            extras = {"notes": self.notes, "near_misses": self.near_misses, "errors": list(self.problems)}
            self.stdout.write(json.dumps({**{name: self.counts[name] for name in COUNTER_FIELDS}, **extras}))
        if self.counts["failed"]:
            raise CommandError(f"{' '.join(self.problems)} The work that failed is still pending.")

    def write_line(self, text: str) -> None:
        if not self.quiet:
            self.stdout.write(text)

    def report_no_work(self) -> None:
        if not self.dry_run:
            Run.objects.create(
                trigger=Run.Trigger.COMMAND, judge=settings.IRIS_JUDGE, finished_at=timezone.now()
            )
        stored = Owner.objects.exists()
        self.write_line(
            "Nothing new since the last run."
            if stored
            else "There are no memories yet: store or import some."
        )

    def distill_owners(self, owners: list[Owner]) -> None:
        outage_count = 0
        for owner in owners:
            if not Owner.objects.filter(pk=owner.pk).exists():
                continue  # erased during an earlier owner's run
            try:
                with use_temporary_tables(owner) if self.dry_run else nullcontext():
                    self.distill_owner(owner)
                outage_count = 0
            except RunStoppedError as error:
                self.write_line(f"Stopped: {error}")
                outage_count += error.is_service_error
                if outage_count == MAX_CONSECUTIVE_OUTAGES:
                    return

    def distill_owner(self, owner: Owner) -> None:
        if self.reextract:
            Message.objects.filter(owner=owner, pending=0).update(pending=1)
        events: list[Event] = []
        job = Job(owner, on_event=events.append, is_dry_run=self.dry_run)
        run = Run.objects.create(owner=owner, trigger=Run.Trigger.COMMAND, judge=settings.IRIS_JUDGE)
        try:
            with tqdm(
                desc=owner.name, total=count_pending(owner), unit=" items", disable=None, leave=False
            ) as bar:
                while not run_steps(job, run, ALL_STEPS, batches=1):
                    processed_count = job.counts["weighed"] + job.counts["turns"]
                    bar.total = processed_count + count_pending(owner)
                    bar.update(processed_count - bar.n)
        finally:
            finish_run(run)
            self.counts.update(job.counts)
            self.problems |= job.problems
            self.write_line(
                "\n".join(
                    [f"\n{owner.name}: {report.format_totals(job.counts)}", *report.format_events(events)]
                )
            )
        if not job.counts["candidates"]:
            note = report.describe_no_candidates(owner)
            self.notes.append({"owner": owner.name, "note": note})
            self.write_line(note)
        if self.dry_run and (misses := find_near_misses(owner.pk, report.MAX_EVENTS_SHOWN)):
            self.write_line("\nPassed over")
            for memory, reasons in misses:
                self.near_misses.append({"owner": owner.name, "content": memory.content, "reasons": reasons})
                self.write_line(f"  {report.sanitize_line(memory.content)}\n      {' '.join(reasons)}")


def count_pending(owner: Owner) -> int:
    return sum(
        model.objects.pending_for(settings.IRIS_JUDGE).filter(owner=owner).count()
        for model in (Memory, Message)
    )
