import threading
from datetime import UTC, datetime
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from conflicts.models import Conflict
from conflicts.resolution import Action, apply_resolution
from curation.deletion import delete_truth
from curation.erasure import erase_memory
from curation.memories import edit_memory
from importexport import importing
from importexport.exporting import export_lines
from importexport.writing import Writer
from memories.models import Memory
from owners.errors import InvalidRequestError
from owners.models import Owner
from tests.factories import (
    PERSON,
    create_memory,
    create_truth,
    dump_tables,
    find_tables_containing,
    get_active_truths,
    get_past_time,
    run_distillation,
)
from tests.import_helpers import get_memory_contents, import_content, to_jsonl
from truths.models import Truth

BEES = {
    "owner": "ada",
    "content": "I keep bees",
    "stated_at": "2024-03-12T10:00:00Z",
    "access_count": 7,
    "last_accessed_at": "2026-12-30T08:00:00Z",
    "generation": 1,
    "conversation_id": "c7",
}
HOME = {"kind": "truth", "owner": "ada", "content": "Lives in Tartu", "source": "promoted"}
MOVE = {
    "kind": "conflict",
    "owner": "ada",
    "existing_content": "Lives in Tartu",
    "proposed_content": "Lives in Ghent",
}

pytestmark = pytest.mark.django_db


def test_minimal_record_keeps_fields_and_is_unscheduled():
    import_content(to_jsonl(BEES), None)

    memory = Memory.objects.with_access_stats().get(owner__name="ada")
    assert (memory.stated_at, memory.dated) == (datetime(2024, 3, 12, 10, tzinfo=UTC), True)
    assert (memory.access_count, memory.last_accessed_at.day, memory.generation) == (7, 30, 1)
    assert (memory.pending, memory.due_at, memory.statements.get().conversation) == (1, None, "c7")


def test_content_is_the_only_required_field():
    import_content(to_jsonl({"content": "I keep bees"}, {"kind": "truth", "content": "Is tall"}))

    truth = Truth.objects.get()
    assert not Memory.objects.get().dated
    assert (truth.source, truth.revisions.get().after) == ("user_created", "Is tall")


def test_conflict_can_precede_its_truth_in_the_file(ada):
    import_content(to_jsonl(MOVE, HOME))
    apply_resolution(Conflict.objects.get(), Action.ACCEPT, PERSON)
    assert get_active_truths(ada) == ["Lives in Ghent"]


def test_duplicate_content_adds_statement_to_existing_memory():
    again = {"content": "i keep bees.", "stated_at": "2025-01-01", "conversation_id": "c8"}
    report = import_content(to_jsonl(BEES, again, again))

    memory = Memory.objects.with_usage_status().get()
    assert (memory.times_said, memory.access_count, memory.stated_at.year, memory.due_at) == (
        2,
        8,
        2025,
        None,
    )
    assert (+report.added, report.skipped.total()) == ({"memory": 1, "repeat": 1}, 1)


def test_import_is_idempotent():
    file = to_jsonl(BEES, HOME, MOVE, {"content": "Undated"}, {"content": "I smoke", "status": "superseded"})
    import_content(file)
    before = dump_tables()
    assert import_content(file).format_lines()[0] == "Nothing new to import."
    assert dump_tables() == before


def test_reimport_reverts_no_deletion_edit_rejection_or_erasure(ada, judge):
    file = to_jsonl(BEES, HOME, MOVE, {"content": "My daughter is called Mara"})
    import_content(file)
    apply_resolution(Conflict.objects.get(), Action.REJECT, PERSON)
    delete_truth(Truth.objects.get(), PERSON)
    erase_memory(Memory.objects.get(content="I keep bees"))
    edit_memory(Memory.objects.get(), "My daughter is called Maren")
    run_distillation()

    import_content(file)
    run_distillation()

    assert (get_active_truths(ada), get_memory_contents()) == ([], ["My daughter is called Maren"])
    assert not Conflict.objects.open()


def test_existing_truth_gains_the_imported_pin(ada):
    create_truth(ada, "Lives in Tartu")
    import_content(to_jsonl({**HOME, "pinned": True}))
    assert Truth.objects.get().pinned


