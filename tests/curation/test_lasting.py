"""What the person decided holds, also against older sayings that arrive afterwards."""

import pytest

from conflicts.models import Conflict
from conflicts.resolution import Action, apply_resolution
from curation.deletion import delete_truth, restore_memory
from curation.erasure import erase_expired, erase_memory
from curation.memories import edit_memory
from curation.truths import edit_truth
from curation.undo import undo_last_revision
from memories.models import Memory
from owners.changes import ASSISTANT
from tests.factories import (
    PERSON,
    create_memory,
    create_truth,
    get_active_truths,
    get_past_time,
    refetch,
    run_distillation,
)
from truths.models import Truth

TARTU, GHENT, PORTO = "Lives in Tartu", "Lives in Ghent", "Lives in Porto"
OBOE, BASSOON = "Plays the oboe", "Plays the bassoon"


@pytest.fixture
def tartu(ada, judge):
    judge.set_comparison(TARTU, "I live in Ghent", "contradicts", GHENT)
    judge.set_comparison(TARTU, "We moved to Ghent", "supersedes", GHENT)
    judge.set_comparison(TARTU, "We moved to Porto", "supersedes", PORTO)
    judge.set_comparison(TARTU, "I live in Porto", "contradicts", PORTO)
    return create_truth(ada, TARTU, evidence="I live in Tartu")


@pytest.mark.parametrize(
    ("statement", "days_ago", "truth"),
    [
        ("We moved to Ghent", 2, TARTU),
        ("I live in Ghent", 2, TARTU),
        ("We moved to Ghent", None, GHENT),
        ("We moved to Porto", 2, PORTO),
    ],
)
def test_rejection_covers_earlier_statements_of_the_same_change(ada, tartu, statement, days_ago, truth):
    create_memory(ada, "I live in Ghent", 3, "c1")
    run_distillation()
    apply_resolution(Conflict.objects.get(), Action.REJECT, PERSON)
    late_arrival = create_memory(ada, statement, days_ago, "c2")
    run_distillation()
    assert (get_active_truths(ada), Conflict.objects.count()) == ([truth], 1)
    assert (refetch(late_arrival).status == "retired") == (truth == TARTU)


def test_restoring_rejected_evidence_reopens_its_conflict(ada, tartu):
    ghent = create_memory(ada, "I live in Ghent", 3)
    run_distillation()
    apply_resolution(Conflict.objects.get(), Action.REJECT, PERSON)
    restore_memory(ghent, PERSON)
    run_distillation()
    assert Conflict.objects.open().get().evidence.get() == ghent


def test_what_a_rejected_memory_displaced_is_weighed_again(ada, judge, tartu):
    judge.set_comparison("I live in Ghent", "I live in Porto", "contradicts", PORTO)
    ghent = create_memory(ada, "I live in Ghent", 5)
    create_memory(ada, "I live in Porto", 3)
    run_distillation()
    apply_resolution(Conflict.objects.open().get(), Action.REJECT, PERSON)
    run_distillation()
    assert Conflict.objects.open().get().evidence.get() == ghent


def test_restored_memory_is_superseded_only_after_the_truth_is_restated(ada, tartu):
    ghent = create_memory(ada, "I live in Ghent", 200)
    run_distillation()
    restore_memory(ghent, PERSON)
    Truth.objects.all().requeue()
    run_distillation()
    assert refetch(ghent).status == "active"

    create_memory(ada, "I live in Tartu")
    Truth.objects.all().requeue()
    run_distillation()
    assert refetch(ghent).status == "superseded"


def test_undoing_an_edit_restores_the_evidence_that_it_superseded(ada, judge, tartu):
    judge.set_comparison(GHENT, "I live in Tartu", "contradicts", TARTU)
    edit_truth(tartu, GHENT, PERSON)
    run_distillation()
    undo_last_revision(tartu, PERSON)
    run_distillation()
    assert [memory.content for memory in tartu.evidence.active()] == ["I live in Tartu"]


def test_edit_is_compared_with_pending_evidence(ada, judge, tartu, monkeypatch):
    monkeypatch.setattr("distillation.weighing.BATCH_SIZE", 1)
    judge.set_comparison(GHENT, "I live in Tartu", "contradicts", TARTU)
    create_memory(ada, "I keep bees", 300)
    edit_truth(tartu, GHENT, PERSON)
    run_distillation()
    assert Memory.objects.get(content="I live in Tartu").status == "superseded"


@pytest.mark.parametrize(("days_ago", "truths"), [(30, [BASSOON]), (None, [BASSOON, OBOE])])
def test_pre_edit_wording_returns_only_after_a_new_statement(ada, judge, settings, days_ago, truths):
    settings.IRIS_MIN_STATEMENTS = 1
    edit_truth(create_truth(ada, OBOE), BASSOON, PERSON)
    judge.set_lasting("I am an oboist", OBOE)
    create_memory(ada, "I am an oboist", days_ago)
    run_distillation()
    assert get_active_truths(ada) == truths


def test_editing_a_memory_restores_the_memory_that_it_superseded(ada, judge):
    judge.set_comparison("I drive a Fiat", "I drive a Skoda", "contradicts", "Drives a Skoda")
    fiat, skoda = create_memory(ada, "I drive a Fiat", 9), create_memory(ada, "I drive a Skoda", 5)
    run_distillation()
    edit_memory(skoda, "My sister drives a Skoda")
    run_distillation()
    assert refetch(fiat).status == "active"


def test_deleted_truth_stays_retired_when_its_memory_is_erased(ada, judge, settings):
    settings.IRIS_MIN_STATEMENTS = 1
    truth = create_truth(ada, OBOE, evidence="I play the oboe")
    delete_truth(truth, ASSISTANT)
    erase_memory(truth.evidence.get())
    judge.set_lasting("I am an oboist", OBOE)
    create_memory(ada, "I am an oboist", 30)
    run_distillation()
    assert get_active_truths(ada) == []


def test_old_deletion_does_not_dismiss_later_statements(ada):
    truth = create_truth(ada, OBOE, evidence="I play the oboe")
    delete_truth(truth, ASSISTANT)
    Truth.objects.update(deleted_at=get_past_time(31))
    again = create_memory(ada, "I play the oboe", conversation="later")
    erase_expired()
    assert (Truth.objects.count(), refetch(again).verdict) == (0, "")
