import pytest

from conflicts.models import Conflict
from conflicts.resolution import Action, apply_resolution
from curation.truths import edit_truth
from distillation.tasks import run_pending_work_inline
from memories.models import Memory
from owners.changes import ASSISTANT
from tests.dashboard_helpers import create_conflict, get_flash_messages, get_page, get_url, post_form
from tests.factories import PERSON, create_memory, create_truth, get_active_truths, refetch


def test_the_page_holds_all_that_a_decision_needs(curator_client, sample_data):
    page = get_page(curator_client, "review")
    for expected in (
        "Keeps two bees",
        "I sold my bees",
        "<ins>Sold their",
        "About bees",
        "not yet strong enough",
    ):
        assert expected in page
    assert f"<b>{sample_data.conflict.strength:.2f}</b>" in page


def test_a_second_reviewer_is_told_that_it_is_settled(curator_client, sample_data):
    apply_resolution(sample_data.conflict, Action.REJECT, PERSON)
    assert (
        "no longer open"
        in post_form(curator_client, "conflicts_conflict_change", sample_data.conflict, action="accept").text
    )
    assert get_active_truths(sample_data.owner) == ["Keeps two bees"]


def test_a_merge_with_no_text_decides_nothing(curator_client, sample_data):
    page = post_form(
        curator_client, "conflicts_conflict_change", sample_data.conflict, action="merge", content=" "
    ).text
    assert "A merge needs content" in page and refetch(sample_data.conflict).status == "open"


def test_skipped_conflicts_return_at_the_end_of_the_queue(curator_client, ada):
    first, second, third = (
        create_conflict(create_truth(ada, f"Has {name}"), f"No {name}", "") for name in "abc"
    )

    def reject_conflict(conflict):
        return curator_client.post(get_url("conflicts_conflict_change", conflict), {"action": "reject"}).url

    assert reject_conflict(second) == get_url("conflicts_conflict_change", third)
    assert reject_conflict(third) == get_url("conflicts_conflict_change", first)
    assert reject_conflict(first) == get_url("review")
    assert "Nothing needs your decision" in get_page(curator_client, "review")


def test_an_assistants_request_is_reviewed_without_evidence(curator_client, ada):
    conflict = edit_truth(create_truth(ada, "Is vegan", pinned=True), "Eats fish", ASSISTANT)
    assert "An assistant asked to change" in get_page(curator_client, "review")
    post_form(curator_client, "conflicts_conflict_change", conflict, action="accept")
    assert get_active_truths(ada) == ["Eats fish"]


def test_merge_text_is_shown_again_if_the_conflict_has_closed(curator_client, sample_data):
    apply_resolution(sample_data.conflict, Action.REJECT, PERSON)
    response = post_form(
        curator_client,
        "conflicts_conflict_change",
        sample_data.conflict,
        action="merge",
        content="Keeps one hive",
    )
    assert "Keeps one hive</textarea>" in response.text


@pytest.mark.parametrize("has_rival", [False, True])
@pytest.mark.parametrize("action", list(Action))
def test_reopened_conflict_survives_a_run_and_can_be_decided_again(
    curator_client, ada, judge, action, has_rival
):
    truth = create_truth(ada, "Lives in Leeds", evidence="I live in Leeds")
    for text in ("I live in Cork", "Lives in Cork"):
        judge.set_comparison("Lives in Leeds", text, "contradicts", "Lives in Cork", sure=False)
    if has_rival:
        create_truth(ada, "Lives in Cork", days_ago=1)
    else:
        create_memory(ada, "I live in Cork", 1, "c2")
    run_pending_work_inline()
    conflict, expected_truths = truth.conflicts.get(), get_active_truths(ada)
    apply_resolution(conflict, action, PERSON, "Lives near Cork" if action == Action.MERGE else None)
    run_pending_work_inline()

    assert "Reopened" in get_flash_messages(post_form(curator_client, "reopen_conflict", conflict))
    run_pending_work_inline()
    assert (get_active_truths(ada), list(Conflict.objects.open())) == (expected_truths, [conflict])
    assert {memory.status for memory in Memory.objects.all()} == {"active"}
    apply_resolution(conflict, Action.ACCEPT, PERSON)
    run_pending_work_inline()
    assert get_active_truths(ada) == ["Lives in Cork"]


@pytest.mark.parametrize("action", [Action.ACCEPT, Action.REJECT, Action.KEEP_BOTH])
def test_reopening_does_not_revert_a_later_edit(curator_client, sample_data, action):
    apply_resolution(sample_data.conflict, action, PERSON)
    edit_truth(sample_data.truth, "Keeps hens", PERSON)
    expected_truths = get_active_truths(sample_data.owner)
    assert "cannot be reopened" in get_flash_messages(
        post_form(curator_client, "reopen_conflict", sample_data.conflict)
    )
    assert get_active_truths(sample_data.owner) == expected_truths