def test_secrets_are_masked_in_every_field():
    text = "the password is made-up-pw-93!"
    import_content(
        to_jsonl(
            {"content": text, "quote": text}, HOME, {**MOVE, "proposed_content": text, "explanation": text}
        )
    )
    assert not find_tables_containing("made-up-pw")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"content": "unfinished}', "not valid JSON"),
        ('{"content": "unfinished"', "not valid JSON"),
        ("nonsense", "not valid JSON"),
        ("17", "not an object"),
        ('"I keep goats"', "not an object"),
        ('{"stated_at": "2024-01-01"}', "content is missing"),
        ('{"content": "  "}', "content is empty"),
        ('{"content": ["x"]}', "content is .* valid string"),
        (to_jsonl({"content": "x" * 10_001}), "limit is 10,000"),
        ('{"content": "x", "kind": "rumour"}', "kind is 'rumour'. Input should be 'memory', "),
        ('{"content": "x", "status": "asleep"}', "status is 'asleep'. Input should be 'active', "),
        ('{"content": "x", "stated_at": "last spring"}', "stated_at: 'last spring' is not a date"),
        ('{"content": "x", "stated_at": "2999-01-01"}', "cannot be when it was said"),
        ('{"content": "x", "importance": 7}', "importance is '7'.* less than or equal to 1"),
        ('{"content": "x", "access_count": -1}', "access_count is '-1'.* greater than or equal to 0"),
        ('{"content": "x", "generation": 99999}', "generation"),
        ('{"content": "x", "deleted_at": "2024-01-01"}', "must be .retired"),
        ('{"content": "x", "owner": "bob"}', "several owners"),
        ('{"kind": "export", "version": 99}', "later release"),
        ('{"kind": "revision", "cause": "edited", "role": "person"}', "truth is missing"),
        ('{"kind": "turn", "conversation": "c", "text": "x", "stated_at": "2024-01-01"}', "needs its id"),
        ('{"kind": "owner", "key": "short"}', "key is 'short'"),
        ('{"content": "x", "statements": [{"conversation": "c"}]}', "statements.0.stated_at is missing"),
        (to_jsonl(MOVE), "no truth"),
        ('{"content": ' + "[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:40],
)
def test_invalid_line_aborts_import_with_line_number(line, cause):
    with pytest.raises(InvalidRequestError, match=f"^Line 3: .*{cause}"):
        import_content(f"{to_jsonl(BEES)}\n{line}\n{to_jsonl(BEES)}")
    assert not Owner.objects.exists()


def test_jsonl_with_invalid_first_line_is_rejected():
    with pytest.raises(InvalidRequestError, match=r"^Line 1: this is not valid JSON"):
        import_content(f"nonsense\n{to_jsonl(BEES)}")


def test_cyclic_merges_are_rejected():
    first_id, second_id = (f"01a2d776-900b-7327-9a38-2c13bb83bdb{digit}" for digit in "12")
    lines = [
        {"content": a, "id": a, "merged_into": b, "status": "retired"}
        for a, b in [(first_id, second_id), (second_id, first_id)]
    ]
    with pytest.raises(InvalidRequestError, match="merged into itself"):
        import_content(to_jsonl(*lines))


def test_nul_and_surrogates_are_stripped():
    import_content(to_jsonl({"content": "I keep\0 bees \ud83d 🐝"}))
    assert get_memory_contents() == ["I keep bees  🐝"]


def test_write_failure_rolls_back(monkeypatch):
    monkeypatch.setattr(Writer, "write_links", lambda self: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        import_content(to_jsonl(BEES, HOME))
    assert not Owner.objects.exists()


def test_dry_run_estimates_without_writing_or_embedding(monkeypatch):
    monkeypatch.setattr(importing, "build_index_fields", None)
    report = import_content(to_jsonl(BEES, HOME, BEES), dry_run=True)
    assert report.format_lines()[0] == "Would import 1 memory, 1 truth for ada."
    assert report.estimate.calls and "input tokens" in report.format_lines()[-2]
    assert not Owner.objects.exists()


def test_command_prints_the_report_or_the_error(tmp_path):
    (file := tmp_path / "notes").write_text(to_jsonl({"content": "I keep bees", "mood": "calm"}))
    with pytest.raises(CommandError, match=r"Line 1: no owner is named.*Nothing was imported"):
        call_command("import_memories", file)
    with pytest.raises(CommandError, match="No such file"):
        call_command("import_memories", tmp_path / "missing")

    call_command("import_memories", file, "--owner", "ada", stdout=(out := StringIO()))

    assert out.getvalue().startswith("Imported 1 memory for ada.\nFields that were not used: mood.")


def run_on_other_connection(action):
    """Run it on another connection, and fail if it has to wait for this one."""

    def run():
        try:
            action()
        finally:
            connection.close()

    (thread := threading.Thread(target=run)).start()
    thread.join(20)
    assert not thread.is_alive()


@pytest.mark.django_db(transaction=True)
def test_embedding_does_not_hold_owner_lock(ada, monkeypatch):
    indexed = importing.build_index_fields

    def write_during_embedding(texts):
        run_on_other_connection(lambda: create_memory(ada, "I keep bees"))
        return indexed(texts)

    monkeypatch.setattr(importing, "build_index_fields", write_during_embedding)
    import_content(to_jsonl(BEES))
    assert Memory.objects.with_usage_status().get().times_said == 2


@pytest.mark.django_db(transaction=True)
def test_export_is_a_consistent_snapshot(ada):
    create_memory(ada, "I keep bees")
    chunks = export_lines(ada)
    start = next(chunks) + next(chunks) + next(chunks)
    run_on_other_connection(lambda: create_truth(ada, "Lives in Tartu", evidence="I live in Tartu"))
    assert b"bees" in start and b"Tartu" not in b"".join(chunks)


def test_line_with_local_time_ahead_of_utc_is_deduplicated(ada):
    file = to_jsonl({"content": "I keep bees", "stated_at": f"{get_past_time(-0.3):%Y-%m-%d %H:%M}"})
    import_content(file)
    assert Memory.objects.get().stated_at <= get_past_time(0)
    erase_memory(Memory.objects.get())
    import_content(file)
    assert get_memory_contents() == []
