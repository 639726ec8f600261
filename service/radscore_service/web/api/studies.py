"""Studies, their reports and their clinical values."""

from typing import Any

from fastapi import APIRouter, Response

from radscore_service.studies import actions, views
from radscore_service.studies.worklist import Line, worklist
from radscore_service.web import downloads
from radscore_service.web.access import PhysicistToken, ReaderToken, TheSite
from radscore_service.web.api import bodies
from radscore_service.web.queries import PAGE, InState, Limit, Offset, Search

router = APIRouter(tags=["studies"])


def _file(media_type: str) -> dict[str, Any]:
    return {"response_class": Response, "responses": {200: {"content": {media_type: {}}}}}


@router.get("/studies")
def list_studies(
    site: TheSite,
    _: ReaderToken,
    search: Search = "",
    state: InState = "",
    limit: Limit = PAGE,
    offset: Offset = 0,
) -> list[Line]:
    """The studies that changed last, with a line for each of a study's live models."""
    return worklist(site, search, state, limit, offset)


@router.get("/studies.csv", **_file("text/csv"))
def export_studies(
    site: TheSite, visitor: PhysicistToken, search: Search = "", state: InState = ""
) -> Response:
    """All the studies that match, for a spreadsheet."""
    return downloads.worklist_csv(site, visitor.who, search, state)


@router.get("/studies/{study_id}")
def get_study(site: TheSite, _: ReaderToken, study_id: int) -> views.StudyView:
    """What arrived, what it was taken for, what is awaited, the results and what was sent."""
    return views.study_view(site, study_id)


@router.get("/reports/{report_id}/report.dcm", **_file("application/dicom"))
def get_report(site: TheSite, _: ReaderToken, report_id: int) -> Response:
    """The Structured Report, as it is sent."""
    return downloads.report_dicom(site, report_id)


@router.get("/reports/{report_id}/picture.png", **_file("image/png"))
def get_picture(site: TheSite, _: ReaderToken, report_id: int) -> Response:
    """The picture that goes with a report."""
    return downloads.picture_png(site, report_id)


@router.post("/clinical")
def give_clinical_values(
    site: TheSite, visitor: ReaderToken, body: bodies.ClinicalValues
) -> bodies.Applied:
    """Values for a study, which need not have arrived. If one is refused, none is kept."""
    return bodies.Applied(actions.give_values(site, visitor.who, body.key, body.values))


@router.put("/studies/{study_id}/ignored", status_code=204)
def rule_out(site: TheSite, visitor: ReaderToken, study_id: int, body: bodies.RuledOut) -> None:
    """Rules out these series and contour files, and no others, to settle an ambiguity."""
    actions.set_ignored(site, visitor.who, study_id, body.uids)


@router.post("/studies/{study_id}/withdraw", status_code=204)
def withdraw(site: TheSite, visitor: ReaderToken, study_id: int, body: bodies.Withdrawal) -> None:
    """Has a report sent that withdraws the score."""
    actions.withdraw(site, visitor.who, study_id, body.reason, body.model)


@router.post("/studies/{study_id}/identity", status_code=204)
def confirm_identity(
    site: TheSite, visitor: PhysicistToken, study_id: int, body: bodies.ChosenIdentity
) -> None:
    """Says which of a held study's identities is right."""
    actions.confirm_identity(site, visitor.who, study_id, body.identity_id)


@router.post("/studies/{study_id}/retry", status_code=204)
def retry(site: TheSite, visitor: PhysicistToken, study_id: int) -> None:
    """Routes, fetches, scores and delivers again now, with the study's own model versions."""
    actions.retry(site, visitor.who, study_id)


@router.post("/studies/{study_id}/rescore", status_code=204)
def rescore(
    site: TheSite, visitor: PhysicistToken, study_id: int, body: bodies.OfModel | None = None
) -> None:
    """Scores with the version that is live now. It also lifts a withdrawal."""
    actions.rescore(site, visitor.who, study_id, body.model if body else None)


@router.post("/studies/{study_id}/resend", status_code=204)
def resend(
    site: TheSite, visitor: PhysicistToken, study_id: int, body: bodies.ToDestination | None = None
) -> None:
    """Sends the study's reports again, unchanged."""
    actions.resend(site, visitor.who, study_id, body.destination if body else None)
