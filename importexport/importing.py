"""The entry point: validate all input, embed what is new, then lock and write in one transaction."""

import os
import pickle
import shutil
import tempfile
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from graphlib import CycleError, TopologicalSorter
from itertools import chain, groupby
from operator import attrgetter
from pathlib import Path
from typing import IO, NamedTuple

from django.db import transaction

from conflicts.lifecycle import lock_for_revision
from importexport.batches import iter_batches
from importexport.entries import Entry
from importexport.formats.base import ImportContext
from importexport.kinds import CONFLICT, KINDS, MEMORY, MESSAGE, RECEIPT, TRUTH, Kind
from importexport.options import ImportOptions
from importexport.reading import Reader
from importexport.records import Record
from importexport.report import Report
from importexport.undo import ImportRecorder
from importexport.writing import ALREADY_IMPORTED, BATCH_SIZE, Writer, filter_new, find_conflict_truth
from inference.llm.estimate import estimate_usage
from memories.indexing import build_index_fields
from memories.messages import build_embedding_fields
from memories.models import Message
from memories.text import compute_digest
from owners.changes import lock_owner, reload_row, update_row, validate_owner_name
from owners.errors import InvalidRequestError
from owners.models import Owner
from retrieval.recall import update_snapshots

DEFAULT_OPTIONS = ImportOptions()
THREAD_COUNT = min(4, os.cpu_count() or 1)
EMBEDDING_BATCH_SIZE = 100
PROGRESS_INTERVAL = 500  # entries


class Progress(NamedTuple):
    step: str  # "Reading", then "Checking" in a dry run, or else "Embedding" and "Writing"
    done: int  # entries
    total: int | None  # None while reading


ProgressCallback = Callable[[Progress], None]
get_batch_key = attrgetter("kind_name", "owner")


class StagingArea:
    """Entries in temporary files, in batches of one kind and one owner. Kinds are in dependency order."""

    def __init__(self, stack: ExitStack, on_progress: ProgressCallback) -> None:
        self.files = {name: stack.enter_context(tempfile.TemporaryFile()) for name in KINDS}  # noqa: SIM115
        self.on_progress = on_progress
        self.entry_counts: Counter[str] = Counter()  # by owner name

    def add_batch(self, entries: list[Entry]) -> None:
        for (kind_name, _), group in groupby(sorted(entries, key=get_batch_key), key=get_batch_key):
            pickle.dump(list(group), self.files[kind_name])
        self.entry_counts.update(entry.owner for entry in entries)

    def iter_batches(self, step: str) -> Iterator[tuple[Kind, str, list[Entry]]]:
        self.on_progress(Progress(step, done := 0, total := self.entry_counts.total()))
        for file in self.files.values():
            file.seek(0)
            while file.peek(1):
                batch = pickle.load(file)
                yield batch[0].kind, batch[0].owner, batch
                self.on_progress(Progress(step, done := done + len(batch), total))


def import_files(
    files: Sequence[Path | IO[bytes]],
    owner: str | None = None,
    *,
    dry_run: bool = False,
    options: ImportOptions = DEFAULT_OPTIONS,
    on_progress: ProgressCallback = lambda progress: None,
) -> Report:
    """Import all of `files` or none. With `owner`, every row goes to that owner.

    Messages use the base name of an open file's `name` attribute. Raises InvalidRequestError, or its
    subclass OptionError if an option would resolve the problem.
    """
    owner = "" if owner is None else validate_owner_name(owner)
    with ExitStack() as stack:
        files = [make_seekable(file, stack) for file in files]
        date_orders: dict[int, str] = {}
        for _ in range(2):  # the second pass applies the date orders that the first inferred
            context = ImportContext(owner, options, report := Report(dry_run))
            reader, validated = Reader(context, date_orders), StagingArea(stack, on_progress)
            for batch in iter_batches(validate_ids(reader.read_files(files)), PROGRESS_INTERVAL):
                validated.add_batch(batch)
                on_progress(Progress("Reading", validated.entry_counts.total(), None))
            if not (date_orders := reader.date_orders):
                break
        report.owners = sorted({*context.owner_fields, *validated.entry_counts})
        owners = {name: Owner.objects.filter(name=name).first() or Owner(name=name) for name in report.owners}
        new_entries = prepare_entries(validated, owners, report)
        if dry_run:
            estimate_import(new_entries, report)
            return report
        embedded = StagingArea(stack, on_progress)
        for batch in iter_batches(new_entries, BATCH_SIZE):
            embedded.add_batch(batch)
        write_entries(embedded, owners, context)
        for name in embedded.entry_counts:
            with suppress(InvalidRequestError):  # the import is committed even if indexing fails
                update_snapshots(owners[name].pk)
        return report


def make_seekable(file: Path | IO[bytes], stack: ExitStack) -> Path | IO[bytes]:
    if isinstance(file, Path) or file.seekable():
        return file
    shutil.copyfileobj(file, copy := stack.enter_context(tempfile.TemporaryFile()))  # noqa: SIM115
    return copy


