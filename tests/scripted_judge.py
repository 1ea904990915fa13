"""A judge that returns scripted verdicts and records its calls."""

from inference.judge import Appraisal, Comparison, Extraction, PassageAnalysis, Relation


class ScriptedJudge:
    name = "local"
    shortlist_size = 8

    def __init__(self):
        self.comparisons = {}
        self.appraisals = {}
        self.extractions = {}
        self.unreadable = set()
        self.calls = []
        self.on_call = lambda: None

    def set_comparison(self, existing, new, relation, proposal="", **fields):
        self.comparisons[existing, new] = Comparison(Relation(relation), proposal=proposal, **fields)

    def set_equivalent(self, *texts):
        for existing in texts:
            for new in texts:
                self.set_comparison(existing, new, "confirms", same=True)

    def set_lasting(self, text, truth):
        self.appraisals[text] = Appraisal(True, truth)
        self.set_comparison(truth, text, "confirms")

    def add_extraction(self, text, content, quote=None):
        self.extractions.setdefault(text, PassageAnalysis()).memories.append(
            Extraction(content, quote or text)
        )

    def can_read(self, text):
        return text not in self.unreadable

    def lookup_answers(self, questions, script, default, context):
        context.usage.calls += 1
        self.calls.append(questions)
        self.on_call()
        return [script.get(question, default) for question in questions]

    def compare(self, pairs, context):
        questions = [(pair.existing.text, pair.new.text) for pair in pairs]
        return self.lookup_answers(questions, self.comparisons, Comparison(Relation.UNRELATED), context)

    def appraise(self, claims, context):
        declined = Appraisal(False, explanation="It is a passing matter.")
        return self.lookup_answers([claim.text for claim in claims], self.appraisals, declined, context)

    def extract(self, passages, context):
        return self.lookup_answers(
            [passage.text for passage in passages], self.extractions, PassageAnalysis(), context
        )
