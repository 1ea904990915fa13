import pytest

from inference.situations import CRITICAL_COLUMN, IMPERSONAL_COLUMN, USER_NAME_PATTERN, load_examples


def test_every_situation_has_messages_and_matters_to_some_kind():
    messages, kinds = load_examples("situations.txt"), load_examples("kinds.txt")

    assert (messages[1][:, CRITICAL_COLUMN + 1 :].sum(axis=0) >= 4).all()
    assert kinds[1][:, :IMPERSONAL_COLUMN].any(axis=0).all()
    assert not [text for text in messages[0] + kinds[0] if not text.strip() or set(text) & set("{}|")]


@pytest.mark.parametrize(
    "text",
    [
        "Name is Ada",
        "User's name is Ada Lovelace",
        "my name is ada",
        "Is called Åsa",
        "Is named Kofi",
        "Goes by TJ",
        "Prefers to be called 'Bea'",
        "Likes to be addressed as Dr Okafor",
        "Call me Ishmael",
        "Name: 明",
    ],
)
def test_the_owners_name_is_recognised(text):
    assert USER_NAME_PATTERN.match(text)


@pytest.mark.parametrize(
    "text",
    [
        "User's son's name is Leo",
        "Has a dog named Rex",
        "Goes by train to work",
        "Is known for puns",
        "Named the cat Miso",
    ],
)
def test_other_names_are_not_the_owners(text):
    assert not USER_NAME_PATTERN.match(text)
