"""Delivers each chain to a destination in order, for as long as that takes."""

import io
import logging
import time
from dataclasses import dataclass

from pydicom import dcmread
from sqlalchemy import func, select, update

from radscore_service.config import Peer
from radscore_service.ledger.database import Ledger
from radscore_service.ledger.state import State
from radscore_service.ledger.tables import Chain, Delivery, Report
from radscore_service.sender import Undelivered, association_with, store

log = logging.getLogger(__name__)

BATCH = 50
LONGEST_PAUSE_SECONDS = 60


@dataclass(frozen=True)
class Outbox:
    ledger: Ledger
    ae_title: str
    destination: str
    peer: Peer

    def deliver(self) -> None:
        due = {number: dcmread(io.BytesIO(content)) for number, content in self._due()}
        if not due:
            return
        try:
            classes = [report.SOPClassUID for report in due.values()]
            with association_with(self.peer, self.ae_title, classes) as association:
                for delivery_id, report in due.items():
                    try:
                        store(association, report)
                    except Undelivered as failure:
                        self._postpone([delivery_id], failure)
                    else:
                        self._done(delivery_id)
                    if not association.is_established:
                        break
        except Undelivered as failure:
            self._postpone(list(due), failure)

    def _due(self) -> list[tuple[int, bytes]]:
        """The oldest undelivered report of each chain, so that none overtakes another."""
        oldest = (
            select(func.min(Delivery.id))
            .join(Report)
            .where(Delivery.delivered_at.is_(None), Delivery.destination == self.destination)
            .group_by(Report.chain_id)
        )
        due = (
            select(Delivery.id, Report.content)
            .join_from(Delivery, Report)
            .join(Chain)
            .where(Delivery.id.in_(oldest), Delivery.due_at <= time.time())
            .where(Chain.state != State.HELD)
            .order_by(Delivery.due_at)
            .limit(BATCH)
        )
        with self.ledger.begin() as session:
            return list(session.execute(due).tuples())

    def _done(self, delivery_id: int) -> None:
        with self.ledger.begin() as session:
            delivery = session.get_one(Delivery, delivery_id)
            delivery.delivered_at, delivery.error = time.time(), ""
            delivery.attempts += 1
            report = delivery.report
            log.info(
                "Study %d: report %d is in %s.", report.chain.study_id, report.number, self.peer
            )

    def _postpone(self, delivery_ids: list[int], failure: Undelivered) -> None:
        log.warning(
            "%d report(s) for %s will be retried. %s", len(delivery_ids), self.peer, failure
        )
        with self.ledger.begin() as session:
            for delivery in session.scalars(select(Delivery).where(Delivery.id.in_(delivery_ids))):
                pause = min(2 ** min(delivery.attempts, 10), LONGEST_PAUSE_SECONDS)
                delivery.due_at, delivery.error = time.time() + pause, str(failure)
                delivery.attempts += 1


def retry_all_now(ledger: Ledger) -> dict[str, int]:
    """For a start, when an address may have been mended. Counts what each destination awaits."""
    pending = Delivery.delivered_at.is_(None)
    counts = (
        select(Delivery.destination, func.count()).where(pending).group_by(Delivery.destination)
    )
    with ledger.begin() as session:
        session.execute(update(Delivery).where(pending).values(due_at=time.time()))
        return dict(session.execute(counts).tuples().all())
