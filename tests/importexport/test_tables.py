from datetime import UTC, datetime

import pytest

from memories.models import Memory
from owners.errors import InvalidRequestError
from tests.import_helpers import import_content, read_texts, to_jsonl

MARCH = datetime(2024, 3, 12, tzinfo=UTC)

pytestmark = pytest.mark.django_db


def test_unknown_categories_and_types_get_the_default():
    report = import_content(
        "Date;Note;Category;Type\n2024-03-12;I eat no meat;Food;Diet\n2024-03-12;I swim;Health;Habit"
    )
    assert sorted(Memory.objects.values_list("category", "type")) == [
        ("health", "habit"),
        ("personal", "fact"),
    ]
    assert report.format_lines()[1:] == [
        "Not a category here, so “personal” was used: 'Food'.",
        "Not a type here, so “fact” was used: 'Diet'.",
    ]


@pytest.mark.parametrize(
    "file",
    [
        "kind,owner,content,category,id\nmemory,ada,I swim,Food,",
        to_jsonl({"content": "I swim", "category": "Food"}),
    ],
)
def test_native_formats_reject_unknown_category(file):
    with pytest.raises(InvalidRequestError, match=r"category is 'Food'\. Input should be"):
        import_content(file)


@pytest.mark.parametrize(
    "file",
    [
        "2024-03-12,I keep bees",
        "Bee report,\n,\n2024-03-12,I keep bees",
        "I keep bees;12.03.2024;\n",
        '"March 12, 2024","I keep bees"',
        "When,What I said\n2024-03-12,I keep bees",
        "Report;Bees\n\nWhen;What I said\n2024-03-12;I keep bees",
        "My diary;\n\nDatum;Eintrag\n12.03.2024;I keep bees\nDatum;Eintrag\n",
        "Entry\tDate\tCategory\nI keep bees\t2024-03-12\thobbies",
    ],
)
def test_date_and_text_columns_are_inferred(file):
    import_content(file)
    assert list(Memory.objects.values_list("content", "stated_at")) == [("I keep bees", MARCH)]


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ("2024-03-12,I keep bees,in the garden", "no column is headed"),
        ("2024-03-12\tI keep bees\thobbies\n2024-03-13\tI swim\thealth", "no column is headed"),
        ("Name,Birthday\nSean Kask,1990-04-12", "no column is headed"),
        ("When,What I said\n", "no column is headed"),
        ("Date,Weight\n2024-03-12,72 kg", "no column is headed"),
        ("2024-03-12,I swim\n2024-03-13,I keep bees, goats", "Line 2: it has more cells"),
        ("2024-03-12,I swim\nsoon,I keep bees", "Line 2: stated_at: 'soon' is not a date"),
    ],
)
def test_unrecognized_table_is_rejected(file, cause):
    with pytest.raises(InvalidRequestError, match=cause):
        import_content(file)


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        (
            "Person,Note\nMum,Is diabetic\nMe,Is tall\nAda Kask,Swims\n,Runs",
            ["Mum is diabetic", "Is tall", "Swims", "Runs"],
        ),
        ("Note;Who\nPeanut allergy;Sean\nSean is six;Sean", ["Sean: Peanut allergy", "Sean is six"]),
        ("Topic,Note\nDislikes,Olives\nHealth,I swim", ["Dislikes: Olives", "I swim"]),
        ("Category,Note\nDislikes,Olives", ["Dislikes: Olives"]),
        ("Nr,Thema,Note,Source\n1,Allergien,Nüsse,chat", ["Allergien: Nüsse"]),
        ("Key,Value\nBlood type,A", ["Blood type: A"]),
        ("Date,Person,What happened\n2024-03-12,Mum,Broke her hip", ["Mum: Broke her hip"]),
        ('[{"person": "Mum", "note": "Is diabetic"}]', ["Mum is diabetic"]),
    ],
)
def test_subject_column_is_part_of_the_content(file, expected):
    assert read_texts(file) == expected


@pytest.mark.parametrize(
    ("other_date", "options", "expected"),
    [
        ("31-12-99", {}, "2004-03-21"),
        ("99-12-31", {}, "2021-03-04"),
        ("22-03-04", {"dates": "year-first"}, "2021-03-04"),
        ("22-03-04", {"dates": "day-first"}, "2004-03-21"),
    ],
)
def test_two_digit_year_is_resolved_by_the_column_or_the_option(other_date, options, expected):
    import_content(f"content,date\nFirst,21-03-04\nSecond,{other_date}", **options)
    assert str(Memory.objects.get(content="First").stated_at.date()) == expected


@pytest.mark.parametrize(
    "file",
    [
        "Date;Note;Weight (kg, approx)\n2024-03-12;I swim, and run;70",
        'date,note,"a; b"\n2024-03-12,"I swim, and run",x',
        "12.03.2024;I swim, and run",
        'Date, Entry\n2024-03-12, "I swim, and run"',
    ],
)
def test_delimiter_is_not_confused_with_punctuation(file):
    assert read_texts(file) == ["I swim, and run"]


def test_first_row_with_spaces_is_not_skipped_as_a_title():
    assert read_texts("2024-03-12, Likes tea\n2024-03-13,Swims daily") == ["Likes tea", "Swims daily"]


def test_unresolved_two_digit_year_is_rejected():
    with pytest.raises(
        InvalidRequestError, match=r"'21-03-04' could have the day or the year first.*`dates`"
    ):
        read_texts("content,date\nFirst,21-03-04\nSecond,22-03-04")
