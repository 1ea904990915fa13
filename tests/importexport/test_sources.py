import io
from datetime import UTC, datetime

import openpyxl
import pytest

from importexport import sources
from importexport.importing import import_files
from memories.models import Memory
from owners.errors import InvalidRequestError
from owners.models import Owner
from tests.import_helpers import build_zip, import_content, open_named, read_texts

pytestmark = pytest.mark.django_db


def build_workbook(**sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "Hidden" else "visible"
        for row in rows:
            sheet.append(row)
    workbook.save(file := io.BytesIO())
    return file.getvalue()


def test_workbook_sheets_are_read_like_csv():
    timestamp = datetime(2024, 3, 12, tzinfo=UTC)
    rows = [
        ["My notes"],
        [],
        ["Date", "Person", "Note", "Importance"],
        [timestamp.date(), "Mum", "Likes crème, a lot", 0.8],
    ]
    report = import_content(build_workbook(Notes=rows, Cover=[["Exported today"]], Hidden=[["I smoke"]]))
    assert list(Memory.objects.values_list("content", "stated_at", "importance")) == [
        ("Mum likes crème, a lot", timestamp, 0.8)
    ]
    assert sorted(report.skipped_files.values()) == [["Cover"], ["Hidden"]]


def test_damaged_workbook_is_rejected():
    with pytest.raises(InvalidRequestError, match="damaged"):
        read_texts(build_zip({"xl/workbook.xml": "<"}))


def test_unrecognized_archive_members_are_reported_by_name():
    report = import_content(
        build_zip({"notes.md": "I swim", "settings.json": '{"theme": "dark"}'}), dry_run=True
    )
    assert report.added == {"memory": 1}
    assert report.skipped_files == {"Line 1: content is missing or empty": ["settings.json"]}


def test_one_invalid_file_prevents_the_whole_import():
    files = [open_named("good.txt", "I swim"), open_named("bad.csv", "content,date\nI run,soon")]
    with pytest.raises(InvalidRequestError, match=r"^bad\.csv: Line 2: stated_at"):
        import_files(files, "ada")
    assert not Owner.objects.exists()


def test_date_order_is_inferred_per_file():
    files = [
        open_named("uk.csv", "content,date\nA,12/03/2024\nB,25/03/2024"),
        open_named("us.csv", "content,date\nC,03/12/2024\nD,03/25/2024"),
    ]
    import_files(files, "ada")
    assert [memory.stated_at.day for memory in Memory.objects.order_by("content")] == [12, 25, 12, 25]


def test_progress_is_reported_for_each_step():
    events = []
    import_files([open_named("notes", "I swim\nI run")], "ada", on_progress=events.append)
    assert [event for event in events if event.done] == [
        ("Reading", 2, None),
        ("Embedding", 2, 2),
        ("Writing", 2, 2),
    ]


def test_nesting_limit():
    archive = b"I swim"
    for name in ("notes.txt", "a.zip", "b.zip"):
        archive = build_zip({name: archive})
    assert read_texts(archive) == ["I swim"]
    with pytest.raises(InvalidRequestError, match="limit of 3 levels"):
        read_texts(build_zip({"c.zip": archive}))


def test_size_limit_is_shared_by_nested_archives(monkeypatch):
    monkeypatch.setattr(sources, "MAX_UNPACKED_BYTES", 10_000)
    inner = build_zip({"notes.txt": "I swim\n" * 1000})
    assert len(read_texts(build_zip({"a.zip": inner}))) == 1000
    with pytest.raises(InvalidRequestError, match="unpacks to more than"):
        read_texts(build_zip({"a.zip": inner, "b.zip": inner}))
