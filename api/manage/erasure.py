from collections.abc import Callable
from dataclasses import asdict

from pydantic import Field

from api.arguments import Arguments
from api.responses import ResponseModel
from curation.erasure_report import AffectedTruth, ErasureReport, preview_erasure


class Erasure(ResponseModel):
    """The number of rows erased. In a dry run, the number that would be erased."""

    dry_run: bool
    memories: int
    truths: int
    revisions: int
    conflicts: int
    turns: int
    affected_truths: list[AffectedTruth] = Field(description="The truths that are erased, changed or kept.")
    unlisted_truth_count: int = Field(description="How many more truths are affected than are listed.")


class ErasureOptions(Arguments):
    dry_run: bool = Field(False, description="Return the counts without erasing anything.")

    def run(self, erase: Callable[[], ErasureReport]) -> Erasure:
        return self.build_response(preview_erasure(erase) if self.dry_run else erase())

    def build_response(self, report: ErasureReport) -> Erasure:
        return Erasure(
            dry_run=self.dry_run,
            **asdict(report.counts),
            affected_truths=report.affected_truths,
            unlisted_truth_count=report.unlisted_truth_count,
        )
