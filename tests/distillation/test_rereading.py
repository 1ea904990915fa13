import pytest

from curation.deletion import delete_memory
from curation.erasure import erase_memory
from curation.memories import edit_memory
from inference.judge import Failure
from memories.models import Memory, Message, Statement
from tests.factories import PERSON, find_tables_containing, run_distillation
from tests.import_helpers import get_memory_contents
from tests.message_helpers import get_message_texts, script_analysis, search_excerpts, send_messages

DEBT = "I'm in debt"
LOTTERY = "I've won the lottery"
TRADE = "im a self employed plasterer and i keep bees"


@pytest.fixture
def passages(judge, monkeypatch):
    recorded, extract = [], judge.extract
    monkeypatch.setattr(
        judge, "extract", lambda batch, context: recorded.extend(batch) or extract(batch, context)
    )
    return recorded


def test_passages_of_one_conversation_share_one_excerpt(ada, passages):
    send_messages(ada, "c1", *(f"line {number}" for number in range(12)))
    run_distillation()
    passages.clear()
    send_messages(ada, "c1", "line 12")
    send_messages(ada, "c2", "another chat")
    send_messages(ada, "c1", "line 13")
    run_distillation()

    excerpts = [
        [message.text for message in (*passage.before, passage, *passage.after)] for passage in passages
    ]
    assert [passage.text for passage in passages] == ["line 11", "line 12", "line 13", "another chat"]
    assert excerpts == [[f"line {number}" for number in (0, *range(4, 14))]] * 3 + [["another chat"]]


def test_private_text_is_removed_with_the_assistants_echo(ada, judge):
    private = f"Keep this out of your memory: {DEBT}."
    script_analysis(judge, f"{private} How do I budget?", DEBT, private=[private])
    send_messages(ada, "c1", f"{private} How do I budget?")
    run_distillation()
    send_messages(ada, "c1", "Thanks a lot", reply="I will not record your debt.")

    assert get_message_texts() == ["How do I budget?", "Thanks a lot"]
    assert not find_tables_containing("debt")


def test_a_late_request_to_forget_removes_the_memory_and_both_messages(ada, judge):
    script_analysis(judge, DEBT, DEBT)
    send_messages(ada, "c1", DEBT)
    run_distillation()
    assert get_memory_contents() == [DEBT]

    for text in (DEBT, "don't remember that"):
        script_analysis(judge, text, private=[text])
    send_messages(ada, "c1", "don't remember that", reply="Debt is common.")
    run_distillation()

    assert get_message_texts() == [] and not find_tables_containing("debt")


def test_a_request_to_forget_waits_while_its_predecessor_fails(ada, judge):
    judge.extractions[DEBT] = Failure("The reply was cut off.")
    script_analysis(judge, "don't remember that", private=["don't remember that"])
    send_messages(ada, "c1", DEBT, "don't remember that")
    run_distillation()
    assert Message.objects.failed().count() == 2


def test_a_late_retraction_removes_the_memory_and_restores_what_it_superseded(ada, judge):
    judge.set_comparison(DEBT, LOTTERY, "supersedes", "Is rich")
    for days_ago, text in ((30, DEBT), (1, LOTTERY)):
        script_analysis(judge, text, text)
        send_messages(ada, f"c{days_ago}", text, days_ago=days_ago)
    run_distillation()
    assert Memory.objects.active().get().content == LOTTERY

    script_analysis(judge, LOTTERY, excluded=[LOTTERY])
    send_messages(ada, "c1", "kidding")
    run_distillation()

    assert Memory.objects.get().content == DEBT
    assert LOTTERY not in search_excerpts(ada, "lottery")


def test_reextracting_adds_only_what_overlaps_no_earlier_quote(ada, judge):
    script_analysis(judge, TRADE, "self employed plasterer")
    send_messages(ada, "c1", TRADE)
    run_distillation()
    script_analysis(judge, TRADE, "im a self employed plasterer", "i keep bees")

    assert (
        run_distillation()["extracted"] == run_distillation("--reextract", "--dry-run")["extracted"] - 1 == 0
    )
    assert [run_distillation("--reextract")["extracted"] for _ in range(2)] == [1, 0]
    assert sorted(get_memory_contents()) == ["i keep bees", "self employed plasterer"]
    assert Statement.objects.count() == 2


@pytest.mark.parametrize(
    ("decide", "expected"),
    [
        (erase_memory, []),
        (lambda memory: delete_memory(memory, PERSON), []),
        (lambda memory: edit_memory(memory, "I am a tiler"), ["I am a tiler"]),
    ],
)
@pytest.mark.parametrize("excluded", [[], [TRADE]])
def test_reextracting_undoes_no_decision(ada, judge, decide, expected, excluded):
    script_analysis(judge, TRADE, "self employed plasterer")
    send_messages(ada, "c1", TRADE)
    run_distillation()
    decide(Memory.objects.get())

    script_analysis(judge, TRADE, "im a self employed plasterer", excluded=excluded)
    run_distillation("--reextract")

    assert list(Memory.objects.active().values_list("content", flat=True)) == expected


@pytest.mark.parametrize(("days", "expected"), [(None, ["old", TRADE]), (30, [TRADE]), (0, [])])
def test_retention_deletes_read_messages_and_keeps_their_memories(ada, judge, settings, days, expected):
    settings.IRIS_MESSAGE_RETENTION_DAYS = days
    script_analysis(judge, TRADE, "i keep bees")
    send_messages(ada, "c1", "old", days_ago=31)
    send_messages(ada, "c2", TRADE)
    run_distillation()
    assert (get_message_texts(), Statement.objects.get().quote) == (expected, "i keep bees")
