import html
import re

from memories.models import Memory
from tests.dashboard_helpers import create_message, get_flash_messages, get_page, get_url
from tests.factories import create_memory, refetch


def get_rows(client, **query):
    rows = client.get(get_url("conversations"), query).context["rows"]
    return [(row["id"], row["text"], row.get("message_count"), row.get("memory_count")) for row in rows]


def post_quote(client, message, quote, content):
    data = {"message": message.pk, "quote": quote, "content": content, "category": "health"}
    return client.post(get_url("conversation", message.owner) + "?id=c1", data, follow=True)


def test_list_shows_first_lines_newest_first_and_searches_all_messages(curator_client, ada, bob, monkeypatch):
    create_message(ada, "old", "Plan a dinner", 9)
    create_message(ada, "old", "I don’t eat fish", 8)
    create_memory(ada, "I keep bees", 5, "tool")
    create_memory(ada, "I have no conversation", 4)
    create_message(ada, "new", "Fix my bike", 1)
    create_message(bob, "old", "I don't swim", 20)
    expected = [
        ("new", "Fix my bike", 1, None),
        ("tool", "I keep bees", None, 1),
        ("old", "Plan a dinner", 2, None),
    ]
    assert get_rows(curator_client) == expected
    assert get_rows(curator_client, q="DON'T") == [("old", "I don’t eat fish", 2, None)]
    monkeypatch.setattr("dashboard.conversations.CONVERSATIONS_PER_PAGE", 2)
    assert get_rows(curator_client) + get_rows(curator_client, p=2) == expected


def test_evidence_links_to_the_page_with_its_message(curator_client, ada, monkeypatch):
    monkeypatch.setattr("dashboard.conversations.MESSAGES_PER_PAGE", 1)
    create_message(ada, "c 1/?", "Hello", 3)
    message = create_message(ada, "c 1/?", "By the way, I keep bees <3", 2)
    memory = create_memory(ada, "Keeps bees", 2, "c 1/?", quote="I keep bees", source_id=message.pk)
    link = re.search(
        r'href="([^"#]*)#[^"]*">See the message', get_page(curator_client, "memories_memory_change", memory)
    )
    page = curator_client.get(html.unescape(link[1])).text
    assert "By the way, <mark>I keep bees</mark> &lt;3" in page and "Keeps bees" in page and "Forget" in page


def test_selected_words_become_a_memory_with_their_source(curator_client, ada):
    message = create_message(ada, "c1", "Quick one. I am\ncoeliac, so no pasta", 30, pending=0)
    post_quote(curator_client, message, "I am\r\ncoeliac", "I am coeliac")
    memory = Memory.objects.get()
    statement = memory.statements.get()
    assert (memory.content, memory.category, memory.stated_at) == (
        "I am coeliac",
        "health",
        message.stated_at,
    )
    assert (statement.source, [statement.quote]) == (message, refetch(message).quotes)
    assert "already" in get_flash_messages(post_quote(curator_client, message, "coeliac", "I am coeliac"))


def test_quote_that_is_not_in_the_message_is_rejected_and_the_input_kept(curator_client, ada):
    page = post_quote(curator_client, create_message(ada, "c1", "Hello"), "I fly", "I am a pilot").text
    assert "not in the message" in page and "I am a pilot" in page
    assert not Memory.objects.exists()


def test_unknown_conversation_is_not_found(curator_client, ada):
    assert curator_client.get(get_url("conversation", ada), {"id": "typo"}).status_code == 404
