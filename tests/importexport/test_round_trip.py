import json
from io import StringIO
from pathlib import Path

import pytest
from django.apps import apps
from django.core.management import call_command
from django.db import connection, transaction
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import rule, run_state_machine_as_test

from conflicts.models import Conflict
from conflicts.resolution import Action, apply_resolution
from curation.deletion import delete_memory, delete_truth
from curation.erasure import erase_conversation, erase_memory, erase_owner, erase_truth
from curation.memories import edit_memory
from curation.truths import add_truth, edit_truth
from curation.undo import undo_revision
from importexport.exporting import export_csv, export_lines
from importexport.kinds import KINDS
from memories.conversations import ChatMessage, store_messages
from memories.models import Change, Memory, Message
from owners.changes import find_owner, set_time_zone
from owners.errors import InvalidRequestError
from tests.distillation.test_state_machine import Store, configure_judge
from tests.factories import (
    PERSON,
    create_accesses,
    create_memory,
    create_truth,
    dump_tables,
    find_tables_containing,
    get_active_truths,
    run_distillation,
)
from tests.import_helpers import export_content, get_memory_contents, import_content, to_jsonl
from truths.models import Revision, Truth

FIRST_RELEASE = Path(__file__).parents[1] / "released" / "export-0.1.jsonl"
CHAT = [ChatMessage(role="user", content="I volunteer at the lifeboat station")]


def populate_history(owner, judge):
    """Create a refinement, a replacement, a merge, conflicts, a deletion and a pending message."""
    configure_judge(judge)
    create_truth(owner, "Lives in Tartu", evidence="I live in Tartu")
    create_memory(owner, "I live in old Tartu", 50, "c1", quote="I live in old Tartu, by the river")
    run_distillation()
    create_memory(owner, "I moved to Ghent", 20, "c2")
    judge.set_equivalent("I keep bees", "I am keeping bees")
    create_accesses(create_memory(owner, "I keep bees", 9, "c3"), 2)
    create_memory(owner, "I am keeping bees", 8, "c4")
    add_truth(owner, "Is vegan", PERSON, pinned=True, category="health")
    judge.set_comparison("Is vegan", "I eat fish now", "supersedes", "Eats fish")
    create_memory(owner, "I eat fish now", conversation="c5")
    run_distillation()
    delete_memory(create_memory(owner, "I dislike my neighbour"), PERSON)
    store_messages(owner, "c7", CHAT)


def dump_owner_rows(owner):
    """Read from the tables, not from an export, so that a field that the export forgets is missed."""
    local_fields = {"owner_id", "due_at", "owner_version", "embedding"}
    rows_by_model = {}
    for kind in KINDS.values():
        rows = kind.model.objects.filter(owner=owner)
        for path in ["", *kind.parts, *(name for name, link in kind.links.items() if link.many_to_many)]:
            model = kind.parts[path].model if path in kind.parts else kind.model
            skipped = local_fields | ({"id"} if model._meta.auto_field else set())
            names = [field.attname for field in model._meta.fields if field.attname not in skipped]
            columns = (
                [f"{path}__{name}" for name in names] if path in kind.parts else [*names, path or names[0]]
            )
            rows_by_model[kind.name, path] = sorted(map(repr, rows.values_list(*columns)))
    return rows_by_model


def assert_round_trip(owner):
    before, file = dump_owner_rows(owner), export_content(owner)
    connection.check_constraints()
    erase_owner(owner)
    import_content(file, None)
    connection.check_constraints()
    owner = find_owner(owner.name)
    assert dump_owner_rows(owner) == before
    assert export_content(owner) == file
    return owner


def test_every_model_is_exported_or_listed_as_excluded():
    exported = {part.model for kind in KINDS.values() for part in (kind, *kind.parts.values())}
    project_models = {
        model
        for app in ("owners", "memories", "truths", "conflicts")
        for model in apps.all_models[app].values()
    }
    left_out = {model.__name__ for model in project_models - exported if not model._meta.auto_created}
    assert left_out == {"Owner", "ApiKey", "Snapshot", "Recollection", "PendingReply"}


