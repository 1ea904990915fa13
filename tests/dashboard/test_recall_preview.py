from django.template.defaultfilters import floatformat
from django.test import Client

from owners.keys import create_key
from tests.dashboard_helpers import post_form
from tests.factories import create_memory, create_truth, get_accessed_contents

MESSAGE = "Find me somewhere for dinner"


def test_it_shows_what_the_api_returns_and_counts_no_access(curator_client, ada):
    create_truth(ada, "Is allergic to shellfish")
    create_truth(ada, "Uses Emacs", pinned=True)
    create_truth(ada, "Maintains a PostgreSQL extension")
    for number in range(12):
        create_memory(ada, f"I had dinner at table {number}")

    page = post_form(curator_client, "try", owner="ada", message=MESSAGE)
    recalled, near_misses = page.context["recalled"], page.context["near_misses"]
    assert not get_accessed_contents()
    assert [truth.content for truth in near_misses.truths] == ["Maintains a PostgreSQL extension"]
    assert len(near_misses.memories) == 2 and floatformat(recalled.memories[0].score, 3) in page.text

    client = Client(headers={"Authorization": f"Bearer {create_key(ada)[1]}"})
    reply = client.post("/api/v1/context", {"message": MESSAGE}, "application/json").json()
    assert reply["prompt"] == recalled.prompt
    assert [truth["score"] for truth in reply["truths"]] == [truth.score for truth in recalled.truths]


def test_a_refusal_shows_beside_the_message(curator_client):
    assert "100,000" in post_form(curator_client, "try", owner="ada", message="a" * 100_001).text
