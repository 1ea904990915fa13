import textwrap
from datetime import UTC, datetime

import pytest

from importexport.formats import markdown
from memories.models import Memory
from owners.errors import InvalidRequestError
from tests.import_helpers import get_memory_contents, import_content, read_texts

MARCH = datetime(2024, 3, 12, tzinfo=UTC)
PROSE = (
    "I grew up in Galway and trained as a nurse in Dublin, where I met Tom. I have never been a smoker. "
    "My brother Sean, who is a vet, lives in Australia with his wife Aoife and I visit them every March."
)

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize(
    "heading",
    [
        "Allergies:",
        "# Allergies",
        "# About me\n\n## Allergies",
        "**Allergies**",
        "**Allergies:**",
        "Allergies\n---------",
    ],
)
@pytest.mark.parametrize("bullet", ["- ", "1. ", "  * ", "", "\n- "])
def test_fragment_is_prefixed_with_heading(heading, bullet):
    import_content(f"{heading}\n{bullet}Peanuts\n{bullet}Bee stings\n{bullet}I carry an EpiPen\n")
    assert get_memory_contents() == ["Allergies: Bee stings", "Allergies: Peanuts", "I carry an EpiPen"]


@pytest.mark.parametrize(
    ("file", "memories"),
    [
        (
            "Allergies:\n- Peanuts\n\nThings I dislike:\n1. Baked beans\n2. People who are late\nVegetarian",
            [
                "Allergies: Peanuts",
                "Things I dislike: Baked beans",
                "Things I dislike: People who are late",
                "Vegetarian",
            ],
        ),
        ("Allergies\n- Peanuts\nHobbies\n- Chess", ["Allergies: Peanuts", "Hobbies: Chess"]),
        (
            "Allergies:\npeanuts\nlatex\n\nVegetarian",
            ["Allergies: latex", "Allergies: peanuts", "Vegetarian"],
        ),
        ("- Allergies\n  - Peanuts\n- Vegetarian", ["Allergies: Peanuts", "Vegetarian"]),
        ("- Allergies:\n  peanuts\n- Pets:\n- Rex", ["Allergies: peanuts", "Pets: Rex"]),
        ("- I have a dog\n\t- Rex", ["I have a dog", "I have a dog: Rex"]),
        (
            "## My sister\n- Lives in Porto\n### Allergies\n- Nuts\n## Family\n"
            "- Sean works at Acme\n- My son is six",
            [
                "My sister: Allergies: Nuts",
                "My sister: Lives in Porto",
                "My son is six",
                "Sean works at Acme",
            ],
        ),
        ("# Ada's notes\n- Vegetarian\n\nThings to remember:\n- Likes tea", ["Likes tea", "Vegetarian"]),
        ("Vegetarian\n---\nLikes green tea\n- I keep bees", ["I keep bees", "Likes green tea", "Vegetarian"]),
    ],
    ids=range(9),
)
def test_heading_applies_only_to_its_list(file, memories):
    import_content(file)
    assert get_memory_contents() == memories


@pytest.mark.parametrize("width", [30, 45, 60, 72, 80, 90])
@pytest.mark.parametrize(("bullet", "hanging"), [("", ""), ("- ", "  ")])
def test_wrapped_prose_is_rejoined(width, bullet, hanging):
    import_content(
        textwrap.fill(PROSE, width, initial_indent=bullet, subsequent_indent=hanging) + "\n\nI keep bees"
    )
    assert get_memory_contents() == [PROSE, "I keep bees"]


@pytest.mark.parametrize(
    "file",
    [
        "I have never\nbeen a smoker. My brother Sean, who is a vet,\nlives in Australia.",
        "i have never\nbeen a smoker. my brother sean, who is a vet,\nlives in australia",
        "I work at the hospital in Leeds as a senior paediatric\nnurse",
        "My brother Sean lives in\nAustralia.",
        "I was born in\n1990. It snowed.",
    ],
)
def test_wrapped_sentence_is_joined(file):
    import_content(file)
    assert get_memory_contents() == [file.replace("\n", " ")]


@pytest.mark.parametrize(
    "lines",
    [
        ["likes tea", "has a dog", "coffee is what i live for", "my blood type is a", "i keep bees."],
        ["I keep bees", "likes tea", "has a dog."],
        ["I keep bees", "I play the oboe."],
        ["I keep bees at the bottom of the garden behind the old shed", "i play the oboe", "iPhone user"],
        ["I keep bees at the bottom of the garden behind the old shed.", "I play the oboe. It is hard."],
        ["Works as a senior paediatric nurse at the hospital in Leeds", "Likes tea", "Has a dog."],
        ["Name: Ada", "Work: I am a nurse", "AI: I use it daily", "Assistant: Maria"],
        ["Sean: lives in Australia", "Ines: my wife"],
        [
            "12 March 2024 is my wedding day",
            "2024-03-12 - 2024-04-01 I was abroad",
            "My wedding, 2024-03-12",
        ],
    ],
    ids=range(9),
)
def test_independent_lines_are_not_joined(lines):
    import_content("\n".join(lines))
    assert get_memory_contents() == sorted(lines)


