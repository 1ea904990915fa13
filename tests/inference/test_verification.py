import pytest

from inference.verification import verify_facts


@pytest.mark.parametrize(
    ("fact", "evidence", "expected"),
    [
        ("Lives in Cork", "since the move to cork", True),
        ("Lives in Dublin", "since the move to cork", False),
        ("Has 2 sons", "my two sons", True),
        ("Has three sons", "my two sons", False),
        ("Charges 1,500 per hour", "my rate is 1500 per hour", True),
        ("Does not eat pork", "i dont eat pork", True),
        ("Does not eat pork", "i eat pork", False),
        ("Eats pork", "i dont eat pork", False),
        ("Has epilepsy", "my colleague has epilepsy", False),
        ("Wohnt in Berlin", "Ich wohne seit drei Jahren in Berlin", True),
        ("Hat 3 Kinder", "Ich habe 2 Kinder und wohne in Berlin", False),
    ],
)
def test_a_fact_needs_its_terms_and_entailment(fact, evidence, expected):
    assert verify_facts([(fact, evidence)]) == [expected]
