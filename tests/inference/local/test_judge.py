import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inference.judge import Claim, Failure, JudgeContext, Pair, Passage, PassageAnalysis
from inference.local.facts import replace_owner_name
from inference.local.judge import LocalJudge
from inference.local.language import is_english
from inference.local.windows import CONTEXT_TOKENS, MAX_TOKENS, build_windows

WORDS = (
    "I my we User 's is am have not no longer moved to and but , . ? son 9 Ghent live in who a ( \" 🐝 [SEP]"
)
TEXTS = st.lists(st.sampled_from(WORDS.split()), min_size=1, max_size=9).map(" ".join) | st.text(min_size=1)


@settings(max_examples=25)
@given(st.lists(TEXTS, min_size=2, max_size=3))
def test_arbitrary_text_never_fails_and_quotes_are_substrings(texts):
    judge, context = LocalJudge(), JudgeContext("ada")
    analyses = judge.extract([Passage(text) for text in texts], context)
    results = [
        *judge.compare([Pair(Claim(text), Claim(texts[0])) for text in texts], context),
        *judge.appraise([Claim(text) for text in texts], context),
        *analyses,
    ]
    assert len(results) == 3 * len(texts)
    assert not any(isinstance(result, Failure) for result in results)
    for text, analysis in zip(texts, analyses, strict=True):
        if isinstance(analysis, PassageAnalysis):
            quotes = [*(memory.quote for memory in analysis.memories), *analysis.excluded, *analysis.private]
            assert all(quote in text for quote in quotes)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 400), st.integers(0, 60)), min_size=1, max_size=6))
def test_windows_fit_the_model_and_cover_each_word_once(word_counts):
    messages = [
        ("word " * text_length, "prompt " * prompt_length) for text_length, prompt_length in word_counts
    ]
    windows = list(build_windows(messages, range(len(messages))))
    words = [(word.message_index, word.start) for window in windows for _, word in window.words]
    assert all(len(window.token_ids) <= MAX_TOKENS + 2 * CONTEXT_TOKENS for window in windows)
    assert len(words) == len(set(words)) == sum(text_length for text_length, _ in word_counts)


def test_a_fact_at_the_end_of_a_very_long_message_is_found():
    text = "The quarterly figures are attached for review. " * 400 + "\nI'm allergic to sesame"
    [analysis] = LocalJudge().extract([Passage(text)], JudgeContext())
    assert [memory.content for memory in analysis.memories] == ["I'm allergic to sesame"]


def test_an_answer_keeps_its_question():
    [analysis] = LocalJudge().extract([Passage("Ghent", "Sure. Where do you live?")], JudgeContext())
    assert [(each.content, each.quote) for each in analysis.memories] == [
        ("Where do you live? — Ghent", "Ghent")
    ]


@pytest.mark.parametrize(
    "text", ["Is Buddhist", "Vapes", "Lives in São José", "My name is 王伟", "Uses kubectl", "👍"]
)
def test_english_may_hold_foreign_names(text):
    assert is_english(text)


@pytest.mark.parametrize(
    "text",
    [
        "Ich wohne in Berlin",
        "Tengo dos gatos",
        "Ik werk als software developer",
        "Asun Helsingissä",
        "我住在北京",
    ],
)
def test_other_languages_are_detected(text):
    assert not is_english(text)


@pytest.mark.parametrize(
    ("text", "owner_name", "expected"),
    [
        ("Ada keeps bees", "ada.lovelace", "User keeps bees"),
        ("Ada's son is 8", "ada", "User's son is 8"),
        ("Will plays chess", "will", "User plays chess"),
        ("Will move to Oslo", "will", "Will move to Oslo"),
        ("Was born in May", "may", "Was born in May"),
    ],
)
def test_the_owners_name_is_replaced_only_as_a_subject(text, owner_name, expected):
    assert replace_owner_name(text, owner_name) == expected
