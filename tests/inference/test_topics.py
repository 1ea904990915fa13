import pytest

from inference.topics import get_topics


@pytest.mark.parametrize(
    ("existing", "new"),
    [
        ("Lives in Texas", "I just moved to Colorado"),
        ("Ada lives in Texas", "We've settled in Ghent"),
        ("Works at Philips", "I retired last week"),
        ("Is vegan", "I eat fish now"),
        ("User's son is 8", "My son turned 9"),
        ("Is single", "I got engaged"),
    ],
)
def test_a_change_shares_a_topic_with_what_it_changes(existing, new):
    existing_topics, new_topics = get_topics([existing, new])
    assert set(existing_topics) & set(new_topics)


def test_any_text_has_a_topic():
    assert all(get_topics(["", " ", "?!", "東京に住んでいます", "word " * 2000]))
    assert get_topics([]) == []