def test_round_trip_preserves_rows(ada, judge):
    populate_history(ada, judge)
    assert {json.loads(line)["kind"] for line in export_content(ada).splitlines()} == {
        "export",
        "owner",
        "end",
        *KINDS,
    }

    ada = assert_round_trip(ada)

    assert store_messages(ada, "c7", CHAT).repeated == 1
    undo_revision(Revision.objects.get(cause="replaced"), PERSON)
    apply_resolution(Conflict.objects.open().get(), Action.ACCEPT, PERSON)
    assert get_active_truths(ada) == ["Eats fish", "Lives in old Tartu"]


def test_distillation_after_round_trip_makes_no_judge_call(ada, judge):
    populate_history(ada, judge)
    run_distillation()
    ada = assert_round_trip(ada)
    before = dump_owner_rows(ada)
    assert run_distillation()["judge_calls"] == 0
    assert dump_owner_rows(ada) == before


class RoundTripStore(Store):
    """After any history, the store survives a round trip, and none of its earlier exports changes it."""

    def __init__(self, owner, judge):
        super().__init__(find_owner(owner.name), judge)
        self.exports = []

    @rule()
    def run_round_trip(self):
        self.owner = assert_round_trip(self.owner)
        self.exports.append(export_content(self.owner))

    def teardown(self):
        self.run_round_trip()
        before = dump_tables()
        for file in self.exports:
            import_content(file)
        assert dump_tables() == before
        super().teardown()


def test_round_trip_preserves_any_history(ada, judge):
    configure_judge(judge)
    run_state_machine_as_test(
        lambda: RoundTripStore(ada, judge), settings=settings(max_examples=5, stateful_step_count=20)
    )


@pytest.mark.parametrize("write", [export_lines, export_csv])
@settings(max_examples=12)
@given(texts=st.lists(st.text(min_size=1).map("{}x".format) | st.text("=+-@'\";,\t\r\n\u2028x"), max_size=4))
def test_round_trip_preserves_any_text(ada, write, texts):
    with transaction.atomic():
        for text in texts:
            create_memory(ada, f"{text}.")
        import_content(b"".join(write(ada)), "copy")
        assert get_memory_contents("copy") == get_memory_contents("ada")
        transaction.set_rollback(True)


def test_older_export_recreates_no_removed_row(ada, judge):
    populate_history(ada, judge)
    older, older_table = export_content(ada), b"".join(export_csv(ada))
    erase_truth(Truth.objects.get(content="Lives in Ghent"), with_memories=True)
    edit_memory(Memory.objects.active().get(content__contains="bees"), "I keep goats")
    erase_conversation(ada, "c7")
    erase_memory(Memory.objects.get(content__contains="neighbour"))
    apply_resolution(Conflict.objects.open().get(), Action.REJECT, PERSON)
    edit_truth(Truth.objects.get(), "Is vegetarian", PERSON)
    before = dump_tables()

    assert not +import_content(older).added and not +import_content(older_table).added

    assert dump_tables() == before
    assert not any(find_tables_containing(word) for word in ("Ghent", "bees", "lifeboat", "neighbour"))


def test_import_to_another_owner_does_not_modify_source(ada, judge):
    populate_history(ada, judge)
    file = export_content(ada)

    import_content(file, "bob")

    connection.check_constraints()
    bob = find_owner("bob")
    assert export_content(ada) == file
    assert (get_memory_contents("bob"), get_active_truths(bob)) == (
        get_memory_contents("ada"),
        get_active_truths(ada),
    )
    moved = Truth.objects.get(owner=bob, content="Lives in Ghent")
    assert [(memory.owner, memory.content) for memory in moved.evidence.all()] == [(bob, "I moved to Ghent")]
    assert Change.objects.get(owner=bob, kind="merged").memory.inputs.filter(owner=bob).count() == 2

    delete_truth(moved, PERSON)
    assert not +import_content(file, "bob").added
    assert export_content(ada) == file


