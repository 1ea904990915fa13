import re

from inference.evaluation.examples import (
    AppraisalExample,
    ComparisonExample,
    ExtractionExample,
    load_examples,
)
from training.dataset import parse_conversation, read_conversations, read_pairs


def normalize(*texts):
    return tuple(re.findall(r"\w+", " and ".join(texts).lower()))


def test_no_evaluation_example_is_a_training_example():
    pairs = {normalize(pair.existing, pair.new) for pair in read_pairs()}
    texts = {normalize(message.text) for messages in read_conversations() for message in messages}
    examples = [
        *load_examples("appraisals", AppraisalExample),
        *load_examples("extractions", ExtractionExample),
    ]

    assert not pairs & {
        normalize(example.existing, example.new)
        for example in load_examples("comparisons", ComparisonExample)
    }
    assert not texts & {normalize(example.text) for example in examples}


def test_a_dependent_span_gets_its_context():
    [message] = parse_conversation("A: Fine. Which city?\nU: <<?fact home: cork => Lives in Cork>>, thanks")
    [span] = message.spans
    assert (message.text, message.text[span.start : span.end]) == ("cork, thanks", "cork")
    assert (span.statement, span.facts) == ("Which city? — cork", ["Lives in Cork"])
