"""Exports owners as lossless JSON Lines, or as CSV for a spreadsheet."""

import codecs
import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connection, transaction
from pydantic_core import to_json, to_jsonable_python

from importexport.batches import iter_batches
from importexport.kinds import FORMAT, KINDS, MEMORY, TRUTH, VERSION, Kind
from importexport.records import FORMULA_PATTERN
from memories.base_models import DAY_KEY_PREFIX
from owners.models import Owner
from truths.accesses import flush_accesses

Line = dict[str, Any]

BATCH_SIZE = 1000
COLUMNS = (
    *("kind", "owner", "content", "stated_at", "status", "type", "category", "importance", "source"),
    *("pinned", "generation", "access_count", "last_accessed_at", "conversation_id", "edited_at"),
    *("deleted_at", "id"),
)


def export_lines(owner: Owner | None = None) -> Iterator[bytes]:
    """Export `owner`, or all owners. The first and last lines let an import detect truncation."""
    yield encode_json_lines([{"kind": "export", "format": FORMAT, "version": VERSION}])
    with open_snapshot(owner) as owners:
        for exported_owner in owners:
            fields = {
                "owner": exported_owner.name,
                "created_at": exported_owner.created_at,
                "key": exported_owner.secret,
            }
            yield encode_json_lines([{"kind": "owner", **fields, "time_zone": exported_owner.time_zone}])
            for kind in KINDS.values():
                yield from map(encode_json_lines, load_lines(exported_owner, kind))
    yield encode_json_lines([{"kind": "end"}])


def export_csv(owner: Owner | None = None) -> Iterator[bytes]:
    """Truths and memories without their history. Excel needs the byte-order mark to read UTF-8."""
    yield codecs.BOM_UTF8 + encode_csv_rows([COLUMNS])
    with open_snapshot(owner) as owners:
        for exported_owner in owners:
            for kind in (TRUTH, MEMORY):
                yield from (
                    encode_csv_rows(map(get_cells, lines)) for lines in load_lines(exported_owner, kind)
                )


FORMATS = {"jsonl": export_lines, "csv": export_csv}
MEDIA_TYPES = {"jsonl": "application/x-ndjson", "csv": "text/csv; charset=utf-8"}


def encode_json_lines(lines: Iterable[Line]) -> bytes:
    text = b"".join(to_json(line) + b"\n" for line in lines)
    for separator in "\x85\u2028\u2029":  # some readers end a line at these
        text = text.replace(separator.encode(), b"\\u%04x" % ord(separator))
    return text


def get_cells(line: Line) -> list[object]:
    fields = line if line["dated"] else {**line, "stated_at": None}
    values = to_jsonable_python([fields.get(name) for name in COLUMNS])
    return [escape_formula(value) if isinstance(value, str) else value for value in values]


def escape_formula(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from evaluating the cell."""
    return f"'{cell}" if FORMULA_PATTERN.match(cell) else cell


def encode_csv_rows(rows: Iterable[Iterable[object]]) -> bytes:
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue().encode()


@contextmanager
def open_snapshot(owner: Owner | None) -> Iterator[Iterator[Owner]]:
    """Open a repeatable-read transaction, which blocks no writer."""
    flush_accesses(owner.pk if owner else None)
    outermost = not connection.in_atomic_block
    with transaction.atomic():
        if outermost:
            with connection.cursor() as cursor:
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        yield (Owner.objects.filter(pk=owner.pk) if owner else Owner.objects.all()).iterator()


def load_lines(owner: Owner, kind: Kind) -> Iterator[list[Line]]:
    foreign_keys = [name for name, link in kind.links.items() if link.many_to_one]
    names = [*(["id"] if kind.has_id else []), *sorted(kind.values, key="content".__ne__), *foreign_keys]
    columns = [kind.values[name].name if name in kind.values else name for name in names]
    rows = kind.model._base_manager.filter(owner=owner).order_by(columns[0]).values_list(*columns)
    for batch in iter_batches(rows.iterator(BATCH_SIZE), BATCH_SIZE):
        lines = [
            {"kind": kind.name, "owner": owner.name, **dict(zip(names, row, strict=True))} for row in batch
        ]
        for name, related in load_relations(kind, [line.get("id") for line in lines]):
            for line in lines:
                line[name] = related[line["id"]]
        yield [add_totals(line) if kind.parts else line for line in lines]


def load_relations(kind: Kind, ids: list[Any]) -> Iterator[tuple[str, dict[Any, list[Any]]]]:
    """Yield the name of each list field, and its items by row id."""
    for name, link in kind.links.items():
        if link.many_to_many:
            through, source, target = kind.get_through_table(name)
            pairs = through._base_manager.filter(**{f"{source}__in": ids}).order_by(target)
            yield name, group_pairs(pairs.values_list(source, target))
    for name, part in kind.parts.items():
        rows = part.model._base_manager.filter(**{f"{part.parent}__in": ids}).order_by("id")
        yield name, group_pairs((row.pop(part.parent), row) for row in rows.values(part.parent, *part.values))


def group_pairs(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups


def add_totals(line: Line) -> Line:
    """Add the virtual fields of a minimal record."""
    dates = [line["carried_accessed_at"], *(access["accessed_at"] for access in line["accesses"])]
    line["access_count"] = line.pop("carried_accesses") + len(line["accesses"])
    line["last_accessed_at"] = max(filter(None, dates), default=None)
    if "statements" in line:
        keys = (statement["conversation"] for statement in line["statements"])
        line["conversation_id"] = next((key for key in keys if not key.startswith(DAY_KEY_PREFIX)), None)
    return line