def test_link_to_another_owners_row_is_dropped(ada, bob):
    existing = create_truth(bob, "Lives in Tartu", evidence="I live in Tartu")
    before = export_content(bob)
    line = {
        "kind": "truth",
        "id": str(existing.pk),
        "content": "Is tall",
        "evidence": [str(existing.evidence.get().pk)],
    }

    import_content(to_jsonl(line))

    assert not Truth.objects.get(owner=ada).evidence.exists()
    assert export_content(bob) == before


def test_line_order_is_irrelevant(ada, judge):
    populate_history(ada, judge)
    file = export_content(ada)
    erase_owner(ada)
    import_content(b"".join(reversed(file.splitlines(keepends=True))))
    assert export_content(find_owner("ada")) == file


def test_export_merges_into_an_owner_with_existing_rows(ada, bob, judge):
    create_accesses(create_memory(bob, "I keep bees", 9, "theirs"), 2)
    create_truth(bob, "Lives in Tartu", evidence="I live in Tartu")
    run_distillation()
    create_memory(ada, "I keep bees.", 3, "ours")
    create_truth(ada, "Lives in Ghent", days_ago=5)
    run_distillation()

    import_content(export_content(bob))

    bees = Memory.objects.with_usage_status().get(owner=ada, content__contains="bees")
    assert (bees.times_said, bees.access_count) == (2, 3)
    configure_judge(judge)
    run_distillation()
    conflict = Conflict.objects.open().get(owner=ada)
    assert (conflict.existing_content, conflict.proposed_content) == ("Lives in Tartu", "Lives in Ghent")


def test_round_trip_of_all_owners(ada, bob):
    create_memory(ada, "I keep bees")
    create_memory(bob, "I keep goats")
    call_command("export_memories", stdout=(out := StringIO()))
    with pytest.raises(InvalidRequestError, match="several owners"):
        import_content(out.getvalue(), "ada")
    erase_owner(ada)
    erase_owner(bob)

    import_content(out.getvalue(), None)

    assert (get_memory_contents("ada"), get_memory_contents("bob")) == (["I keep bees"], ["I keep goats"])
    assert b"goats" not in export_content(find_owner("ada"))


def test_truncated_export_is_rejected(ada):
    create_memory(ada, "I keep bees")
    with pytest.raises(InvalidRequestError, match="cut short"):
        import_content(b"".join(export_content(ada).splitlines(keepends=True)[:-1]), "bob")


def test_csv_holds_no_formula(ada):
    create_memory(ada, '=HYPERLINK("http://example.com")', conversation="@c1")
    [_, row] = b"".join(export_csv(ada)).decode().splitlines()
    assert ",\"'=HYPERLINK(" in row and ",'@c1," in row


def test_version_1_export_is_imported(db):
    import_content(FIRST_RELEASE.read_bytes(), None)

    assert get_active_truths(find_owner("ada")) == ["Is vegan", "Lives in Ghent"]
    moves = Revision.objects.filter(truth__content="Lives in Ghent").values_list("cause", flat=True)
    assert list(moves) == ["promoted", "refined", "replaced"]
    assert Conflict.objects.open().get().evidence.get().content == "I eat fish now"
    assert Memory.objects.active().with_access_stats().get(generation=1).access_count == 3
    assert Message.objects.get().conversation == "c7"
    assert store_messages(find_owner("ada"), "c7", CHAT).repeated == 1


def test_round_trip_preserves_time_zone_offset_and_expiry(ada):
    set_time_zone(ada, "America/Los_Angeles")
    line = {"content": "I am in Osaka", "stated_at": "2024-03-10T21:30:00-08:00", "expires_at": "2099-01-01"}
    import_content(json.dumps(line))
    export = export_content(ada)
    erase_owner(ada)
    import_content(export, None)
    memory = Memory.objects.get()
    assert (memory.owner.time_zone, memory.utc_offset, memory.expires_at.year) == (
        "America/Los_Angeles",
        -480,
        2099,
    )