@pytest.mark.parametrize(
    "start",
    [
        *("2024-03-12 ", "12 March 2024 - ", "12 March 2024: ", "12 March 2024 ", "2024/03/12, "),
        *("(2024-03-12) ", "- **2024-03-12**: ", "Tuesday, March 12th, 2024 – ", "12.03.2024 00:00 "),
        *("2024-03-12\t", "## 12 March 2024\n- ", "2024-03-12\n"),
    ],
)
def test_leading_date_becomes_stated_at(start):
    import_content(f"{start}I swim, and I run")
    assert list(Memory.objects.values_list("content", "stated_at")) == [("I swim, and I run", MARCH)]


@pytest.mark.parametrize(
    "table",
    [
        "| Date | Note |\n|---|---|\n| 2024-03-12 | I keep bees |",
        "When | What I said\n:-- | --:\n2024-03-12 | I keep bees",
        "| 2024-03-12 | I keep bees |",
    ],
)
def test_markdown_table_between_notes_is_imported(table):
    import_content(f"# Notes\nI swim\n\n{table}\n\nI run\n")
    assert get_memory_contents() == ["I keep bees", "I run", "I swim"]
    assert Memory.objects.get(dated=True).stated_at == MARCH


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (r"{\rtf1\ansi\ansicpg1252 I keep bees\par}", "^This is an RTF document. Save it as plain text"),
        ("<!DOCTYPE html>\n<p>I keep bees</p>", "^This is a web page"),
        ("| Note |\n|---|\n| I swim | I run |", "^Line 3: it has more cells"),
        (">" * 200 + " I swim", "^Line 1: .* nested too deeply"),
    ],
)
def test_invalid_text_file_is_rejected(file, cause):
    with pytest.raises(InvalidRequestError, match=cause):
        import_content(file)


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("---\ntitle: Me\ntags: [notes, text]\n---\n- Vegetarian", ["Vegetarian"]),
        ("# Ada Kask\n- Vegetarian", ["Vegetarian"]),
        ("# Notes from the winter\n## Allergies\n- Nuts", ["Allergies: Nuts"]),
        (
            "# Notes on Mum\n## Health\n- Is diabetic\n- She is deaf",
            ["Notes on Mum: Health: Is diabetic", "Notes on Mum: She is deaf"],
        ),
        (
            "- **Diet:** I am _strictly_ `vegan`\n> I like [jazz](https://example.com)",
            ["Diet: I am strictly vegan", "I like jazz (https://example.com)"],
        ),
        ("- I live in ~~Leeds~~ York\n- ~~I smoke~~", ["I live in York"]),
        ("I use snake_case, 2*3*4 and __init__.py", ["I use snake_case, 2*3*4 and __init__.py"]),
        (
            "I swim\n\n| Name | Relation |\n|---|---|\n| **Sean** | brother |",
            ["I swim", "Name: Sean; Relation: brother"],
        ),
        ("I am allergic to\n- Nuts", ["I am allergic to: Nuts"]),
        ("I avoid these foods.\n\n- Olives", ["I avoid these foods.", "I avoid these foods: Olives"]),
        ("No longer true:\n- I smoke", ["No longer true: I smoke"]),
        ("---\rtitle: Me\r---\r- Vegetarian", ["Vegetarian"]),
        (
            "I live in Tartu\n- Nurse\n\n_Vegetarian_\nLikes tea",
            ["I live in Tartu", "Nurse", "Vegetarian", "Likes tea"],
        ),
        ("Here are my memories about you:\n1. User has a dog.", ["User has a dog."]),
        ("Allergies:\n- Nuts\n- ~~Milk~~\n- Latex", ["Allergies: Nuts", "Allergies: Latex"]),
        (
            "- # of pets: 2\n- > 5 km a day\n> 5 cups a day",
            ["# of pets: 2", "> 5 km a day", "> 5 cups a day"],
        ),
        ("```text\n• Likes tea\n• Swims daily\n```", ["Likes tea", "Swims daily"]),
        ("| | |\n|-|-|\n| Name | Ada |\nI swim", ["Name; Ada", "I swim"]),
        ("**Notes**\n- Swims\n## Content\n- Podcasts", ["Swims", "Content: Podcasts"]),
        ("-  \n•\nI swim\nI run", ["I swim", "I run"]),
        ("  **Allergies**\nNuts", ["Allergies: Nuts"]),
    ],
    ids=range(21),
)
def test_markdown_structure(file, expected):
    assert read_texts(file) == expected


def test_heading_applies_across_chunks(monkeypatch):
    monkeypatch.setattr(markdown, "CHUNK_LINES", 2)
    items = [f"Stamp {number}" for number in range(9)]
    assert read_texts("\n- ".join(["Collects:", *items])) == [f"Collects: {item}" for item in items]
