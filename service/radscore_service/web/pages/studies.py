"""The worklist, a study and its reports, and what people do to a study."""

import io
from collections.abc import Callable
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Request, Response
from pydicom import dcmread
from starlette.datastructures import FormData

from radscore.report.text import as_text
from radscore_service.clinical.keys import StudyKey
from radscore_service.ledger.state import Kind
from radscore_service.registry.unrouted import why_not_routed
from radscore_service.site import NotFound, Site
from radscore_service.studies import actions, views
from radscore_service.studies.worklist import STATES, worklist
from radscore_service.web import downloads
from radscore_service.web.access import Physicist, Reader, TheForm, TheService, TheSite
from radscore_service.web.queries import PAGE, Field, InState, Offset, Search
from radscore_service.web.render import attempt, go_to, page

router = APIRouter()


@router.get("/")
def show_worklist(
    request: Request,
    service: TheService,
    _: Reader,
    search: Search = "",
    state: InState = "",
    offset: Offset = 0,
) -> Response:
    lines = worklist(service.site, search, state, PAGE + 1, offset)
    shown = list(dict.fromkeys(it.study_id for it in lines))
    return page(
        request,
        "worklist",
        lines=[it for it in lines if it.study_id in shown[:PAGE]],
        more=len(shown) > PAGE,
        step=PAGE,
        search=search,
        state=state,
        offset=offset,
        states=STATES,
        status=service.status(),
        address=service.address,
    )


@router.get("/worklist.csv")
def export(site: TheSite, visitor: Physicist, search: Search = "", state: InState = "") -> Response:
    return downloads.worklist_csv(site, visitor.who, search, state)


@router.get("/studies/{study_id}")
def study(request: Request, site: TheSite, _: Reader, study_id: int) -> Response:
    return _study_page(request, site, study_id, FormData())


@router.get("/studies/{study_id}/reports/{report_id}")
def report(request: Request, site: TheSite, _: Reader, study_id: int, report_id: int) -> Response:
    view = views.study_view(site, study_id)
    own = [(chain, it) for chain in view.chains for it in chain.reports if it.id == report_id]
    if not own:
        raise NotFound(f"Study {study_id} has no report {report_id}.")
    text = as_text(dcmread(io.BytesIO(views.document_of(site, report_id, Kind.SR))))
    return page(request, "report", study=view, chain=own[0][0], report=own[0][1], text=text)


@router.get("/reports/{report_id}/picture.png")
def picture(site: TheSite, _: Reader, report_id: int) -> Response:
    return downloads.picture_png(site, report_id)


@router.get("/reports/{report_id}/report.dcm")
def dicom(site: TheSite, _: Reader, report_id: int) -> Response:
    return downloads.report_dicom(site, report_id)


class _Change:
    """Calls an action on the study, and shows what came of it."""

    def __init__(self, request: Request, site: TheSite, form: TheForm, study_id: int) -> None:
        self._request, self._site, self._form, self._study_id = request, site, form, study_id

    def __call__(self, action: Callable[..., object], who: str, *arguments: object) -> Response:
        return self.trying(partial(action, self._site, who, self._study_id, *arguments))

    def trying(self, change: Callable[[], object]) -> Response:
        show = partial(_study_page, self._request, self._site, self._study_id, self._form)
        return attempt(change, f"/studies/{self._study_id}?done=taken-up", show)


Change = Annotated[_Change, Depends()]


@router.post("/studies/{study_id}/clinical")
def give_values(
    visitor: Reader,
    change: Change,
    site: TheSite,
    form: TheForm,
    study_id: int,
    patient_id: Field = "",
) -> Response:
    # Only what was edited: the rest keeps its source, or what somebody else has given since.
    values = {
        key.removeprefix("value:"): str(value)
        for key, value in form.items()
        if key.startswith("value:") and value != form.get(key.replace("value:", "was:", 1), "")
    }
    if not values:
        return go_to(f"/studies/{study_id}?done=unchanged")
    # For the patient whom the page showed, and so refused if the study is another's by now.
    key = StudyKey(patient_id, views.study_view(site, study_id).uid)
    return change.trying(partial(actions.give_values, site, visitor.who, key, values))


@router.post("/studies/{study_id}/ignored")
def rule_out(visitor: Reader, change: Change, form: TheForm) -> Response:
    return change(actions.set_ignored, visitor.who, form.getlist("uid"))


@router.post("/studies/{study_id}/withdraw")
def withdraw(visitor: Reader, change: Change, reason: Field = "", model: Field = "") -> Response:
    return change(actions.withdraw, visitor.who, reason, model or None)


@router.post("/studies/{study_id}/identity")
def confirm(visitor: Physicist, change: Change, identity_id: Annotated[int, Form()]) -> Response:
    return change(actions.confirm_identity, visitor.who, identity_id)


@router.post("/studies/{study_id}/retry")
def retry(visitor: Physicist, change: Change) -> Response:
    return change(actions.retry, visitor.who)


@router.post("/studies/{study_id}/rescore")
def rescore(visitor: Physicist, change: Change, model: Field = "") -> Response:
    return change(actions.rescore, visitor.who, model or None)


@router.post("/studies/{study_id}/resend")
def resend(visitor: Physicist, change: Change, destination: Field = "") -> Response:
    return change(actions.resend, visitor.who, destination or None)


def _study_page(
    request: Request,
    site: Site,
    study_id: int,
    typed: FormData,
    status: int = 200,
    problem: str | None = None,
) -> Response:
    view = views.study_view(site, study_id)
    current = [it for it in view.chains if it.current]
    # The live models' come last, and so are the ones shown.
    by_role = sorted(current, key=lambda it: not it.shadow)
    inputs = {_heading(it): it for chain in by_role for it in chain.inputs}
    surveys = [it.survey for it in by_role if it.survey]
    return page(
        request,
        "study",
        status,
        study=view,
        live=[it for it in current if not it.shadow],
        unrouted=[] if view.chains else why_not_routed(site, study_id),
        inputs=inputs,
        survey=surveys[-1] if surveys else {},
        # What was typed for one patient is never offered for another.
        typed=typed if typed.get("patient_id", view.patient_id) == view.patient_id else FormData(),
        destinations=list(site.config.destinations),
        problem=problem,
    )


def _heading(wanted: views.InputView) -> str:
    """As a table's column is named, so that two models' units are never confused."""
    bracketed = set("()[]") & set(f"{wanted.name}{wanted.unit}")
    return f"{wanted.name} ({wanted.unit})" if wanted.unit and not bracketed else wanted.name
