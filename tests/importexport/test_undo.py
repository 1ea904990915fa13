"""Undoing an import restores the owner's earlier state, whatever distillation did with it."""

from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from curation.erasure import erase_owner
from importexport.models import Import
from importexport.undo import undo_import
from memories.models import Access, Memory, Message, Statement
from owners.changes import find_owner
from tests.dashboard_helpers import (
    create_curator,
    create_logged_in_client,
    create_sample_data,
    get_page,
    get_url,
)
from tests.factories import (
    create_memory,
    create_truth,
    find_tables_containing,
    get_active_truths,
    get_past_time,
    run_distillation,
)
from tests.import_helpers import export_content, get_memory_contents, import_content, to_jsonl
from truths.models import Truth

pytestmark = pytest.mark.usefixtures("judge")


def build_line(content, days_ago=1, **fields):
    return {"content": content, "stated_at": get_past_time(days_ago).isoformat(), **fields}


def undo_last_import():
    return undo_import(Import.objects.latest("id"))


def test_export_imported_into_the_wrong_owner_can_move_to_the_right_one(ada, bob):
    create_sample_data(ada, "quokkas")
    export, memory_contents = export_content(ada), get_memory_contents()
    erase_owner(ada)
    create_truth(bob, "Lives in Leeds", evidence="I live in Leeds")
    receipts = set(bob.receipts.all())
    import_content(export, owner="bob")
    run_distillation()

    undo_last_import()
    assert (get_active_truths(bob), get_memory_contents("bob")) == (["Lives in Leeds"], ["I live in Leeds"])
    assert find_tables_containing("quokkas") == []
    assert set(bob.receipts.all()) == receipts

    import_content(export, owner=None)
    assert get_memory_contents() == memory_contents
    assert get_active_truths(find_owner("ada")) == ["Keeps two quokkas"]
    assert find_owner("ada").secret != find_owner("bob").secret


def test_replacement_is_reverted_and_the_file_can_be_imported_again(ada, judge):
    create_truth(ada, "Lives in Leeds", evidence="I live in Leeds")
    judge.set_comparison("Lives in Leeds", "I moved to Bristol", "supersedes", "Lives in Bristol")
    content = to_jsonl(build_line("I moved to Bristol"))
    for _ in range(2):
        import_content(content)
        run_distillation()
        assert get_active_truths(ada) == ["Lives in Bristol"]
        undo_last_import()
        run_distillation()
        assert (get_active_truths(ada), get_memory_contents()) == (["Lives in Leeds"], ["I live in Leeds"])


@pytest.mark.parametrize("messages_expired", [False, True])
def test_memories_and_truths_extracted_from_imported_messages_are_removed(messages_expired, ada, judge):
    judge.add_extraction("I keep quokkas", "I keep quokkas")
    judge.set_lasting("I keep quokkas", "Keeps quokkas")
    for_day = {day: {"role": "user", **build_line("I keep quokkas", day)} for day in (1, 2, 3)}
    import_content(to_jsonl(*({"id": f"c{day}", "messages": [line]} for day, line in for_day.items())))
    create_memory(ada, "I play the oboe", conversation="c1")
    run_distillation()
    assert get_active_truths(ada) == ["Keeps quokkas"]
    if messages_expired:
        Message.objects.all().delete()
    undo_last_import()
    assert find_tables_containing("quokkas") == []
    assert get_memory_contents() == ["I play the oboe"]


def test_repeats_leave_existing_rows_as_they_were(ada):
    def get_state():
        return [
            list(Memory.objects.values_list("pk", "stated_at", "carried_accesses")),
            list(Truth.objects.values_list("pk", "stated_at", "pinned", "source")),
            Statement.objects.count(),
            Access.objects.count(),
        ]

    create_memory(ada, "I keep bees", days_ago=50, conversation="first")
    create_truth(ada, "Lives in Leeds")
    initial_state = get_state()
    memory_line = build_line("I keep bees", conversation_id="second", access_count=7)
    import_content(to_jsonl(memory_line, build_line("Lives in Leeds", kind="truth", pinned=True)))
    assert Truth.objects.get().pinned
    undo_last_import()
    assert get_state() == initial_state


def test_memories_from_other_sources_survive(ada, judge):
    judge.set_equivalent("I keep bees", "I am a beekeeper")
    create_memory(ada, "I keep bees", days_ago=50, conversation="earlier")
    import_content(to_jsonl(build_line("I am a beekeeper"), build_line("I play the oboe")))
    record = Import.objects.get()
    import_content("I row on Sundays")
    create_memory(ada, "I play the oboe", conversation="later")
    assert run_distillation()["merged"] == 1
    undo_import(record)
    assert get_memory_contents() == ["I keep bees", "I play the oboe", "I row on Sundays"]
    assert Statement.objects.count() == 3


@pytest.mark.parametrize("source", ["user_created", "promoted"])
@pytest.mark.parametrize("relation", ["refines", "supersedes"])
def test_truth_displaced_by_an_imported_truth_returns(relation, source, ada, judge):
    create_truth(ada, "Lives in Texas", evidence="I live in Texas")
    judge.set_comparison("Lives in Texas", "Lives in Austin", relation, "Lives in Austin")
    judge.set_comparison("Lives in Austin", "Lives in Texas", "confirms")
    import_content(to_jsonl(build_line("Lives in Austin", kind="truth", source=source)))
    run_distillation()
    assert get_active_truths(ada) == ["Lives in Austin"]
    undo_last_import()
    assert (get_active_truths(ada), get_memory_contents()) == (["Lives in Texas"], ["I live in Texas"])
    assert not Truth.objects.get().protected
    assert find_tables_containing("Austin") == []


def test_command_lists_previews_and_undoes(ada):
    def run_command(*arguments):
        call_command("undo_import", *arguments, stdout=(output := StringIO()))
        return output.getvalue()

    for _ in range(2):  # the second import adds nothing, so it is not recorded
        import_content("I keep bees")
    [line] = run_command().splitlines()
    import_id, _, owner_name, summary = line.split("\t")
    assert (owner_name, summary) == ("ada", "1 memory")
    with pytest.raises(CommandError, match="would erase 1 memory of ada"):
        run_command(import_id)
    assert get_memory_contents() == ["I keep bees"]
    assert "erased 1 memory" in run_command(import_id, "--yes")
    with pytest.raises(CommandError, match="No import has the id"):
        run_command(import_id, "--yes")


def test_admin_previews_and_undoes_only_a_visible_owners_import(ada, bob):
    client = create_logged_in_client(create_curator(ada))
    for name in ("ada", "bob"):
        import_content("I keep bees", owner=name)
    own_url, other_url = (get_url("undo_import", owner.imports.get()) for owner in (ada, bob))
    page = get_page(client, "import")
    assert own_url in page and other_url not in page
    assert client.post(other_url).status_code == 404

    digest = client.get(own_url).context["seen"]
    assert get_memory_contents() == ["I keep bees"]
    client.post(own_url, {"seen": digest})
    assert (get_memory_contents(), get_memory_contents("bob")) == ([], ["I keep bees"])
