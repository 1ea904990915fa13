import re
from datetime import datetime

import pytest

from curation.memories import edit_memory
from memories.merges import merge_memories
from memories.models import Change, Memory
from memories.storage import MemoryInput, store_memory
from owners.changes import lock_owner, set_time_zone
from tests.dashboard_helpers import create_sample_data, get_flash_messages, get_page, get_url, post_form
from tests.factories import create_memory, create_truth, refetch


def test_each_shows_its_score_and_what_keeps_it_from_promotion(superuser_client, sample_data, bob):
    create_sample_data(bob, "hens")
    for page in (
        get_page(superuser_client, "memories_memory_changelist"),
        get_page(superuser_client, "memories_memory_change", sample_data.memory),
    ):
        assert "It has 2 of the 5 accesses needed." in page and "It scores 32 of the 50 needed." in page
    assert (
        "5 of the 20 memories"
        in post_form(superuser_client, "switch", owner="ada", next=get_url("memories_memory_changelist")).text
    )


def test_add_edit_delete_and_restore(curator_client, ada):
    post_form(
        curator_client,
        "memories_memory_add",
        owner="ada",
        content="I keep bees",
        category="hobbies",
        type="fact",
    )
    memory = Memory.objects.get()
    form = curator_client.get(get_url("memories_memory_change", memory)).context["form"].initial
    post_form(
        curator_client,
        "memories_memory_change",
        memory,
        **form | {"content": "I keep hens", "importance": 0.9},
    )
    assert (refetch(memory).content, refetch(memory).importance) == ("I keep hens", 0.9)
    post_form(curator_client, "memories_memory_delete", memory)
    assert refetch(memory).deleted_at
    post_form(curator_client, "restore_memory", memory)
    assert refetch(memory).status == "active"


def test_an_edit_from_a_stale_page_saves_nothing(curator_client, ada):
    memory = create_memory(ada, "I keep bees")
    form = curator_client.get(get_url("memories_memory_change", memory)).context["form"].initial
    edit_memory(memory, "I keep hens")
    assert (
        "while you were editing" in post_form(curator_client, "memories_memory_change", memory, **form).text
    )
    assert refetch(memory).content == "I keep hens"


def test_an_edit_does_not_reach_through_a_merge_made_meanwhile(curator_client, ada):
    memory, duplicate = create_memory(ada, "I keep bees", 5), create_memory(ada, "I do keep bees", 1)
    form = curator_client.get(get_url("memories_memory_change", memory)).context["form"].initial
    with lock_owner(ada.pk):
        merged = merge_memories([memory, duplicate])
    assert (
        "while you were editing" in post_form(curator_client, "memories_memory_change", memory, **form).text
    )
    assert refetch(merged).content == "I do keep bees"


def test_recent_changes_lists_what_the_system_did_with_undo(curator_client, sample_data):
    entries = curator_client.get(get_url("changes")).context["entries"]
    assert [getattr(entry, "kind", "") or entry.cause for entry in entries] == [
        *("merged", "superseded", "refined", "promoted")
    ]
    post_form(curator_client, "undo_change", sample_data.change)
    assert refetch(sample_data.change.memory).status == "active"
    assert "no longer superseded" in get_flash_messages(
        post_form(curator_client, "undo_change", sample_data.change)
    )


def test_undoing_a_merge_that_was_merged_again_asks_first(curator_client, ada):
    inputs = [create_memory(ada, text) for text in ("I keep bees", "I do keep bees", "Bees, I keep them")]
    with lock_owner(ada.pk):
        first = merge_memories(inputs[:2])
        merge_memories([first, inputs[2]])
    change = Change.objects.get(memory=first)
    assert "also undoes a later merge" in post_form(curator_client, "undo_change", change).text
    assert Memory.objects.active().count() == 1
    post_form(curator_client, "undo_change", change, later="")
    assert set(Memory.objects.active()) == set(inputs)


def test_paging_gives_each_row_once_and_goes_past_the_count(curator_client, sample_data, monkeypatch):
    monkeypatch.setattr("dashboard.changelist.ReadOnlyListAdmin.list_per_page", 2)
    monkeypatch.setattr("dashboard.changelist.BoundedCountPaginator.count_limit", 3)
    monkeypatch.setattr("dashboard.changes.PER_PAGE", 3)
    pages = [curator_client.get(get_url("memories_memory_changelist"), {"p": number}) for number in (1, 2, 3)]
    assert "of 3 or more" in pages[0].text
    assert [row for page in pages for row in page.context["rows"]] == list(
        Memory.objects.active().order_by("-id")
    )
    changes = [curator_client.get(get_url("changes"), {"p": number}).context for number in (1, 2)]
    assert len({entry.pk for page in changes for entry in page["entries"]}) == 4
    assert [page["page"]["has_next"] for page in changes] == [True, False]


def test_inactive_memories_say_what_became_of_them(curator_client, sample_data):
    post_form(curator_client, "memories_memory_delete", sample_data.conflict.evidence.get())
    page = re.sub(r"<[^>]*>", "", get_page(curator_client, "memories_memory_changelist", status="any"))
    for expected in (
        "It was superseded by “I like bees”.",
        "It was merged into “I do feed bees”.",
        "It was deleted.",
    ):
        assert expected in page
    assert "It was said in 1 of the" in page


def test_duplicate_is_named_by_its_text(curator_client, ada):
    duplicate, memory = create_memory(ada, "I keep <bees>"), create_memory(ada, "I keep hens")
    data = curator_client.get(get_url("memories_memory_change", memory)).context["form"].initial
    page = post_form(
        curator_client, "memories_memory_change", memory, **data | {"content": "i keep <bees>"}
    ).text
    assert f'{get_url("memories_memory_change", duplicate)}" dir="auto">“I keep &lt;bees&gt;”</a>' in page


def test_delete_message_counts_the_retired_truth(curator_client, ada):
    memory = create_truth(ada, "Keeps bees", evidence="I keep bees").evidence.get()
    assert "also retired 1 truth" in get_flash_messages(
        post_form(curator_client, "memories_memory_delete", memory)
    )
    assert "already" in get_flash_messages(post_form(curator_client, "memories_memory_delete", memory))


@pytest.mark.parametrize(
    ("stated_at", "expected"),
    [
        ("2025-03-11T04:30:00Z", "10 Mar 2025"),
        ("2025-03-11T09:30:00+09:00", "11 Mar 2025"),
        ("2025-03-11T00:00:00Z", "11 Mar 2025"),
    ],
    ids=["owner's time zone", "stated offset", "date with no time"],
)
def test_dates_are_in_the_owners_local_time(superuser_client, ada, bob, stated_at, expected):
    set_time_zone(ada, "America/Los_Angeles")
    memory = store_memory(ada, MemoryInput("I keep bees", stated_at=datetime.fromisoformat(stated_at)))
    post_form(superuser_client, "switch", owner="bob")
    assert expected in get_page(superuser_client, "memories_memory_change", memory)
    post_form(superuser_client, "switch", owner="ada")
    for page in ("memories_memory_changelist", "profile"):
        assert expected in get_page(superuser_client, page)
