import json
from argparse import ArgumentParser
from collections import Counter
from dataclasses import asdict
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from distillation.judges import check_budget, load_judge, record_token_usage
from inference.evaluation.scoring import Metric, evaluate
from inference.judge import JudgeContext, JudgeMisconfigured, JudgeUnavailable


class Command(BaseCommand):
    help = "Measure the judge that IRIS_JUDGE names on the shipped test examples. No stored memory is read."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--totals", action="store_true", help="leave out the missed examples")
        parser.add_argument("--json", action="store_true", help="print one JSON object")
        parser.add_argument("--limit", type=int, metavar="N", help="sample N examples of each kind")

    def handle(self, *args: Any, **options: Any) -> None:
        if (limit := options["limit"]) is not None and limit < 1:
            raise CommandError(f"--limit is {limit}; it must be at least 1.")
        context = JudgeContext()
        usage = context.usage
        try:
            check_budget()
            judge = load_judge()
            rows = evaluate(judge, context, limit)
        except (JudgeMisconfigured, JudgeUnavailable) as error:
            raise CommandError(error) from None
        finally:
            record_token_usage(usage.input_tokens + usage.output_tokens)

        if options["json"]:
            figures = [_serialize_metric(row, options["totals"]) for row in rows]
            self.stdout.write(json.dumps({"judge": judge.name, "rows": figures, **asdict(usage)}))
            return
        if not options["totals"]:
            for row in rows:
                self._print_misses(row)
        self.stdout.write(f"The {judge.name} judge, on model-labelled examples:\n\n")
        for row in rows:
            self.stdout.write(_format_metric(row))
        self.stdout.write(
            f"\nCalls: {usage.calls:,}. Tokens: {usage.input_tokens:,} in, {usage.output_tokens:,} out."
        )

    def _print_misses(self, row: Metric) -> None:
        if row.misses:
            self.stdout.write(f"{row.name}: {len(row.misses)} wrong")
            for miss in row.misses:
                self.stdout.write(f"  [{miss.kind}] {' '.join(miss.asked.split())} -> {miss.answered}")
            self.stdout.write()


def _serialize_metric(row: Metric, totals: bool) -> dict[str, Any]:
    kinds = Counter(miss.kind for miss in row.misses)
    figures = {
        **asdict(row),
        "count": row.count,
        "share": row.share,
        "met": row.is_target_met,
        "misses_by_kind": kinds,
    }
    if totals:
        del figures["misses"]
    return figures


def _format_metric(row: Metric) -> str:
    line = f"{row.name:<46} {row.count:>3} of {row.total:>3}  {row.share:>6.1%}"
    if row.target is not None:
        line += (
            f"  {'meets' if row.is_target_met else 'misses'} {'<=' if row.faults else '>='} {row.target:.0%}"
        )
    if row.unanswered:
        line += f"  ({row.unanswered} unanswered)"
    return line
