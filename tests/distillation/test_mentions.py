import pytest

from curation.deletion import delete_memory
from inference.judge import PassageAnalysis
from memories.conversations import ChatMessage, store_messages
from memories.models import Memory, Statement
from tests.factories import PERSON, get_active_truths, run_distillation
from tests.message_helpers import search_excerpts

STATEMENT, MENTION, TRUTH = "I do my books in xero", "xero doubled my bank feed", "Uses Xero"


def send_message(owner, conversation, text):
    store_messages(owner, conversation, [ChatMessage(role="user", content=text)])


@pytest.fixture(autouse=True)
def xero_judge(judge):
    judge.add_extraction(STATEMENT, STATEMENT)
    judge.set_lasting(STATEMENT, TRUTH)
    judge.set_lasting(TRUTH, TRUTH)
    judge.set_comparison(TRUTH, MENTION, "confirms")
    judge.set_comparison(STATEMENT, TRUTH, "confirms")


@pytest.mark.parametrize("texts", [(STATEMENT, MENTION), (MENTION, STATEMENT)])
def test_a_mention_in_another_conversation_is_a_second_statement(ada, texts):
    for text in texts:
        send_message(ada, text, text)
        run_distillation()
    assert get_active_truths(ada) == [TRUTH]
    assert set(Statement.objects.values_list("quote", flat=True)) == {STATEMENT, MENTION}
    assert run_distillation()["judge_calls"] == 0


def test_a_deleted_mention_is_withheld_from_an_index_that_was_cached_before_it(ada):
    send_message(ada, "a", MENTION)
    run_distillation()
    assert search_excerpts(ada, "bank feed") == [MENTION]
    send_message(ada, "b", STATEMENT)
    run_distillation()
    delete_memory(Statement.objects.get(quote=MENTION).memory, PERSON)
    assert MENTION not in search_excerpts(ada, "bank feed")


def test_a_mention_in_the_same_conversation_or_in_pasted_text_does_not_count(ada, judge):
    judge.extractions[f"Reply to: {MENTION}"] = PassageAnalysis(excluded=[MENTION])
    send_message(ada, "a", STATEMENT)
    send_message(ada, "a", MENTION)
    send_message(ada, "b", f"Reply to: {MENTION}")
    run_distillation()
    assert (get_active_truths(ada), Memory.objects.count()) == ([], 1)


def test_a_rejected_mention_is_not_judged_again(ada, judge):
    send_message(ada, "a", STATEMENT)
    send_message(ada, "b", "is xero listed on the stock market")
    run_distillation()
    judge.calls.clear()
    send_message(ada, "c", "hello")
    run_distillation()
    assert judge.calls == [["hello"]]


def test_a_memory_deleted_during_the_search_gives_no_mention(ada, judge):
    def delete_when_asked():
        if (TRUTH, MENTION) in judge.calls[-1]:
            delete_memory(Memory.objects.get(), PERSON)

    judge.on_call = delete_when_asked
    send_message(ada, "a", STATEMENT)
    send_message(ada, "b", MENTION)
    run_distillation()
    assert not Memory.objects.active().exists()
