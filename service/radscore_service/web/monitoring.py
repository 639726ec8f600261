"""The health check and the Prometheus metrics. They need no log-in, and so hold only numbers."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from radscore.errors import Refusal
from radscore_service.ledger.state import State
from radscore_service.ledger.tables import Received, Report, Study
from radscore_service.registry.drift import drift_of
from radscore_service.registry.lookup import models_in_use
from radscore_service.service import Service
from radscore_service.web.access import TheService
from radscore_service.web.guard import HEALTH

router = APIRouter(tags=["monitoring"])


@dataclass(frozen=True)
class Health:
    status: Literal["ok", "unhealthy"]
    # How many. Their words name peers, so they are on the status page.
    problems: int


@router.head(HEALTH, include_in_schema=False)
@router.get(HEALTH, responses={503: {"model": Health, "description": "Something needs mending."}})
def health(service: TheService, response: Response) -> Health:
    """Whether anything needs mending."""
    problems = len(service.status().problems)
    response.status_code = 503 if problems else 200
    return Health("unhealthy" if problems else "ok", problems)


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(service: TheService) -> Response:
    """In Prometheus' text format."""
    registry = CollectorRegistry()
    registry.register(_Figures(service))
    ProcessCollector(registry=registry)
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


class _Figures(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        yield from self._of_status()
        yield from self._of_ledger()

    def _of_status(self) -> Iterator[Metric]:
        status = self._service.status()
        for name, meaning, value in (
            ("problems", "Faults that somebody has to mend.", len(status.problems)),
            ("jobs_due", "Contoured studies that are due to be scored.", status.jobs_due),
            ("disk_free_bytes", "Free space in the data folder.", status.free_bytes),
            ("disk_reserve_bytes", "Below this, senders are turned away.", status.reserve_bytes),
        ):
            yield GaugeMetricFamily(f"radscore_{name}", meaning, value)
        yield CounterMetricFamily(
            "radscore_rejections",
            "Senders that were turned away since the start.",
            self._service.listener.rejections,
        )
        states = {it.value: status.states.get(it, 0) for it in State}
        yield _gauge("chains", "Studies under a live model.", "state", states)
        idle = dict.fromkeys(self._service.site.config.destinations, 0)
        waiting = idle | {it.destination: it.deliveries for it in status.outbox}
        oldest = idle | {it.destination: it.oldest_seconds for it in status.outbox}
        yield _gauge("outbox_waiting", "Objects not yet delivered.", "destination", waiting)
        yield _gauge("outbox_oldest_seconds", "The longest wait.", "destination", oldest)

    def _of_ledger(self) -> Iterator[Metric]:
        site = self._service.site
        with site.ledger.read() as session:
            models = models_in_use(session)
            for name, meaning, key in (
                ("studies", "Studies that have arrived.", Study.id),
                ("objects", "DICOM objects that were taken in.", Received.id),
                ("reports", "Reports that were made.", Report.id),
            ):
                # No row is ever deleted, and counting millions would be slow.
                count = session.scalar(select(func.max(key))) or 0
                yield CounterMetricFamily(f"radscore_{name}", meaning, count)
        drifted = GaugeMetricFamily(
            "radscore_drifted_quantities",
            "Scores and inputs that are unlike the training cohort's.",
            labels=("model", "version", "role"),
        )
        for model in models:
            # A damaged bundle fails its jobs, which the other figures must still show.
            with suppress(Refusal):
                count = sum(it.drifted for it in drift_of(site, model.name, model.version))
                drifted.add_metric((model.name, model.version, model.role), count)
        yield drifted


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    gauge = GaugeMetricFamily(f"radscore_{name}", meaning, labels=(label,))
    for key, value in values.items():
        gauge.add_metric((key,), value)
    return gauge