def validate_ids(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Reject duplicate ids and cyclic merges."""
    id_hashes: set[int] = set()
    merges: dict[uuid.UUID, list[uuid.UUID]] = {}
    for entry in entries:
        if entry.id:
            if (id_hash := hash((entry.owner, entry.id.bytes))) in id_hashes:
                raise InvalidRequestError(f"{entry.location}: an earlier line has the same id, {entry.id}.")
            id_hashes.add(id_hash)
            if "merged_into" in entry.links:
                merges[entry.id] = entry.links["merged_into"]
        yield entry
    try:
        TopologicalSorter(merges).prepare()
    except CycleError as error:
        raise InvalidRequestError(f"The memory {error.args[1][0]} is merged into itself.") from None


def prepare_entries(staged: StagingArea, owners: dict[str, Owner], report: Report) -> Iterator[Entry]:
    """Yield the new entries, embedded unless this is a dry run. Takes no lock."""
    new_ids: set[uuid.UUID] = set()
    truth_digests: set[tuple[str, uuid.UUID]] = set()
    for kind, name, batch in staged.iter_batches("Checking" if report.dry_run else "Embedding"):
        entries, _ = filter_new(owners[name], kind, batch)
        if kind.parent:
            entries = [entry for entry in entries if entry.identity or entry.links[kind.parent][0] in new_ids]
        elif kind.parts:
            new_ids.update(entry.id for entry in entries if entry.id)
        report.skipped[ALREADY_IMPORTED] += 0 if kind is RECEIPT else len(batch) - len(entries)
        if kind is TRUTH:
            truth_digests.update((name, compute_digest(entry.fields["content"])) for entry in batch)
        for entry in entries:
            if kind is CONFLICT and entry.identity and entry.fields.get("status", "open") == "open":
                is_in_file = (name, compute_digest(entry.fields["existing_content"])) in truth_digests
                if not is_in_file and not find_conflict_truth(owners[name], entry.fields):
                    raise InvalidRequestError(f"{entry.location}: no truth matches existing_content.")
        if kind in (MEMORY, TRUTH, MESSAGE) and not report.dry_run:
            embed_entries(entries)
        yield from entries


def embed_entries(entries: list[Entry]) -> None:
    """The embedder uses one core and releases the GIL. Sorting by length minimizes padding."""

    def build_fields(batch: list[Entry]) -> list[Record]:
        if batch[0].kind is MESSAGE:
            return build_embedding_fields([Message(**entry.fields) for entry in batch])
        return build_index_fields([entry.text for entry in batch])

    entries = sorted(entries, key=lambda entry: len(entry.text))
    with ThreadPoolExecutor(THREAD_COUNT) as pool:
        results = pool.map(build_fields, iter_batches(entries, EMBEDDING_BATCH_SIZE))
        for entry, fields in zip(entries, chain(*results), strict=True):
            entry.fields = fields | entry.fields


def estimate_import(entries: Iterable[Entry], report: Report) -> None:
    pending: Counter[str] = Counter()
    for entry in entries:
        report.added[entry.kind_name] += 1
        if entry.kind in (MEMORY, TRUTH, MESSAGE) and entry.is_active and entry.fields.get("pending", 1):
            plural, singular = ("turns", "turn") if entry.kind is MESSAGE else ("memories", "memory")
            pending.update({plural: 1, f"{singular}_characters": len(entry.text)})
    report.estimate = estimate_usage(**pending)


@transaction.atomic
def write_entries(staged: StagingArea, owners: dict[str, Owner], context: ImportContext) -> None:
    writers, recorders = {}, []
    for name in sorted(owners):  # concurrent imports take their locks in the same order
        if owners[name]._state.adding or name in staged.entry_counts:
            owners[name] = acquire_owner(owners[name], context.owner_fields.get(name, {}), context.report)
            recorders.append(ImportRecorder(owners[name]))
            writers[name] = Writer(owners[name], context.report)
    for kind, name, batch in staged.iter_batches("Writing"):
        writers[name].write_batch(kind, batch)
    for writer in writers.values():
        with lock_for_revision(writer.owner.pk):
            writer.write_links()
    for recorder in recorders:
        recorder.save()


def acquire_owner(owner: Owner, fields: Record, report: Report) -> Owner:
    """Create `owner` if needed, and lock it until commit. Exported receipts need the exported secret."""
    if owner._state.adding:
        owner, _ = Owner.objects.get_or_create(name=owner.name, defaults=fields)
    with lock_owner(owner.pk):
        reload_row(owner)
    if fields.get("time_zone") and not owner.time_zone:
        update_row(owner, time_zone=fields["time_zone"])
    if fields and fields["secret"] != owner.secret:
        if owner.receipts.exists():
            report.add_note(
                f"{owner.name} has taken in files or conversations here already. "
                "Those that only the exporting store took in will not be known if they are sent again."
            )
        else:
            update_row(owner, secret=fields["secret"])
    return owner
