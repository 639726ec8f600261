"""Puts the routes together, and words every refusal for a person or for a program."""

from http import HTTPStatus
from importlib.metadata import version
from urllib.parse import urlencode

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from radscore.errors import Refusal
from radscore.report.assessment import RESEARCH_USE
from radscore.schema import MAX_PROBLEMS
from radscore_service.service import Service
from radscore_service.web import monitoring
from radscore_service.web.access import MustChoosePassword, MustLogIn
from radscore_service.web.api import accounts as accounts_api
from radscore_service.web.api import models as models_api
from radscore_service.web.api import operations as operations_api
from radscore_service.web.api import studies as studies_api
from radscore_service.web.api.bodies import Problem
from radscore_service.web.pages import accounts, entrance, models, operations, studies
from radscore_service.web.render import go_to, page, status_for

API = "/api/v1"
MAX_BODY_BYTES = 100_000


def build_app(service: Service) -> FastAPI:
    app = FastAPI(
        title="radscore",
        version=version("radscore"),
        description=f"Times are in seconds since 1970, UTC. {RESEARCH_USE}",
        openapi_url=f"{API}/openapi.json",
        # Their pages load scripts from the internet.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        max_body_size=MAX_BODY_BYTES,
        # Traces would carry searches, and so patients' names, to whoever collects them.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.service = service
    app.mount("/static", StaticFiles(packages=[("radscore_service.web", "static")]))
    app.include_router(monitoring.router)
    for pages in (entrance, studies, models, operations, accounts):
        app.include_router(pages.router, include_in_schema=False)
    for calls in (studies_api, models_api, operations_api, accounts_api):
        refused = {"model": Problem, "description": "Refused, with the reason."}
        app.include_router(calls.router, prefix=API, responses={"4XX": refused})
    expected = (Refusal, HTTPException, RequestValidationError, MustLogIn, MustChoosePassword)
    for kind in (*expected, Exception):
        app.add_exception_handler(kind, _answer)
    return app


def _answer(request: Request, error: Exception) -> Response:
    path, headers = request.scope["path"], None
    match error:
        case MustLogIn() if request.method != "GET":
            return go_to("/login?done=nothing")
        case MustLogIn():
            return go_to("/login" if path == "/" else f"/login?{urlencode({'next': path})}")
        case MustChoosePassword():
            return go_to("/account")
        case Refusal():
            status, detail = status_for(error), str(error)
        case HTTPException():
            status, detail, headers = error.status_code, error.detail, error.headers
        case RequestValidationError():
            problems = error.errors()[:MAX_PROBLEMS]
            said = (f"{'.'.join(map(str, it['loc'][1:]))}: {it['msg']}" for it in problems)
            status, detail = 422, "; ".join(it.removeprefix(": ") for it in said)
        case _:
            status, detail = 500, "That failed inside radscore. Its log says where."
    if path.startswith("/api/"):
        return JSONResponse({"detail": detail}, status, headers)
    return page(request, "refused", status, title=HTTPStatus(status).phrase, detail=detail)
