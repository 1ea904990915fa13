from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from conflicts.models import Conflict
from curation.erasure import (
    erase_conversation,
    erase_memory,
    erase_owner,
    erase_truth,
)
from curation.erasure_report import ErasureCounts, preview_erasure
from curation.memories import edit_memory
from curation.truths import edit_truth, update_truth_metadata
from curation.undo import undo_last_revision
from memories.models import Memory
from memories.storage import MemoryInput, build_memories
from owners.models import Owner
from tests.factories import (
    PERSON,
    create_memory,
    create_truth,
    find_tables_containing,
    get_active_truths,
    refetch,
    run_distillation,
)

TEXAS, AUSTIN, ZILKER = "Lives in Texas", "Lives in Austin, Texas", "Lives in Zilker, Austin, Texas"


@pytest.fixture
def story(ada, judge):
    """A truth refined twice and then challenged."""
    truth = create_truth(ada, TEXAS, evidence="I live in Texas")
    judge.set_comparison(TEXAS, "Home is Austin", "refines", AUSTIN, explanation="It names Austin.")
    judge.set_comparison(AUSTIN, "I live in Zilker", "refines", ZILKER, explanation="Zilker is in Austin.")
    for existing in (TEXAS, AUSTIN, ZILKER):
        judge.set_comparison(
            existing, "I live in Maine", "contradicts", "Lives in Maine", explanation=f"Not “{existing}”."
        )
        judge.set_comparison(
            existing, "I moved to Ohio", "supersedes", "Lives in Ohio", explanation=f"Not “{existing}”."
        )
    for days_ago, text in [(9, "Home is Austin"), (8, "I live in Zilker"), (7, "I live in Maine")]:
        create_memory(ada, text, days_ago, conversation=text.split()[-1].lower()[:2])
        run_distillation()
    assert get_active_truths(ada) == [ZILKER]
    return truth


def get_memory(text):
    return Memory.objects.get(content=text)


def test_erasing_a_truth_erases_its_revisions_and_conflicts(story):
    assert erase_truth(story).counts == ErasureCounts(truths=1, revisions=3, conflicts=1)
    assert find_tables_containing("Lives in") == []
    assert Memory.objects.count() == 4


def test_erasing_a_truth_with_memories_erases_its_evidence(story):
    erase_truth(story, with_memories=True)
    assert find_tables_containing("Texas") == find_tables_containing("Austin") == []


def test_preview_reports_the_same_and_erases_nothing(ada, story):
    preview = preview_erasure(lambda: erase_truth(story, with_memories=True))
    assert get_active_truths(ada) == [ZILKER]
    assert erase_truth(story, with_memories=True) == preview


@pytest.mark.parametrize("pinned", [False, True])
def test_erasing_a_memory_reverts_its_refinement(ada, story, pinned):
    update_truth_metadata(story, pinned=pinned)
    erase_memory(get_memory("Home is Austin"))
    assert (get_active_truths(ada), refetch(story).generation) == ([TEXAS], 0)
    assert find_tables_containing("Austin") == []
    assert get_memory("I live in Zilker").pending


def test_erasing_a_memory_removes_its_wording_from_revisions(ada, story):
    create_memory(ada, "I moved to Ohio")
    run_distillation()
    erase_memory(get_memory("I live in Zilker"))
    assert find_tables_containing("Zilker") == []
    assert [revision.before for revision in story.revisions.all()] == ["", TEXAS, AUSTIN]


def test_past_text_is_erased_with_its_last_evidence(ada, story):
    create_memory(ada, "I moved to Ohio")
    run_distillation()
    for text in ("I live in Texas", "Home is Austin", "I live in Zilker"):
        erase_memory(get_memory(text))
    assert (get_active_truths(ada), find_tables_containing("Texas")) == (["Lives in Ohio"], [])


def test_user_written_text_survives_erasure_of_the_evidence(ada, story):
    edit_truth(story, "Lives in the south", PERSON)
    erase_memory(get_memory("Home is Austin"))
    assert (get_active_truths(ada), find_tables_containing("Austin")) == (["Lives in the south"], [])


def test_erasing_a_challenger_erases_its_conflict(story):
    erase_memory(get_memory("I live in Maine"))
    assert find_tables_containing("Maine") == []


