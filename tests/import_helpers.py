"""Short ways to import and export."""

import io
import json
import zipfile

from importexport.exporting import export_lines
from importexport.formats.base import ImportContext
from importexport.importing import import_files
from importexport.options import ImportOptions
from importexport.reading import Reader
from importexport.report import Report
from memories.models import Memory


def to_jsonl(*lines):
    return "".join(json.dumps(line) + "\n" for line in lines)


def build_zip(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def import_content(content, owner="ada", dry_run=False, **options):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    return import_files([file], owner, dry_run=dry_run, options=ImportOptions(**options))


def export_content(owner=None):
    return b"".join(export_lines(owner))


def get_memory_contents(owner="ada"):
    return sorted(Memory.objects.active().filter(owner__name=owner).values_list("content", flat=True))


def open_named(name, content):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    file.name = name
    return file


def read_texts(content, owner="ada", **options):
    """Return the text of each entry that the readers produce, without a database or an embedder."""
    reader = Reader(ImportContext(owner, ImportOptions(**options), Report()), {})
    return [entry.text for entry in reader.read_files([open_named("file", content)])]
