import json
from datetime import UTC, datetime

import pytest

from importexport import sources
from importexport.formats import json_file
from memories.models import Memory, Message
from owners.errors import InvalidRequestError
from tests.import_helpers import build_zip, get_memory_contents, import_content, to_jsonl
from truths.models import Truth

MARCH = datetime(2024, 3, 12, tzinfo=UTC)

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize(
    "wrap", [list, lambda items: {"results": items}, lambda items: {"n": 3, "results": items}]
)
def test_mem0(wrap):
    common = {
        "user_id": "ada",
        "metadata": None,
        "created_at": "2024-03-11T17:00:00-07:00",
        "updated_at": None,
    }
    items = [
        {**common, "memory": "Keeps bees"},
        {**common, "memory": "Was told to rest", "attributed_to": "assistant"},
        {**common, "memory": "Sounds tired", "metadata": {"role": "assistant"}},
    ]
    report = import_content(json.dumps(wrap(items), indent=1), None)
    assert (get_memory_contents(), Memory.objects.get().stated_at, report.skipped.total()) == (
        ["Keeps bees"],
        MARCH,
        2,
    )


GRAPH = to_jsonl(
    {"type": "entity", "name": "Ada_Kask", "entityType": "person", "observations": ["Lives in Tartu"]},
    {"type": "entity", "name": "Ines", "entityType": "person", "observations": ["Lives in Porto", "Vegan"]},
    {"type": "relation", "from": "Ada_Kask", "to": "Acme", "relationType": "works_at"},
    {"type": "relation", "from": "Ines", "to": "Ada_Kask", "relationType": "marriedTo"},
)


def test_mcp_observations_are_prefixed_with_entity_name():
    import_content(GRAPH, me="Ada Kask")
    assert get_memory_contents() == [
        "Ines is married to the user",
        "Ines lives in Porto",
        "Ines: Vegan",
        "Lives in Tartu",
        "Works at Acme",
    ]
    assert not Memory.objects.filter(dated=True)


def test_ambiguous_graph_entity_is_not_assumed_to_be_the_owner():
    assert "`me`" in import_content(GRAPH, "bob").format_lines()[-1]
    assert "Ada Kask lives in Tartu" in get_memory_contents("bob")
    with pytest.raises(InvalidRequestError, match="No entity"):
        import_content(GRAPH, me="Nobody")


CONTENT = "I love crème brûlée, and it’s £5"
TABLE = f'content,stated_at,importance\r\n"{CONTENT}",2024-03-12,0.8\r\n'
LINE = {"content": CONTENT, "stated_at": "2024-03-12", "importance": 0.8}


@pytest.mark.parametrize(
    "file",
    [
        *(TABLE.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")),
        TABLE.replace("\r\n", "\r"),
        f"My memories;;\n;;\n Memory ;Date;IMPORTANCE;\n\n{CONTENT};12.03.2024;0,8;\n;;\n",
        f"sep=;\nText;Stated At;Importance\n{CONTENT};45363;80%\n",
        f'importance\tcreatedAt\tcontent\n0.8\tMarch 12, 2024\t"{CONTENT}"',
        f"```csv\n{TABLE}-,-,-\n{TABLE}Total,,1.6\n```",
        f"```json\n{to_jsonl(LINE)}```",
        f"```json\n{json.dumps([LINE])}\n```",
        to_jsonl(LINE).encode("utf-16"),
        json.dumps(LINE, ensure_ascii=False, indent=2).encode("cp1252"),
        json.dumps([{**LINE, "stated_at": MARCH.timestamp() * 1000, "importance": "0.8", "type": "FACT"}]),
        json.dumps(
            {"memories": [{**LINE, "stated_at": "Mon Mar 11 2024 19:00:00 GMT-0500 (EST)"}], "next": None}
        ),
        build_zip({"notes.csv": TABLE, "__MACOSX/._notes.csv": "\0"}),
    ],
    ids=range(16),
)
def test_common_encodings_and_dialects_are_parsed(file):
    import_content(file)
    assert list(Memory.objects.values_list("content", "stated_at", "importance")) == [(CONTENT, MARCH, 0.8)]


@pytest.mark.parametrize(
    ("words", "encoding"),
    [("Я живу в Москве и люблю чай", "cp1251"), ("Mieszkam w Łodzi i lubię żurek", "cp1250")],
)
def test_other_code_pages(words, encoding):
    assert encoding in import_content(words.encode(encoding)).format_lines()[-1]
    assert get_memory_contents() == [words]


def test_plain_text_has_one_memory_a_line():
    import_content(
        '# Me\n\n- I keep bees, goats and hens\r\n2. Notes\n[2024-03-12] - I play the oboe\n"I say ""hi"""'
    )
    assert get_memory_contents() == ["I keep bees, goats and hens", "I play the oboe", 'I say "hi"', "Notes"]
    assert Memory.objects.get(dated=True).stated_at == MARCH


@pytest.mark.parametrize("top", ["", "Notes\n", "# Memories\n", "About me:\n", "content\n", "Memory\n"])
def test_prose_with_commas_is_not_parsed_as_csv(top):
    lines = ["Fact, I earn 1,000 a month", "I make videos, content, and music"]
    import_content(top + "\n".join(lines))
    assert get_memory_contents() == lines


def test_json_string_list_is_imported():
    import_content('["I keep bees", "I play the oboe"]')
    assert get_memory_contents() == ["I keep bees", "I play the oboe"]


def test_owner_name_case_variants_create_no_second_owner():
    with pytest.raises(InvalidRequestError, match="spelt both 'ada' and 'Ada'"):
        import_content("owner,content\nada,I keep bees\nAda,I play the oboe", None)


def test_date_order_is_inferred_from_other_rows():
    import_content("content,date\nFirst,12/03/2024\nSecond,25/03/2024\n")
    assert Memory.objects.get(content="First").stated_at == MARCH


def test_ambiguous_date_requires_the_date_order_option():
    file = "content,date\nFirst,03/12/2024\n"
    with pytest.raises(
        InvalidRequestError, match=r"^Line 2: '03/12/2024' could have the day or the month first.*`dates`"
    ):
        import_content(file)
    import_content(file, dates="month-first")
    assert Memory.objects.get().stated_at == MARCH


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ("I keep bees,outdoors\nI play the oboe,indoors\n", "no column is headed"),
        ("content,date\nI keep bees, goats,2024-03-12\n", "Line 2: it has more cells"),
        (
            'content,date\n"I keep bees,2024-03-12\nI play the oboe,2024-03-13\n',
            "Line 2: this is not valid CSV",
        ),
        ("content,date\nI keep bees,12 March\n", "Line 2: stated_at: '12 March' is not a date"),
        ('[{"content": "I keep bees"},', "cut short"),
        (b"%PDF-1.7\n\0\1\2", "a PDF document"),
        (b"\x89PNG\r\n\0\1\2", "not text"),
        (build_zip({"[Content_Types].xml": ""}), "an office document"),
        (build_zip({"photo.png": ""}), r"photo.png .unsupported file type"),
        (build_zip({"conversations.json": "[]"})[:-10], "damaged"),
        (build_zip({"conversations.json": "[\n{]"}), "^conversations.json: Line 2"),
        (build_zip({"notes.txt": "a\n" * 5_000_000}), "500 times its size"),
    ],
    ids=range(12),
)
def test_unreadable_file_is_rejected_with_the_cause(file, cause):
    with pytest.raises(InvalidRequestError, match=cause):
        import_content(file)


