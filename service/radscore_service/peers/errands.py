"""Gets a study's missing images from the archive, and has a study with no contour contoured."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pynetdicom import build_context
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from radscore.dicom.files import read_instance
from radscore.errors import Refusal
from radscore.model.bundle import imaging_of
from radscore_service import routing
from radscore_service.ledger.audit import SERVICE, audit
from radscore_service.ledger.state import Purpose
from radscore_service.ledger.tables import Errand, Received, Series, Study
from radscore_service.peers import dimse
from radscore_service.peers.archive import ArchivedSeries, link_to
from radscore_service.site import Site
from radscore_service.studies import changes
from radscore_service.studies.files import files_of
from radscore_service.studies.identity import IN_USE

log = logging.getLogger(__name__)

LONGEST_PAUSE_SECONDS = 600


@dataclass(frozen=True)
class Errands:
    site: Site
    purpose: Purpose
    wake_matcher: Callable[[], object]

    def run(self) -> bool:
        """Whether it did one, and so may have more to do at once."""
        now = time.time()
        quiet = Study.last_image_at <= now - self.site.config.quiet_seconds
        due = select(Errand).join(Study).where(Errand.purpose == self.purpose, Errand.due_at <= now)
        due = due.where(quiet, Study.held.is_(False)).order_by(Errand.attempts > 0, Errand.due_at)
        with self.site.ledger.read() as session:
            if (errand := session.scalar(due.limit(1))) is None:
                return False
        failure: Exception | None = None
        try:
            (self._fetch if self.purpose == Purpose.FETCH else self._forward)(errand)
        except Exception as error:  # noqa: BLE001 - a peer's odd answer must not stop all scoring
            failure = error
        with self.site.ledger.begin() as session:
            if isinstance(failure, dimse.Unreachable):
                for other in session.scalars(due).all():
                    _postpone(other, failure)
            elif (again := session.get_one(Errand, errand.id)).due_at != errand.due_at:
                # It was asked for anew meanwhile.
                pass
            elif failure:
                _postpone(again, failure)
            else:
                again.due_at, again.error = None, ""
        self.wake_matcher()
        return True

    def _fetch(self, errand: Errand) -> None:
        config = self.site.config
        if (archive := config.archive) is None:
            return
        with self.site.ledger.read() as session:
            study_uid = session.get_one(Study, errand.study_id).uid
        with link_to(archive, config, self.site.spool.store) as link:
            archived = link.series_of(study_uid)
            # Noted first, so that half a series is never taken for a whole one.
            with self.site.ledger.begin() as session:
                study = session.get_one(Study, errand.study_id)
                if lacking := self._lacking(session, study, archived):
                    self._expect(session, study, lacking, archive.ae_title)
            for series in lacking:
                link.retrieve(study_uid, series.uid)
            # An archive that is still being sent the study counts otherwise by now.
            whole = bool(lacking) and link.series_of(study_uid) == archived and self._taken_in()
        with self.site.ledger.begin() as session:
            study = session.get_one(Study, errand.study_id)
            if whole and _holds_only(session, study, lacking):
                # The quiet period is for senders that do not say when they are done.
                study.last_image_at = min(study.last_image_at, time.time() - config.quiet_seconds)
            if expecting := [it for it in study.series if it.expected]:
                for row in expecting:
                    row.expected = 0
                audit(session, SERVICE, "fetched", f"{len(lacking)} series from {archive}", study)
                changes.mark_changed(session, config, study)

    def _taken_in(self) -> bool:
        """Whether all that has arrived reaches the ledger within the quiet period."""
        deadline = time.monotonic() + self.site.config.quiet_seconds
        for path in self.site.spool.incoming():
            while path.exists():
                if time.monotonic() > deadline:
                    return False
                self.wake_matcher()
                time.sleep(0.01)
        return True

    def _lacking(
        self, session: Session, study: Study, archived: Sequence[ArchivedSeries]
    ) -> list[ArchivedSeries]:
        in_use = {it.id for it in study.identities if it.standing in IN_USE}
        series_uids = {it.id: it.uid for it in study.series}
        here: dict[str, set[str]] = defaultdict(set)
        for it in files_of(session, self.site.spool, study).received:
            kept = it.file and it.identity_id in in_use
            here[series_uids[it.series_id]] |= {it.sop_instance_uid} if kept else set()
        models = [self.site.bundles.open(chain.model.digest) for chain in study.chains]
        wanted = [
            it for it in archived if any(it.modality == m.manifest.scope.modality for m in models)
        ]
        cited = set(study.facts.get(routing.CITED, ()))
        # Only images tell which series is which sequence, unless a contour points at each.
        all_contoured = all(
            {image for _, image in imaging.drawn()} == set(imaging.images)
            for imaging in map(imaging_of, models)
        )
        if all_contoured and any(it.uid in cited for it in wanted):
            wanted = [it for it in wanted if it.uid in cited or it.uid in here]
        # A contour on the wrong modality is answered with that, and not with "no images".
        if not any(it.uid in cited for it in wanted):
            wanted += [it for it in archived if it.uid in cited and it.modality in ("CT", "MR")]
        return [
            it for it in wanted if it.images > len(here[it.uid]) and it.uid not in study.ignored
        ]

    def _expect(
        self, session: Session, study: Study, lacking: Sequence[ArchivedSeries], sender: str
    ) -> None:
        rows = {it.uid: it for it in study.series}
        for it in lacking:
            if it.uid not in rows:
                rows[it.uid] = Series(
                    uid=it.uid,
                    number=it.number,
                    modality=it.modality,
                    description=it.description,
                    sender=sender,
                )
                study.series.append(rows[it.uid])
        if any(rows[it.uid].expected != it.images for it in lacking):
            for it in lacking:
                rows[it.uid].expected = it.images
            changes.mark_changed(session, self.site.config, study)

    def _forward(self, errand: Errand) -> None:
        config = self.site.config
        with self.site.ledger.read() as session:
            study = session.get_one(Study, errand.study_id)
            routes = changes.routes_of(session, config, study)
            files = files_of(session, self.site.spool, study)
        # A node starts afresh on each transfer, so a late slice brings its whole series along.
        changed = {it.series_id for it in files.usable if it.id > errand.forwarded_id}
        newest = {it.sop_instance_uid: it for it in files.usable if it.series_id in changed}
        if study.has_contour or not newest:
            return
        images = [read_instance(files.path(it)) for it in newest.values()]
        images = [it for it in images if not it.damage]
        kinds = {(it.sop_class, it.syntax) for it in images}
        contexts: list[Any] = [build_context(*kind) for kind in kinds]
        contexts += [sop_class for sop_class, _ in kinds]
        nodes = {route.contour_with for route in routes if route.contour_with and images}
        for node in nodes:
            with dimse.association_with(node, config.ae_title, contexts, config.tls) as association:
                for image in images:
                    dimse.store(association, image.path)
        with self.site.ledger.begin() as session:
            session.get_one(Errand, errand.id).forwarded_id = max(it.id for it in files.usable)
            for node in nodes:
                audit(session, SERVICE, "forwarded", f"{len(images)} images to {node}", study)


def _holds_only(session: Session, study: Study, fetched: Sequence[ArchivedSeries]) -> bool:
    """Whether its images are those series, each with the archive's count."""
    counts = select(Series.uid, func.count()).join(Received).group_by(Series.uid)
    counts = counts.where(Received.study_id == study.id, Received.is_contour.is_(False))
    return set(map(tuple, session.execute(counts))) == {(it.uid, it.images) for it in fetched}


def _postpone(errand: Errand, failure: Exception) -> None:
    known = isinstance(failure, Refusal)
    errand.error = str(failure) if known else f"It failed with {type(failure).__name__}."
    errand.due_at = time.time() + min(2 ** min(errand.attempts + 1, 10), LONGEST_PAUSE_SECONDS)
    errand.attempts += 1
    log.warning("Study %d: '%s' will be retried. %s", errand.study_id, errand.purpose, errand.error)
