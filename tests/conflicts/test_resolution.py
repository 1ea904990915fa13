import pytest

from conflicts.models import Conflict
from conflicts.resolution import Action, apply_resolution
from curation.truths import add_truth, edit_truth
from memories.models import Memory
from owners.changes import ASSISTANT
from owners.errors import InvalidRequestError, InvalidStateError
from tests.factories import PERSON, create_memory, create_truth, get_active_truths, refetch, run_distillation
from truths.models import Truth

TARTU, GHENT, STATEMENT = "Lives in Tartu", "Lives in Ghent", "I live in Ghent"


@pytest.fixture
def tartu(ada, judge):
    for text in (STATEMENT, GHENT):
        judge.set_comparison(TARTU, text, "contradicts", GHENT)
    for text in ("I live in Tartu", TARTU):
        judge.set_comparison(GHENT, text, "contradicts", TARTU)
    for text in ("Lives near Ghent", "Lives in Antwerp"):
        judge.set_comparison(text, "I live in Tartu", "contradicts", TARTU)
    return create_truth(ada, TARTU, evidence="I live in Tartu")


@pytest.fixture
def conflict(ada, tartu):
    create_memory(ada, STATEMENT, 3, "c1")
    run_distillation()
    return Conflict.objects.get()


def get_recalled():
    return sorted(Memory.objects.recallable().values_list("content", flat=True))


@pytest.mark.parametrize(
    ("action", "content", "status", "truths", "memories", "protected"),
    [
        ("accept", None, "accepted", [GHENT], [STATEMENT], [False]),
        ("reject", None, "rejected", [TARTU], ["I live in Tartu"], [False]),
        ("merge", "Lives near Ghent", "merged", ["Lives near Ghent"], [STATEMENT], [True]),
        ("keep_both", None, "kept_both", [GHENT, TARTU], [STATEMENT, "I live in Tartu"], [True, True]),
    ],
)
def test_resolution_survives_later_runs(ada, conflict, action, content, status, truths, memories, protected):
    apply_resolution(conflict, Action(action), PERSON, content)
    run_distillation()
    assert (Conflict.objects.get().status, get_active_truths(ada), get_recalled()) == (
        status,
        truths,
        memories,
    )
    assert [truth.protected for truth in Truth.objects.active()] == protected


def test_keep_both_prevents_further_conflicts_between_the_truths(ada, conflict):
    apply_resolution(conflict, Action.KEEP_BOTH, PERSON)
    create_memory(ada, STATEMENT, conversation="c2")
    create_memory(ada, "I live in Tartu", conversation="c3")
    run_distillation()
    assert (Conflict.objects.count(), len(get_recalled())) == (1, 2)


def test_only_a_new_statement_reopens_a_rejected_conflict(ada, conflict):
    apply_resolution(conflict, Action.REJECT, PERSON)
    create_memory(ada, STATEMENT, conversation="c2")
    run_distillation()
    assert Conflict.objects.open().get().strength == 0.2


def test_a_second_decision_is_refused_with_the_reason(conflict):
    stale_page = refetch(conflict)
    apply_resolution(conflict, Action.REJECT, PERSON)
    with pytest.raises(InvalidStateError, match="rejected"):
        apply_resolution(stale_page, Action.ACCEPT, PERSON)


def test_an_edit_makes_the_conflict_obsolete_and_its_evidence_is_weighed_again(conflict):
    edit_truth(conflict.truth, "Lives in Riga", PERSON)
    assert conflict.evidence.get().pending
    with pytest.raises(InvalidStateError, match="obsolete"):
        apply_resolution(conflict, Action.ACCEPT, PERSON)


@pytest.mark.parametrize(("action", "content"), [("merge", None), ("merge", "  "), ("accept", "Other words")])
def test_content_is_validated_for_each_action(conflict, action, content):
    with pytest.raises(InvalidRequestError):
        apply_resolution(conflict, Action(action), PERSON, content)
    assert refetch(conflict).status == "open"


@pytest.mark.parametrize(
    ("action", "content", "truths"),
    [
        ("accept", None, [GHENT]),
        ("reject", None, [TARTU]),
        ("merge", "Lives in both", ["Lives in both"]),
        ("keep_both", None, [GHENT, TARTU]),
    ],
)
def test_a_conflict_between_two_truths(ada, tartu, action, content, truths):
    add_truth(ada, GHENT, ASSISTANT)
    run_distillation()
    apply_resolution(Conflict.objects.get(), Action(action), PERSON, content)
    run_distillation()
    assert (get_active_truths(ada), Conflict.objects.open().count()) == (truths, 0)


def test_accepting_an_undated_change_dates_it(ada, judge, tartu):
    judge.set_comparison(GHENT, "I moved to Tartu", "supersedes", TARTU)
    create_memory(ada, "I moved to Tartu", 200)
    Memory.objects.filter(pk=create_memory(ada, STATEMENT).pk).update(dated=False)
    run_distillation()
    apply_resolution(Conflict.objects.get(), Action.ACCEPT, PERSON)
    run_distillation()
    assert (get_active_truths(ada), get_recalled(), Conflict.objects.count()) == ([GHENT], [STATEMENT], 1)


def test_a_merge_supersedes_the_evidence_that_its_text_contradicts(judge, conflict):
    judge.set_comparison("Lives in Antwerp", STATEMENT, "contradicts", GHENT)
    apply_resolution(conflict, Action.MERGE, PERSON, "Lives in Antwerp")
    run_distillation()
    assert (get_recalled(), Conflict.objects.count()) == ([], 1)