def test_archive_over_size_limit_is_rejected(monkeypatch):
    monkeypatch.setattr(sources, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InvalidRequestError, match="unpacks to more than"):
        import_content(build_zip({"conversations.json": "?" * 1001}))


@pytest.mark.parametrize("filler", ['["', "[ "])
def test_oversized_item_is_rejected(monkeypatch, filler):
    monkeypatch.setattr(json_file, "MAX_ITEM_LENGTH", 100_000)
    with pytest.raises(InvalidRequestError, match="exceeds the limit"):
        import_content(filler + " " * 3_000_000)


def test_items_are_read_across_the_buffer_boundary(monkeypatch):
    monkeypatch.setattr(json_file, "CHUNK_LENGTH", 160)
    items = [
        {"content": f'"{number}" 🐝 ' + "é" * (number % 300), "n": [1.5e3, True]} for number in range(600)
    ]
    assert import_content(json.dumps({"results": items}), dry_run=True).added["memory"] == 600


def test_csv_with_mem0_column_names_is_parsed_as_native():
    import_content("user_id,memory,date,category\nada,I keep bees,2024-03-12,hobbies\n", None)
    assert list(Memory.objects.values_list("stated_at", "category")) == [(MARCH, "hobbies")]


def test_mem0_relations_do_not_block_its_memories():
    relation = {"source": "ada", "relationship": "keeps", "target": "bees"}
    import_content(json.dumps({"results": [{"memory": "Keeps bees", "hash": "1"}], "relations": [relation]}))
    assert get_memory_contents() == ["Keeps bees"]


def test_foreign_fields_are_not_parsed_as_native_fields():
    report = import_content(
        "content,created_at,topics,problem,pending\nI keep bees,2024-03-12,bees,mites,no\n"
    )

    memory = Memory.objects.get()
    assert (memory.topics, memory.problem, memory.pending) == (None, "", 1)
    assert memory.stated_at == MARCH < memory.created_at
    assert report.unknown_fields == {"topics", "problem", "pending"}


@pytest.mark.parametrize("first", [{}, {"owner": "ada"}])
@pytest.mark.parametrize("item", [str, lambda text: {"content": text}])
def test_wrapper_lists_are_imported_or_reported(first, item):
    lists = {"facts": [item("I keep bees")], "truths": [item("Is tall")], "dreams": [item("I fly")]}
    report = import_content(json.dumps(first | lists))
    assert (get_memory_contents(), Truth.objects.get().content) == (["I keep bees"], "Is tall")
    assert report.unknown_fields == {"dreams"}


def test_record_with_list_field_is_not_unwrapped():
    chat = {
        "id": "c1",
        "date": "2024-03-12",
        "messages": [{"role": "user", "content": "I sail"}],
        "items": [],
    }
    import_content(to_jsonl({"text": "I keep bees", "entities": []}, chat))
    assert (get_memory_contents(), Message.objects.get().stated_at) == (["I keep bees"], MARCH)


@pytest.mark.parametrize(
    "file",
    [
        "content,date\nI keep bees,202403120000",
        "content,date\nI keep bees,20240312000000",
        "[March 12, 2024] - I keep bees",
        "12 Mar 2024: I keep bees",
    ],
)
def test_dates_without_separators_or_with_the_months_name(file):
    import_content(file)
    assert list(Memory.objects.values_list("content", "stated_at")) == [("I keep bees", MARCH)]
