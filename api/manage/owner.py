from typing import Annotated, Literal

from django.http import StreamingHttpResponse
from ninja import Query, Router
from pydantic import Field

from api.arguments import CASE_INSENSITIVE, Arguments
from api.auth import Request
from api.manage.erasure import Erasure, ErasureOptions
from api.responses import ResponseModel
from curation import erasure
from curation.erasure_report import ErasureReport, preview_owner_erasure
from importexport.exporting import FORMATS, MEDIA_TYPES
from owners.changes import set_time_zone

router = Router(tags=["owner"])


class Export(Arguments):
    format: Annotated[Literal["jsonl", "csv"], CASE_INSENSITIVE] = "jsonl"


@router.get("/export")
def export(request: Request, query: Query[Export]) -> StreamingHttpResponse:
    """Export the owner's data as JSON Lines for `import_memories`, or as CSV for a spreadsheet."""
    owner = request.auth.get_owner()
    return StreamingHttpResponse(
        FORMATS[query.format](owner) if owner else [],  # an owner of None would export all owners
        content_type=MEDIA_TYPES[query.format],
        headers={"Content-Disposition": f"attachment; filename=memories.{query.format}"},
    )


class OwnerChanges(Arguments):
    time_zone: str = Field(max_length=64, description="An IANA name, or empty for the server's.")


class OwnerSettings(ResponseModel):
    name: str
    time_zone: str


@router.patch("/owner", response=OwnerSettings)
def change_owner(request: Request, body: OwnerChanges) -> OwnerSettings:
    """Set the time zone in which the owner's days begin and end."""
    owner = request.auth.get_or_create_owner()
    set_time_zone(owner, body.time_zone)
    return OwnerSettings.model_validate(owner)


@router.delete("/owner", response=Erasure)
def erase_owner(request: Request, query: Query[ErasureOptions]) -> Erasure:
    """Permanently erase all of the owner's data and API keys."""
    owner = request.auth.get_owner()
    if owner and query.dry_run:  # counts the rows without taking the lock
        return query.build_response(preview_owner_erasure(owner.pk))
    return query.build_response(erasure.erase_owner(owner) if owner else ErasureReport())
