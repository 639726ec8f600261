"""Delivers each chain to a destination in order, for as long as that takes."""

import io
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pydicom import dcmread, uid
from pynetdicom import build_context
from pynetdicom.presentation import PresentationContext
from sqlalchemy import ColumnElement, bindparam, exists, func, select, update
from sqlalchemy.orm import Session, aliased

from radscore.errors import Refusal
from radscore.report.sr_classes import SR_CLASSES
from radscore_service.ledger.audit import SERVICE, audit
from radscore_service.ledger.state import Kind
from radscore_service.ledger.tables import Chain, Delivery, Document, Report, Study
from radscore_service.peers import dicomweb, dimse
from radscore_service.peers.address import WebDestination
from radscore_service.site import Site
from radscore_service.studies.deliveries import PENDING

log = logging.getLogger(__name__)

BATCH = 20
LONGEST_PAUSE_SECONDS = 60
_OUR_CLASSES = (*SR_CLASSES.values(), uid.SecondaryCaptureImageStorage, uid.EncapsulatedPDFStorage)


# Of each chain's reports and of its pictures the oldest, so that none overtakes.
_earlier, _document, _report = aliased(Delivery), aliased(Document), aliased(Report)
_BLOCKED = exists().where(
    _report.chain_id == Chain.id,
    _document.report_id == _report.id,
    _document.kind == Document.kind,
    _earlier.document_id == _document.id,
    _earlier.id < Delivery.id,
    # As one expression, which keeps SQLite from scanning the backlog by its index.
    func.iif(_earlier.delivered_at.is_(None), _earlier.destination, "") == bindparam("destination"),
)
_DUE = (
    select(Delivery.id)
    .join_from(Delivery, Document)
    .join(Report)
    .join(Chain)
    .join(Study)
    .where(PENDING, Delivery.destination == bindparam("destination"))
    .where(Delivery.due_at <= bindparam("now"), Study.held.is_(False), ~_BLOCKED)
    .order_by(Document.kind != Kind.SR, Delivery.due_at)
    .limit(BATCH)
)


@dataclass(frozen=True)
class Outbox:
    site: Site
    destination: str

    def deliver(self) -> bool:
        """Whether it got anything through, and so may have more to do at once."""
        if not (due := self._due()):
            return False
        try:
            with self._connection() as send:
                return sum(self._deliver(delivery_id, send) for delivery_id in due) > 0
        except Refusal as failure:
            self._postpone(Delivery.due_at <= time.time(), failure)
            return False

    def _due(self) -> list[int]:
        with self.site.ledger.read() as session:
            return list(
                session.scalars(_DUE, {"destination": self.destination, "now": time.time()})
            )

    @contextmanager
    def _connection(self) -> Iterator[Callable[[str, bytes], None]]:
        config = self.site.config
        target = config.destinations[self.destination]
        if isinstance(target, WebDestination):
            with dicomweb.client_for(target, config.tls) as client:
                yield lambda instance, content: dicomweb.stow(client, instance, content)
        else:
            # Given a choice, some take implicit VR, and converting a long report takes seconds.
            as_stored = (build_context(it, uid.ExplicitVRLittleEndian) for it in _OUR_CLASSES)
            contexts: list[str | PresentationContext] = [*_OUR_CLASSES, *as_stored]
            with dimse.association_with(target, config.ae_title, contexts, config.tls) as link:
                yield lambda _, content: dimse.store(link, dcmread(io.BytesIO(content)))

    def _deliver(self, delivery_id: int, send: Callable[[str, bytes], None]) -> bool:
        with self.site.ledger.read() as session:
            document = session.get_one(Delivery, delivery_id).document
            if document.report.chain.study.held:
                return False
            instance, content = document.sop_instance_uid, document.content
        try:
            send(instance, content)
        except dimse.Unreachable:
            raise
        except dimse.PeerFailure as failure:
            self._postpone(Delivery.id == delivery_id, failure)
            return False
        with self.site.ledger.begin() as session:
            self._note_delivered(session, session.get_one(Delivery, delivery_id))
        return True

    def _note_delivered(self, session: Session, delivery: Delivery) -> None:
        delivery.delivered_at, delivery.error = time.time(), ""
        delivery.attempts += 1
        report = delivery.document.report
        target = self.site.config.destinations[self.destination]
        what = f"{delivery.document.kind} {report.number} of {report.model} to {target}"
        audit(session, SERVICE, "delivered", what, report.chain.study)
        log.info("Study %d: delivered %s.", report.chain.study_id, what)

    def _postpone(self, which: ColumnElement[bool], failure: Refusal) -> None:
        pause = func.min(1 + Delivery.attempts * Delivery.attempts, LONGEST_PAUSE_SECONDS)
        change = (
            update(Delivery)
            .where(PENDING, Delivery.destination == self.destination, which)
            .values(due_at=time.time() + pause, error=str(failure), attempts=Delivery.attempts + 1)
        )
        log.warning("Delivery to '%s' will be retried. %s", self.destination, failure)
        with self.site.ledger.begin() as session:
            session.execute(change, execution_options={"synchronize_session": False})
