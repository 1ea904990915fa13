import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.keywords import extract_keywords, extract_months, hash_keywords


@pytest.mark.parametrize(
    ("stored", "query"),
    [
        ("She was painting fences", "paints"),
        ("Zoë's flat is in Kraków", "ZOE"),
        ("Zoë's flat is in Kraków", "krakow"),
        ("Wohnt in der Hauptstraße", "hauptstrasse"),
        ("My booking is QX-4471", "qx4471"),
        ("The rent is 1,450", "1450"),
        ("Room ４２", "42"),
        ("I write C++", "c++"),
        ("我住在上海的老房子里", "上海"),
        ("我养了一只猫", "猫"),
        ("毎朝コーヒーを飲みます", "コーヒー"),
        ("ผมชอบดื่มกาแฟ", "กาแฟ"),
        ("서울에서 살아요", "서울"),
        ("मैं दिल्ली में रहता हूँ", "दिल्ली"),
    ],
)
def test_spelling_variants_share_keywords(stored, query):
    assert extract_keywords(query) and extract_keywords(query) <= extract_keywords(stored)


@pytest.mark.parametrize(
    ("left", "right"),
    [("C++", "C#"), ("4471", "4417"), ("What is the user going to do?", "The user is going")],
)
def test_other_words_and_common_words_do_not_match(left, right):
    assert not extract_keywords(left) & extract_keywords(right)


def test_a_month_counts_only_with_its_year():
    assert extract_months("On 7 May, 2023, Sept. 3rd, 2024 or 2021-04-02") == {
        "2023-05",
        "2024-09",
        "2021-04",
    }
    assert not extract_months("May I march in June?")
    assert not extract_months("the marathon 2024")


@given(st.text(st.characters()))
def test_any_text_has_keywords_that_can_be_hashed(text):
    assert all(0 <= value < 2**32 for value in hash_keywords(extract_keywords(text) | extract_months(text)))
