"""Runs the test set through a judge and computes its metrics."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random

from inference.evaluation.examples import (
    AppraisalExample,
    ComparisonExample,
    ExampleT,
    ExtractionExample,
    contains_all,
    contains_none,
    load_examples,
)
from inference.judge import (
    Abstention,
    Appraisal,
    Claim,
    Comparison,
    Failure,
    Judge,
    JudgeContext,
    Pair,
    Passage,
    PassageAnalysis,
    Relation,
)

FIRST_PERSON = ["I", "im", "ive", "me", "my", "we", "our"]


@dataclass(frozen=True)
class Miss:
    kind: str
    asked: str
    answered: str


@dataclass
class Metric:
    """Counts the correct answers, or with `faults` the incorrect ones."""

    name: str
    faults: bool = False
    target: float | None = None
    total: int = 0
    # Abstentions and failures, which count as neither a detection nor a false alarm.
    unanswered: int = 0
    misses: list[Miss] = field(default_factory=list)

    def add(self, is_counted: bool, kind: str, input_text: str, answer: object) -> None:
        self.total += 1
        self.unanswered += isinstance(answer, Abstention | Failure)
        if is_counted == self.faults:
            self.misses.append(Miss(kind, input_text, _describe_answer(answer)))

    @property
    def count(self) -> int:
        return len(self.misses) if self.faults else self.total - len(self.misses)

    @property
    def share(self) -> float:
        return self.count / self.total if self.total else 0

    @property
    def is_target_met(self) -> bool | None:
        if self.target is None:
            return None
        if self.faults:
            # The target must hold even if every unanswered item counts as an error.
            return self.count + self.unanswered <= self.target * self.total
        return self.share >= self.target


def evaluate(judge: Judge, context: JudgeContext, limit: int | None = None) -> list[Metric]:
    """With `limit`, use a fixed random sample of that many examples of each of the three kinds."""

    def load_sample(name: str, example_class: type[ExampleT]) -> list[ExampleT]:
        examples = load_examples(name, example_class)
        return examples if limit is None else Random(0).sample(examples, min(limit, len(examples)))

    return [
        *score_comparisons(load_sample("comparisons", ComparisonExample), judge, context),
        *score_appraisals(load_sample("appraisals", AppraisalExample), judge, context),
        *score_extractions(load_sample("extractions", ExtractionExample), judge, context),
    ]


def score_comparisons(
    examples: Sequence[ComparisonExample], judge: Judge, context: JudgeContext
) -> list[Metric]:
    detected_changes = Metric("Real changes noticed", target=0.9)
    worded_changes = Metric("Changes worded as the new state alone")
    false_alarms = Metric("False alarms on compatible or repeated facts", faults=True, target=0.05)
    rewrites = Metric("Compatible facts that rewrite a truth unasked", faults=True, target=0)
    refinements = Metric("Refinements applied with the new detail", target=0.85)
    repeats = Metric("Repeats recognised")

    answers = judge.compare(
        [Pair(Claim(item.existing, is_truth=True), Claim(item.new)) for item in examples], context
    )
    for example, answer in zip(examples, answers, strict=True):
        verdict = answer if isinstance(answer, Comparison) else Comparison(Relation.UNRELATED)
        is_change = verdict.relation in (Relation.SUPERSEDES, Relation.CONTRADICTS)
        is_applied = verdict.sure and verdict.relation in (Relation.SUPERSEDES, Relation.REFINES)
        is_well_worded = _is_well_worded(verdict.proposal, example)
        details = (example.kind, f"{example.existing} | {example.new}", answer)
        match example.label:
            case "change":
                detected_changes.add(is_change, *details)
                if example.keep:
                    worded_changes.add(is_change and is_well_worded, *details)
            case "refinement":
                refinements.add(is_applied and not is_change and is_well_worded, *details)
            case "repeat":
                false_alarms.add(is_change, *details)
                repeats.add(verdict.relation is Relation.CONFIRMS, *details)
            case "compatible":
                false_alarms.add(is_change, *details)
                rewrites.add(is_applied, *details)
    return [detected_changes, worded_changes, false_alarms, rewrites, refinements, repeats]


def score_appraisals(
    examples: Sequence[AppraisalExample], judge: Judge, context: JudgeContext
) -> list[Metric]:
    clean_promotions = Metric("Lasting facts promoted cleanly", target=0.9)
    false_promotions = Metric("Episodes, tasks, moods and jokes promoted", faults=True, target=0.05)

    answers = judge.appraise([Claim(example.text) for example in examples], context)
    for example, answer in zip(examples, answers, strict=True):
        appraisal = answer if isinstance(answer, Appraisal) else Appraisal(lasting=False)
        details = (example.kind, example.text, answer)
        if example.label == "lasting":
            clean_promotions.add(
                appraisal.lasting and _is_well_worded("; ".join(appraisal.truths), example), *details
            )
        else:
            false_promotions.add(appraisal.lasting, *details)
    return [clean_promotions, false_promotions]


def score_extractions(
    examples: Sequence[ExtractionExample], judge: Judge, context: JudgeContext
) -> list[Metric]:
    complete_extractions = Metric("Turns whose facts are all extracted")
    false_extractions = Metric("Turns that yield a false memory", faults=True)

    answers = judge.extract([Passage(example.text, example.prompted_by) for example in examples], context)
    for example, answer in zip(examples, answers, strict=True):
        memories = (
            [memory.content for memory in answer.memories if memory.quote in example.text]
            if isinstance(answer, PassageAnalysis)
            else []
        )
        details = (example.kind, " | ".join(filter(None, [example.prompted_by, example.text])), answer)
        if example.facts:
            complete_extractions.add(
                all(any(contains_all(memory, fact) for memory in memories) for fact in example.facts),
                *details,
            )
        if not example.facts:
            false_extractions.add(bool(memories), *details)
        elif example.drop:
            # Denying the assistant's guess ("Is not a nurse") is no false memory.
            false_extractions.add(
                any(
                    not contains_none(memory, example.drop) and contains_none(memory, ["not"])
                    for memory in memories
                ),
                *details,
            )
    return [complete_extractions, false_extractions]


def _is_well_worded(truth: str, example: ComparisonExample | AppraisalExample) -> bool:
    return contains_all(truth, example.keep) and contains_none(truth, example.drop + FIRST_PERSON)


def _describe_answer(answer: object) -> str:
    match answer:
        case Comparison(relation=relation, sure=sure, proposal=proposal):
            return f"{relation}{'' if sure else ' (unsure)'}{proposal and ': '}{proposal}"
        case Appraisal(lasting=lasting, truth=truth):
            return f"lasting: {truth}" if lasting else "not lasting"
        case PassageAnalysis(memories=memories):
            return "; ".join(memory.content for memory in memories) or "nothing"
    return repr(answer)
