"""Which of a study's received objects count."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from radscore.runtime.cache import digest_of
from radscore_service.ledger.state import Standing
from radscore_service.ledger.tables import Identity, Received, Series, Study
from radscore_service.spool import Spool
from radscore_service.studies.identity import IN_USE, same_record

_DELETED = "its images were deleted after the retention period, so send it again"


@dataclass(frozen=True)
class StudyFiles:
    spool: Spool
    study: Study
    received: Sequence[Received]
    usable: list[Received]
    # The series that are known to lack images, which may leave no gap to notice, and why.
    short: dict[Series, str]

    def path(self, received: Received) -> Path:
        assert received.file
        return self.spool.folder_of(self.study.id) / received.file

    @property
    def paths(self) -> list[Path]:
        return [self.path(it) for it in self.usable]

    @property
    def shortfall(self) -> str:
        return " ".join(
            f'Series {series.number} "{series.description}" is left out: {why}.'
            for series, why in self.short.items()
        )

    @property
    def deleted(self) -> set[str]:
        """The series that retention has taken images from, by UID."""
        return {series.uid for series, why in self.short.items() if why == _DELETED}

    @property
    def members(self) -> dict[str, str]:
        """By series UID, names which objects it has had, whether or not they are still kept."""
        uids = defaultdict(set)
        for it in self.received:
            uids[it.series_id].add(it.sop_instance_uid)
        return {it.uid: digest_of(sorted(uids[it.id])) for it in self.study.series}

    def header_of(self, patient: Identity) -> Path | None:
        """The object that a report for this patient takes its identity from."""
        own = {it.id: it for it in self.study.identities if same_record(it, patient)}
        best_first = sorted(
            (it for it in self.received if it.file and it.identity_id in own),
            key=lambda it: (
                own[it.identity_id].standing == Standing.ACCEPTED,
                not it.is_contour,
                it.received_at,
            ),
            reverse=True,
        )
        return next(filter(Path.exists, map(self.path, best_first)), None)


def files_of(session: Session, spool: Spool, study: Study) -> StudyFiles:
    received = session.scalars(select(Received).filter_by(study_id=study.id)).all()
    in_use = {it.id for it in study.identities if it.standing in IN_USE}
    by_series = defaultdict(list)
    for it in received:
        by_series[it.series_id].append(it)
    usable, short = [], {}
    for series in study.series:
        own = by_series[series.id]
        ours = [it for it in own if it.identity_id in in_use]
        if series.uid in study.ignored or not (ours or series.expected):
            continue
        if why := _lacking(series, own, ours):
            short[series] = why
        else:
            usable += [it for it in ours if it.file and it.sop_instance_uid not in study.ignored]
    return StudyFiles(spool, study, received, usable, short)


def _lacking(series: Series, own: list[Received], ours: list[Received]) -> str | None:
    if any(it.is_contour for it in own):
        return None
    here = len({it.sop_instance_uid for it in ours if it.file})
    if here < len({it.sop_instance_uid for it in ours}):
        return _DELETED
    if here < series.expected:
        return f"the archive has {series.expected} of its images, and only {here} have arrived"
    by_identity = defaultdict(set)
    for it in own:
        by_identity[it.identity_id].add(it.sop_instance_uid)
    if here < max(map(len, by_identity.values())):
        return "only some of its images have come under the confirmed identity"
    return None
