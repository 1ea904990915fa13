import re

from memories.models import Memory, Message
from owners.models import ApiKey
from tests.dashboard_helpers import post_form
from tests.factories import create_memory, find_tables_containing, refetch
from tests.message_helpers import search_excerpts, send_messages


def test_a_topic_is_listed_deleted_restored_and_erased(ada, curator_client):
    create_memory(ada, "My husband Dan took the <b>piano</b>")
    create_memory(ada, "I keep bees")
    send_messages(ada, "c1", "Draft a reply to Dan about the piano")
    page = post_form(curator_client, "topic", owner="ada", topic="my husband").text
    ids = re.findall(r'name="selected" value="([^"]+)" checked', page)
    assert len(ids) == 2 and "<b>piano" not in page

    assert (
        "Deleted messages"
        in post_form(curator_client, "forget_topic", ada, action="delete", selected=ids).text
    )
    assert search_excerpts(ada, "piano") == [] and Memory.objects.active().count() == 1
    post_form(curator_client, "forget_topic", ada, action="restore", selected=ids)
    assert len(search_excerpts(ada, "piano")) == 1

    assert "1 memory" in post_form(curator_client, "forget_topic", ada, action="preview", selected=ids).text
    assert Message.objects.exists()
    post_form(curator_client, "forget_topic", ada, action="erase", selected=ids)
    assert not find_tables_containing("piano") and Memory.objects.get().content == "I keep bees"


def test_another_owners_items_are_out_of_reach(ada, bob, curator_client):
    memory = create_memory(bob, "My husband Dan took the piano")
    assert "piano" not in post_form(curator_client, "topic", owner="bob", topic="Dan").text
    for owner in (ada, bob):
        post_form(curator_client, "forget_topic", owner, action="erase", selected=[memory.pk])
    assert Memory.objects.active().count() == 1


def test_a_time_zone_and_a_keys_categories_are_set_in_the_admin(ada, curator_client):
    post_form(curator_client, "set_time_zone", ada, time_zone="Asia/Tokyo")
    post_form(curator_client, "owners_apikey_add", owner="ada", scope="tool", categories=["professional"])
    assert (refetch(ada).time_zone, ApiKey.objects.get().categories) == ("Asia/Tokyo", ["professional"])
