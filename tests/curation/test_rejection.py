"""One memory can be right about one truth and wrong about another."""

import pytest

from conflicts.models import Conflict
from conflicts.resolution import Action, apply_resolution
from curation.deletion import delete_truth
from curation.erasure import erase_owner
from curation.truths import update_truth_metadata
from curation.undo import undo_change, undo_last_revision
from memories.models import Change, Memory
from tests.factories import PERSON, create_memory, create_truth, get_active_truths, refetch, run_distillation
from tests.import_helpers import export_content, import_content
from truths.models import Truth

HOME, NEW_HOME = "Lives in Tartu", "Lives in Ghent"
WORK, NEW_WORK = "Works in Tartu", "Works in Ghent"
MOVED, AGAIN = "We moved to Ghent", "We have moved to Ghent"


@pytest.fixture
def home(ada, judge):
    for words in (MOVED, AGAIN):
        judge.set_comparison(HOME, words, "supersedes", NEW_HOME)
        judge.set_comparison(NEW_HOME, words, "confirms")
    return create_truth(ada, HOME, evidence="I live in Tartu")


@pytest.fixture
def work(ada, judge):
    judge.set_comparison(WORK, MOVED, "supersedes", NEW_WORK)
    return create_truth(ada, WORK, evidence="I work in Tartu")


def undo(owner, work):
    memory = create_memory(owner, MOVED, 5, "c1")
    run_distillation()
    undo_last_revision(work, PERSON)
    return memory


def reject(owner, work):
    update_truth_metadata(work, pinned=True)
    memory = create_memory(owner, MOVED, 5, "c1")
    run_distillation()
    apply_resolution(work.conflicts.get(), Action.REJECT, PERSON)
    update_truth_metadata(work, pinned=False)
    return memory


def weigh_all_again():
    Memory.objects.all().requeue()
    Truth.objects.all().requeue()
    run_distillation()


def do_nothing(owner, judge):
    return owner


def merge(owner, judge):
    judge.set_equivalent(MOVED, AGAIN)
    create_memory(owner, AGAIN, 4, "c2")
    assert run_distillation()["merged"] == 1
    judge.set_comparison(WORK, AGAIN, "supersedes", "Has a job in Ghent")
    return owner


def merge_and_part(owner, judge):
    merge(owner, judge)
    undo_change(Change.objects.get(kind="merged"))
    return owner


def export_and_import(owner, judge):
    file = export_content(owner)
    erase_owner(owner)
    import_content(file)
    return type(owner).objects.get()


@pytest.mark.parametrize("later", [do_nothing, merge, merge_and_part, export_and_import])
@pytest.mark.parametrize("decide", [undo, reject])
def test_evidence_of_another_truth_stays_active_and_the_rejection_persists(
    ada, judge, home, work, decide, later
):
    memory = decide(ada, work)
    assert refetch(memory).status == "active"
    owner = later(ada, judge)
    weigh_all_again()
    assert get_active_truths(owner) == [NEW_HOME, WORK]
    assert refetch(memory).get_merge_result() in refetch(home).evidence.active()
    assert not Conflict.objects.open()


@pytest.mark.parametrize("relation", ["supersedes", "refines"])
def test_a_rejected_change_does_not_return_through_the_other_truth(ada, judge, home, work, relation):
    reject(ada, work)
    judge.set_comparison(WORK, NEW_HOME, relation, NEW_WORK)
    weigh_all_again()
    assert (get_active_truths(ada), Conflict.objects.open().count()) == ([NEW_HOME, WORK], 0)


def test_restored_text_that_contradicts_the_other_truth_needs_review(ada, judge, home, work):
    judge.set_comparison(NEW_HOME, WORK, "supersedes", HOME)
    undo(ada, work)
    run_distillation()
    assert (get_active_truths(ada), Conflict.objects.open().get().truth) == ([NEW_HOME, WORK], home)


def test_undoing_both_changes_retires_the_memory(ada, home, work):
    memory = undo(ada, work)
    undo_last_revision(home, PERSON)
    assert (get_active_truths(ada), refetch(memory).status) == ([HOME, WORK], "retired")


@pytest.mark.parametrize(("action", "status"), [(Action.ACCEPT, "active"), (Action.REJECT, "retired")])
@pytest.mark.parametrize("decide", [undo, reject])
def test_another_open_conflict_keeps_its_evidence(ada, home, work, decide, action, status):
    update_truth_metadata(home, pinned=True)
    memory = decide(ada, work)
    weigh_all_again()
    apply_resolution(Conflict.objects.open().get(truth=home), action, PERSON)
    weigh_all_again()
    assert (refetch(memory).status, refetch(work).content, Conflict.objects.open().count()) == (
        status,
        WORK,
        0,
    )


def test_the_rejected_change_is_not_promoted_once_the_other_conflict_is_gone(
    ada, judge, settings, home, work
):
    update_truth_metadata(home, pinned=True)
    reject(ada, work)
    delete_truth(home, PERSON)
    settings.IRIS_MIN_STATEMENTS = 1
    judge.set_lasting(MOVED, NEW_WORK)
    judge.set_comparison(WORK, NEW_WORK, "contradicts", NEW_WORK)
    run_distillation()
    assert get_active_truths(ada) == [WORK]


def test_restatement_reopens_the_conflict_with_the_strength_of_one_statement(ada, judge, home, work):
    judge.set_comparison(WORK, MOVED, "contradicts", NEW_WORK)
    create_memory(ada, MOVED, 6, "c0")
    reject(ada, work)
    create_memory(ada, MOVED, conversation="c2")
    run_distillation()
    assert (refetch(work).content, Conflict.objects.open().get().strength < 0.3) == (WORK, True)