@pytest.mark.parametrize(("pinned", "left"), [(False, []), (True, ["Keeps bees"])])
def test_unprotected_truth_is_erased_with_its_only_evidence(ada, pinned, left):
    erase_memory(create_truth(ada, "Keeps bees", evidence="I keep bees", pinned=pinned).evidence.get())
    assert get_active_truths(ada) == left


def test_a_run_writes_nothing_back_after_an_erasure(ada, judge):
    truth = create_truth(ada, TEXAS, evidence="I live in Texas")
    judge.set_comparison(TEXAS, "I live in Maine", "contradicts", "Lives in Maine")
    create_memory(ada, "I live in Maine")
    judge.on_call = lambda: [erase_memory(row) for row in truth.evidence.all()]
    assert run_distillation()["failed"] == 0
    assert (find_tables_containing("Texas"), Conflict.objects.count()) == ([], 0)


def test_a_run_writes_nothing_back_for_an_erased_owner(ada, judge, settings):
    settings.IRIS_MIN_STATEMENTS = 1
    judge.set_lasting("I keep bees", "Keeps bees")
    create_memory(ada, "I keep bees")
    judge.on_call = lambda: [erase_owner(owner) for owner in Owner.objects.all()]
    assert run_distillation()["failed"] == 0
    assert find_tables_containing("bees") == find_tables_containing(str(ada.pk)) == []


def test_erasing_a_conversation_erases_memories_with_no_other_source(ada, bob):
    create_memory(ada, "I volunteer at the lifeboat station", 3, "c7")
    first = create_memory(ada, "I play the oboe", 5, "c1").stated_at
    oboe = create_memory(ada, "I play the oboe", 3, "c7", quote="The oboe is my instrument")
    create_memory(bob, "I row", 3, "c7")
    assert erase_conversation(ada, "c7").counts == ErasureCounts(memories=1)
    assert find_tables_containing("lifeboat") == find_tables_containing("instrument") == []
    assert (refetch(oboe).stated_at, bob.memory_set.count()) == (first, 1)


def test_erasing_an_owner_erases_all_and_only_their_rows(ada, bob, story):
    Memory.objects.bulk_create(
        build_memories(ada, [MemoryInput(f"Texas note {index}") for index in range(253)])
    )
    for index in range(3):
        create_memory(bob, f"Note {index}")
    with pytest.raises(CommandError, match="--yes"):
        call_command("erase_owner", "ada")
    call_command("erase_owner", "ada", "--yes", stdout=(out := StringIO()))
    assert "257 memories" in out.getvalue()
    assert find_tables_containing("Texas") == find_tables_containing(str(ada.pk)) == []
    assert Memory.objects.count() == 3


def test_undone_promotion_is_erased_with_its_memory(ada):
    undo_last_revision(create_truth(ada, "Keeps bees", evidence="I keep bees"), PERSON)
    erase_memory(get_memory("I keep bees"))
    assert find_tables_containing("bees") == []


def test_truth_retired_by_a_memory_edit_is_erased_with_the_memory(ada, judge):
    rewritten = edit_memory(
        create_truth(ada, "Keeps bees", evidence="I keep bees").evidence.get(), "I like tea"
    )
    run_distillation()
    erase_memory(rewritten)
    assert find_tables_containing("bees") == []


def test_pre_edit_wording_is_erased_with_its_memory(ada):
    edit_truth(create_truth(ada, "Keeps bees", evidence="I keep bees"), "Keeps hens", PERSON)
    erase_memory(get_memory("I keep bees"))
    assert (get_active_truths(ada), find_tables_containing("bees")) == (["Keeps hens"], [])


def test_erased_refinement_is_removed_from_its_truths_conflicts(ada, judge):
    create_truth(ada, "Lives in Maine", days_ago=200, pinned=True)
    create_truth(ada, TEXAS, evidence="I live in Texas")
    judge.set_comparison(TEXAS, "Home is Austin", "refines", AUSTIN)
    judge.set_comparison("Lives in Maine", AUSTIN, "contradicts", AUSTIN)
    create_memory(ada, "Home is Austin", 9)
    run_distillation()
    assert Conflict.objects.open().get().proposed_content == AUSTIN
    erase_memory(get_memory("Home is Austin"))
    assert find_tables_containing("Austin") == []
